package harness

import (
	"hash/crc32"
	"testing"
)

// Rounds returns how often a property test or a race goes round: long under the build tag "soak", and otherwise quick.
func Rounds(quick, long int) int {
	if soaking {
		return long
	}
	return quick
}

// Spread is [Each] for one case of a table. The case runs on every runner, but as one user on each, and
// the users take turns from one runner to the next. Under the build tag "soak" it is [Thoroughly].
func Spread(t *testing.T, fn func(t *testing.T, e *Env)) {
	t.Helper()
	if soaking {
		Thoroughly(t, fn)
		return
	}
	users := Users()
	first := turnOf(t, len(users))
	for i, backend := range sample(t, Backends()) {
		uid := users[(first+i)%len(users)]
		t.Run(backend, func(t *testing.T) {
			t.Logf("as user %d", uid)
			fn(t, NewOn(t, backend, uid))
		})
	}
}

// Slow skips a test under -short. It is for one that takes several seconds even on one runner.
func Slow(t *testing.T) {
	t.Helper()
	if brief() {
		t.Skip("too slow for -short")
	}
}

// brief leaves -short to the soak, which has a use of its own for it.
func brief() bool { return testing.Short() && !soaking }

// sample returns all, or under -short the one that the test's name chooses.
func sample[T any](t *testing.T, all []T) []T {
	if !brief() || len(all) == 0 {
		return all
	}
	return all[turnOf(t, len(all)):][:1]
}

// turnOf returns a number below n that depends only on the test's name.
func turnOf(t *testing.T, n int) int { return int(crc32.ChecksumIEEE([]byte(t.Name())) % uint32(n)) }
