package mount

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// console is the name of the caller's terminal inside the sandbox, which has a /dev/pts of its own.
const console = "/dev/console"

// devSteps make a /dev with only the harmless devices in it.
func devSteps() []Step {
	steps := []Step{{Kind: Empty, Path: "/dev"}}
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		steps = append(steps, Step{Kind: Device, Path: "/dev/" + name})
	}
	if terminal() != "" {
		steps = append(steps, Step{Kind: Device, Path: console, From: terminal()})
	}
	return steps
}

// terminal returns the host's path of the terminal on standard output, or "".
func terminal() string {
	if _, err := unix.IoctlGetTermios(1, unix.TCGETS); err != nil {
		return ""
	}
	name, _ := os.Readlink("/proc/self/fd/1")
	return name
}

// furnishDev adds what programs expect of /dev, except any name that a step has taken.
func furnishDev() error {
	errs := []error{unix.Mkdir("/dev/shm", 0o755), unix.Mkdir("/dev/pts", 0o755)}
	for _, link := range [][2]string{
		{"fd", "/proc/self/fd"}, {"stdin", "/proc/self/fd/0"}, {"stdout", "/proc/self/fd/1"}, {"stderr", "/proc/self/fd/2"}, {"ptmx", "pts/ptmx"},
	} {
		errs = append(errs, unix.Symlink(link[1], "/dev/"+link[0]))
	}
	for _, err := range errs {
		if err != nil && !errors.Is(err, unix.EEXIST) {
			return err
		}
	}
	return unix.Mount("devpts", "/dev/pts", "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=620")
}
