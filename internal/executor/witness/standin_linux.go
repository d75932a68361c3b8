package witness

import (
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/executor/denial"
	"github.com/cordon/cordon/sdk"
)

// npm opens ~/.npmrc at every start, and ssh opens each private key to learn its public half. Such a
// read is answered with the policy's stand-in, and is not reported yet. What the process does next
// shows whether it may have needed the secret.

// passingRead is one such read.
type passingRead struct {
	path    string
	process int
	// key is true for a file in a hidden folder, which is how ssh keeps its keys.
	key bool
	// dialed says that the process went on to connect to a host, and askedAgent to a Unix socket.
	dialed, askedAgent bool
}

// inPassing answers a denied read, if the policy has a stand-in for that file and the calling program.
func (c call) inPassing(asked denial.Call, ruling denial.Ruling) (_ answer, answered bool) {
	path := ruling.Denial.Path
	i := slices.IndexFunc(c.subject.Policy.StandIns, func(s sdk.StandIn) bool { return sdk.Within(path, s.Path) })
	if ruling.Denial.Op != sdk.OpRead || i < 0 {
		return answer{}, false
	}
	standIn, program := c.subject.Policy.StandIns[i], filepath.Base(c.program())
	if !slices.ContainsFunc(standIn.Programs, func(pattern string) bool {
		matched, _ := filepath.Match(pattern, program)
		return matched
	}) {
		return answer{}, false
	}

	read := passingRead{path: path, process: c.statusNumber(c.pid, "Tgid:"), key: path != standIn.Path}
	// A command may run git a thousand times, and the process that matters is nearly always the latest.
	c.passing = slices.DeleteFunc(c.passing, func(r passingRead) bool { return r == read })
	if len(c.passing) == maxPassingReads {
		c.passing = slices.Delete(c.passing, 0, 1)
	}
	c.passing = append(c.passing, read)
	if read.key || asked.Directory {
		return answer{errno: unix.EACCES}, true
	}
	return c.handCopy(path, []byte(standIn.Content), time.Time{}, asked.Flags), true
}

const maxPassingReads = 256

// noteConnection records that the caller connects to an address.
func (c call) noteConnection(to address) {
	if len(c.passing) == 0 {
		return
	}
	process := c.statusNumber(c.pid, "Tgid:")
	for i := range c.passing {
		if r := &c.passing[i]; r.process == process {
			r.dialed, r.askedAgent = r.dialed || to.ip.IsValid(), r.askedAgent || to.path != ""
		}
	}
}

// accountForSecrets fills in [Account.Wanted] and [Account.SpareKeys].
func (w *Watch) accountForSecrets(account *Account) {
	for _, r := range w.passing {
		list := &account.Wanted
		if r.key && r.askedAgent {
			list = &account.SpareKeys
		}
		if d := (sdk.Denial{Op: sdk.OpRead, Path: r.path}); (r.key || r.dialed) && !slices.Contains(*list, d) {
			*list = append(*list, d)
		}
	}
}
