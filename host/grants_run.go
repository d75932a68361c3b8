package host

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/cordon/cordon/host/internal/grants"
	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/host/internal/sessionlog"
	"github.com/cordon/cordon/host/internal/site"
	"github.com/cordon/cordon/sdk"
)

// lend creates, for a command, the paths that the plan's rules name and that do not exist. If an entry of
// policy.writable or a remembered grant cannot be created, it admits the call again without that entry or grant.
func (s *Session) lend(p plan, req request) (_ plan, err error) {
	p.lent, err = p.site.Lend(site.Needs{
		Policy: p.Policy, Placeholders: p.Placeholders, Writable: req.provider.onSite(), Scratch: s.needsScratch(p, req),
	})
	for _, ph := range p.lent.Made {
		s.notify(fmt.Sprintf("made the folder %s for the grant %s", sdk.Visible(ph.Path), sdk.Visible(string(ph.Grant))))
	}
	switch path := p.lent.Unmakeable; {
	case err != nil:
		return plan{}, err
	case path != "" && slices.Contains(req.unmakeable, path):
		return plan{}, sdk.NewError(sdk.ErrSandboxUnavailable, "%s cannot be made, so the command did not run", sdk.Visible(path)).
			WithFix("create it, or remove it from policy.writable")
	case path != "":
		req.unmakeable = append(req.unmakeable, path)
		return s.admit(req)
	case p.lent.Failed == "":
		return p, nil
	}
	failed := p.lent.Failed
	err = sdk.NewError(sdk.ErrGrantRefused, "the grant %s has no effect, because its path cannot be created", sdk.Visible(string(failed))).
		WithCause(errors.New(p.lent.Why)).WithFix("a grant cannot override a folder's own permissions")
	if !slices.ContainsFunc(p.grants[p.own:], func(g policy.Grant) bool { return g.Grant == failed }) {
		return p, err
	}
	s.notify("a remembered grant is left out: " + err.Error())
	req.without = append(req.without, failed)
	return s.admit(req)
}

// makeParents makes the folders above a granted path, for a file tool that is to make the rest.
func (p plan) makeParents(file string) error {
	for _, ph := range p.Placeholders {
		if !sdk.Within(file, ph.Path) || p.Policy.Decide(file).Access != sdk.AccessWrite {
			continue
		}
		if err := p.site.MakeFolder(filepath.Dir(ph.Path)); err != nil {
			return sdk.NewError(sdk.ErrFSFailed, "cannot write %s", sdk.Visible(file)).WithCause(err)
		}
	}
	return nil
}

// useGrants shows other processes that a command is running with its grants, until done is called.
func (e *execution) useGrants() (done func()) {
	e.mu.Lock()
	e.ran = true
	e.mu.Unlock()
	c, inForce := e.call, e.plan.inForce()
	if len(inForce) == 0 || c.provider.files {
		return func() {}
	}
	holder := grants.Holder{
		Root: sessionlog.Text(c.Root()), Session: c.ID(), Command: sessionlog.Text(c.command),
		Grants: sessionlog.Grants(inForce), Started: time.Now().UTC(),
	}
	if c.background {
		holder.Job = c.jobID()
	}
	end, err := grants.Announce(c.rt.store.dir, holder)
	if err != nil {
		c.notify(fmt.Sprint("`cordon revoke` will not list this session's running commands: ", err))
		return func() {}
	}
	return end
}

// abandon cleans up after a plan whose command never started.
func (e *execution) abandon() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.ran && e.plan.site != nil {
		e.plan.lent.GiveBack()
		e.plan.site.Drop(e.plan.Plan)
	}
}
