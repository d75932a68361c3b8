// Package launch holds what Cordon's launchers share. A launcher restricts itself and becomes another program.
//
// A launcher can also be started ahead of time, with [StandbyFlag] as its only argument, so that a
// call does not wait for a program to load. It then restricts nothing until it is sent its [Order].
package launch

// StandbyFlag makes a launcher wait for an order on [OrderFD].
const StandbyFlag = "--standby"

// SetFlag, with NAME=value after it, may come any number of times before the program that a launcher becomes. It sets a
// variable for that program alone. Where one launcher becomes another, only the last sees it in that place.
const SetFlag = "--set"

// OrderFD is a Unix stream socket, which the sender closes after one order.
const OrderFD = 3

// FailureExit is the status of a launcher that did not run its program.
const FailureExit = 125

// MaxFiles is the most descriptors that an order can carry. The Go runtime may hold any that has a higher number than [OrderFD].
const MaxFiles = OrderFD + 1

// Order is what a launcher would otherwise have been started with.
type Order struct {
	// Dir is empty for the working folder that the launcher has.
	Dir string
	// Args are those after the launcher's name.
	Args, Env []string
}
