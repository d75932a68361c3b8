// Package stack gives a new goroutine its whole stack at once.
package stack

// Grow is for the start of a goroutine that will go deep. Each later doubling would have to read every frame so far.
//
//go:noinline
func Grow() {
	var room [20 << 10]byte
	keep(room[:])
}

//go:noinline
func keep([]byte) {}
