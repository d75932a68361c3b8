package host

import (
	"regexp"
	"slices"

	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/internal/lazyre"
	"github.com/cordon/cordon/sdk"
)

// lacksCredentials matches the messages with which programs report that authentication failed.
var lacksCredentials = lazyre.New(`(?i)unauthori[sz]ed|unauthenticated|authentication|credentials|api[ _-]?key|access[ _-]token|\bE?40[13]\b`)

// withheld returns the variables that were kept from a command that has ended, if that may have mattered to it.
// On weak evidence it names each only once in a session. It leaves out the guarded ones, which env_allow would not pass.
func (c *call) withheld(o *Outcome, guarded []string) []string {
	environ := c.environ
	if environ == nil {
		environ = c.rt.environ
	}
	all := policy.Withheld(environ, slices.Concat(c.rt.deployment.Policy.EnvAllow, guarded))
	if len(all) == 0 || c.provider.World != sdk.HostWorld {
		return nil
	}
	having := func(text, before, after string) []string {
		return slices.DeleteFunc(slices.Clone(all), func(name string) bool {
			found, _ := regexp.MatchString(before+regexp.QuoteMeta(name)+after, text)
			return !found
		})
	}
	// A command that sets the variable has one of its own.
	own := having(c.command, `\b`, `=`)
	all = slices.DeleteFunc(all, func(name string) bool { return slices.Contains(own, name) })

	output := o.Stdout.Text + "\n" + o.Stderr.Text
	expanded, named := having(c.command, `\$\{?`, `\b`), having(c.command+"\n"+output, `\b`, `\b`)
	// From 126 up, the shell could not run the program, or a signal ended it.
	failed := o.ExitCode > 0 && o.ExitCode < 126 || o.ExitCode == gitFatal
	switch {
	case len(named) > 0 && o.ExitCode != 0:
		return c.tell(named, true)
	case len(expanded) > 0:
		return c.tell(expanded, true)
	case !failed || o.TimedOut || len(o.Markers) > 0:
		return c.tell(named, false)
	}
	return c.tell(all, lacksCredentials().MatchString(output))
}

// gitFatal is the exit code of most of git's failures.
const gitFatal = 128

// tell returns the names that no result of the session has mentioned yet. If again is true, it returns all of them.
func (s *Session) tell(names []string, again bool) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	fresh := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(s.toldWithheld, name) })
	s.toldWithheld = append(s.toldWithheld, fresh...)
	if again {
		return names
	}
	return fresh
}
