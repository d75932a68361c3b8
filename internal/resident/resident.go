// Package resident keeps an idle process small.
package resident

import "time"

// settled is when start-up is over. A one-shot command has usually ended by then.
const settled = 250 * time.Millisecond

// ShedSoon lets go, once, of the program's own code and constants, most of
// which only starting up needed, or were mapped along with what it needed. They
// stay in the page cache, and what is still in use comes back as it is touched.
func ShedSoon() { time.AfterFunc(settled, shed) }
