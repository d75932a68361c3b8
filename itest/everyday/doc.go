// Package everyday checks that ordinary work has the same result in the sandbox as outside it.
//
// Each area keeps a table of tasks in a file of its own. A task runs unconfined and then on every
// runner, each time from the same copy of its set-up at the same path. The runs must agree in exit
// code, standard output and effect on disk.
//
// The tests need the build tag everyday: run `make test-everyday`.
package everyday
