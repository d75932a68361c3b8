// Package lookout tells, at the cost of two system calls, that none of many paths has changed.
//
// It lets work that depends on the disk be reused: watch each path, then look at it, and the answer stands for as long
// as the lookout is quiet. Whenever it cannot be sure, as on a network file system or outside Linux, it is not quiet.
//
// It reads inotify directly, at the moment when it is asked. A library would deliver events some time
// after they happen, which would be too late.
package lookout

// Worthwhile is the number of paths from which a lookout saves more than it costs, even if it is asked only once.
const Worthwhile = 200

// Habit is how many times the same few paths are looked at before a lookout is tried for them, and then between two
// tries. A process that runs one command never gets that far, and so is spared the wait for inotify at its end.
const Habit = 8

// Pays reports whether to start a lookout for that many paths, which are about to be looked at for the nth time, counting from one.
func Pays(paths, nth int) bool { return paths >= Worthwhile || nth%Habit == 0 }
