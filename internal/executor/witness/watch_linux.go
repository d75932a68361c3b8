package witness

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/executor/denial"
	"github.com/cordon/cordon/internal/identity"
	"github.com/cordon/cordon/sdk"
)

// Watch is the witness's account of one command.
type Watch struct {
	*Server
	subject Subject
	// rules gives the judge its policy anew for each call, under the names that the call uses.
	rules *identity.Rules
	// bound returns the rules, which are tied to their files while the runner sets up.
	bound     func() *identity.Rules
	judge     denial.Judge
	ledger    denial.Ledger
	obstacles []obstacle
	passing   []passingRead

	started, ran bool
	// hides says that the policy hides something.
	hides bool
	// view is the root of the command's mounts, and process a pidfd for its first process.
	view, process int
	// pidLevel is how many pid namespaces lie between the witness's /proc and the command's.
	pidLevel int
	// chrooted is set once some process may have a root of its own.
	chrooted bool
	// ownMounts are ids of mounts that are known to be part of view.
	ownMounts map[uint64]bool
	last      caller
	// judged is the last path that was permitted. A call finds the streak of the one before it in lastStreak, and may set streak.
	judged             string
	lastStreak, streak streak
	spelled            spelled
	sockets            sockets
	git                gitWork
}

// Watch begins the account of the next command.
func (s *Server) Watch(subject Subject) *Watch {
	groups, _ := os.Getgroups()
	w := &Watch{
		Server:  s,
		subject: subject,
		bound:   sync.OnceValue(func() *identity.Rules { return identity.Bind(subject.Policy) }),
		hides:   subject.Policy.Hides(),
		judge: denial.Judge{
			Policy: subject.Policy,
			Disk:   disk{},
			User:   denial.User{UID: os.Geteuid(), Groups: append(groups, os.Getegid())},
			Stdio:  subject.Stdio,
		},
		ledger:    denial.Ledger{ConfigHome: subject.ConfigHome},
		view:      -1,
		process:   -1,
		last:      caller{fds: -1, pidfd: -1},
		ownMounts: map[uint64]bool{},
		git:       newGitWork(subject.Policy),
	}
	go w.bound()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watch, s.expecting = w, false
	return w
}

// Expect lets a launcher start between two commands. Every process of the last one must be gone.
func (s *Server) Expect() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expecting = true
}

// End closes the account of a command that has ended, whether or not it succeeded.
func (w *Watch) End(succeeded bool) Account {
	w.mu.Lock()
	w.watch = nil
	w.mu.Unlock()

	w.git.releaseLocks()
	for _, d := range w.git.finish() {
		w.ledger.Add(d, func() denial.Program { return denial.Program{} })
	}
	account := Account{Started: w.started, Ran: w.ran, MissedPort: w.sockets.missed, Denials: w.git.outcomes(w.ledger.Denials(succeeded))}
	w.accountForSecrets(&account)
	account.Obstacles = w.lastingObstacles(succeeded)
	info := unix.PidfdInfo{Mask: unix.PIDFD_INFO_EXIT}
	if !succeeded && ioctl(w.process, unix.PIDFD_GET_INFO, unsafe.Pointer(&info)) == nil && info.Mask&unix.PIDFD_INFO_EXIT != 0 {
		if status := syscall.WaitStatus(info.Exit_code); status.Signaled() {
			account.Signal = status.Signal()
		}
	}
	closeAll(w.view, w.process)
	w.last.close()
	return account
}

// exec notices the start of the command, and afterwards counts running a file as reading it.
func (c call) exec(program name, argv uint64) answer {
	if c.started {
		c.git.pid = 0
		if !c.hides {
			return proceed
		}
		return c.open(program, unix.O_RDONLY)
	}
	same, err := c.isCommand(argv)
	if err != nil && c.guard {
		// Refuse the exec. It could be the start of the command, which would then run unwatched.
		return result(err)
	}
	if !same {
		return proceed
	}
	if c.view, err = openPath(c.proc, c.procPath("root")); err != nil {
		return result(err)
	}
	c.rules, c.started = c.bound(), true
	if c.subject.Starting != nil {
		c.subject.Starting()
	}
	c.process, _ = unix.PidfdOpen(c.pid, 0)
	if !sameFile(c.view, "proc", "/proc") {
		ids, _ := c.namespaceIDs()
		c.pidLevel = max(len(ids)-1, 0)
	}
	c.judge.OwnTerminals = !sameFile(c.view, "dev/pts", "/dev/pts")
	c.judge.HidesByGrants = c.hides && sameFile(c.proc, c.procPath("ns/mnt"), "/proc/self/ns/mnt")
	if c.subject.Policy.Network.Restricted() {
		c.sockets.ownNetwork = !sameFile(c.proc, c.procPath("ns/net"), "/proc/self/ns/net")
	}
	return proceed
}

// sameFile is true when in doubt, which for each of its uses is the stricter answer.
func sameFile(dir int, theirs, ours string) bool {
	var a, b unix.Stat_t
	return unix.Fstatat(dir, theirs, &a, 0) != nil || unix.Stat(ours, &b) != nil || a.Dev == b.Dev && a.Ino == b.Ino
}

// isCommand compares an argv in the caller with the subject's. A runner may respell the program's path.
func (c call) isCommand(argv uint64) (bool, error) {
	want := c.subject.Argv
	pointers := make([]byte, 8*(len(want)+1))
	if err := c.read(argv, pointers); err != nil {
		return false, ignoreFault(err)
	}
	pointer := func(i int) uint64 { return binary.NativeEndian.Uint64(pointers[8*i:]) }
	if pointer(len(want)) != 0 {
		return false, nil
	}
	for i := 1; i < len(want); i++ {
		got := make([]byte, len(want[i])+1)
		if err := c.read(pointer(i), got); err != nil || string(got) != want[i]+"\x00" {
			return false, ignoreFault(err)
		}
	}
	program, err := c.readString(pointer(0))
	return err == nil && filepath.Base(program) == filepath.Base(want[0]), ignoreFault(err)
}

// ignoreFault is for reads that run off the end of something shorter than what they look for.
func ignoreFault(err error) error {
	if errors.Is(err, unix.EFAULT) {
		return nil
	}
	return err
}

func (c call) chroot() answer {
	c.chrooted = true
	return proceed
}

// changeView keeps the command's view as it was when it started, which is the one that paths are resolved in.
func (c call) changeView() answer {
	c.deny(sdk.Denial{Op: sdk.OpMount, Path: "/"})
	return answer{errno: unix.EPERM}
}

func (c call) procPath(entry string) string { return strconv.Itoa(c.pid) + "/" + entry }

// deny records a denial.
func (c call) deny(d sdk.Denial) {
	if d, matters := c.asGits(d); matters {
		c.ledger.Add(d, c.invocation)
	}
}

// invocation returns the caller's executable with its arguments.
func (c call) invocation() denial.Program {
	line, _ := os.ReadFile("/proc/" + c.procPath("cmdline"))
	return denial.Program{Path: c.program(), Args: strings.Split(strings.TrimSuffix(string(line), "\x00"), "\x00")[1:]}
}

// program returns the path of the caller's executable, or "".
func (c call) program() string {
	path, _ := c.readlink(c.proc, c.procPath("exe"))
	return path
}
