//go:build kubernetes

// Package kubernetes holds the tests that need a cluster, and what they use to drive it. `make test-kubernetes` starts a
// cluster for them, and `scripts/cluster.sh run` runs them in one that stays up. Several runs may share a cluster, so a
// test changes only its own namespaces and pods.
package kubernetes
