// Package reaper starts commands from a small helper process, the reaper, which ends whatever they leave running.
//
// A reaper is the running binary started again under another name, so there is no file to find and no
// version to match. It is a child subreaper: whatever a command starts stays its descendant, setsid or
// not. It runs one command at a time, kills what the command leaves running, and is then used again.
// When its owner dies it sees its control pipe close, kills everything, and exits.
//
// Every program that links this package can therefore be started as a reaper. It then does nothing
// unless its parent is that same program, and made its request socket.
//
// A reaper can be given a seccomp filter once, which all its commands inherit.
//
// Commands that must see each other get their reapers from a [Machine], which is one such process with
// a thread for each reaper, and a pid namespace that their commands share. Only Linux has reapers.
package reaper
