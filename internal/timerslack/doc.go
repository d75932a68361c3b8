// Package timerslack lets the kernel fire this process's timers a little late, and keeps that from the programs that it starts.
//
// While any goroutine runs or is in a system call, Go's monitor thread wakes every 20 microseconds. In programs that
// mostly start up and make system calls, as Cordon's do, that takes a tenth of the processor time. Only Linux has the setting.
package timerslack
