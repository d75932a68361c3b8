// Package cgroup holds commands to their [sdk.Limits] with Linux's cgroup v2, as an ordinary user.
//
// It makes cgroups only inside a home: a scope that the user's systemd delegates on request, or a cgroup
// that was delegated to Cordon beforehand. That a cgroup is writable, as all are for root, does not make it one.
//
//	HOME/cordon-self             the processes that were in HOME, since a cgroup with limited children may hold none
//	HOME/cordon-PID-N            one command's limits and counters
//	HOME/cordon-PID-N/command    its processes, and the same limits again
//
// The outer limits are the ones that hold: a command that mounts the hierarchy in a cgroup namespace of its
// own sees nothing above the inner cgroup. The inner ones are where runtimes such as Java look to size themselves.
//
// Resource limits and polling would not do. RLIMIT_AS keeps Go, Node and Java from starting, RLIMIT_DATA
// misses shared memory, RLIMIT_NPROC ignores root, and polling misses files in a tmpfs.
package cgroup
