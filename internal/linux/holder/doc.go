// Package holder starts the first process of a pid namespace, which does nothing but keep the namespace alive.
//
// The process is a fork of the caller that runs no program, since starting even a small Go program
// would delay a session's first command by milliseconds. It has one thread and no Go runtime to rely
// on, so it makes only raw system calls.
package holder
