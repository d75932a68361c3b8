package become

import (
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/linux/launch"
)

// Program replaces this process with a program, and returns only if it cannot. It calls found, if that is set, just before.
// The program may be preceded by [launch.SetFlag].
func Program(argv, env []string, found func()) error {
	for ; len(argv) > 2 && argv[0] == launch.SetFlag; argv = argv[2:] {
		name, _, _ := strings.Cut(argv[1], "=")
		env = append(slices.DeleteFunc(env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") }), argv[1])
	}
	program, err := exec.LookPath(argv[0])
	if err == nil {
		if found != nil {
			found()
		}
		err = unix.Exec(program, argv, env)
	}
	return launch.Failure("cannot run "+strconv.Quote(argv[0]), err)
}
