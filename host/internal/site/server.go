package site

import (
	"bytes"
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/cordon/cordon/host/internal/audit"
	"github.com/cordon/cordon/host/internal/home"
	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/host/internal/trust"
	"github.com/cordon/cordon/internal/version"
	"github.com/cordon/cordon/sdk"
)

// maxAdmitted is how many plans wait to be watched. The plans of calls that only read are never watched.
const maxAdmitted = 128

// Server answers one host's [Remote], in a place.
type Server struct {
	trust    *trust.Keeper
	sandbox  sdk.Sandbox
	programs []string

	mu       sync.Mutex
	local    *Local
	admitted []Plan
	watches  map[string]Watch
	loans    map[string]*Loan
}

// NewServer returns a server whose state folder is the keeper's. programs are those that its shell starts outside the sandbox.
func NewServer(keeper *trust.Keeper, sandbox sdk.Sandbox, programs []string) *Server {
	return &Server{trust: keeper, sandbox: sandbox, programs: programs, watches: map[string]Watch{}, loans: map[string]*Loan{}}
}

// Answer implements [sdk.Places.Consult].
func (s *Server) Answer(ctx context.Context, question []byte) ([]byte, error) {
	name, value, _ := bytes.Cut(question, []byte{0})
	if string(name) == string(greet) {
		return answer(greet, value, s.greet)
	}
	s.mu.Lock()
	l := s.local
	s.mu.Unlock()
	if l == nil {
		return nil, errNotGreeted
	}
	switch string(name) {
	case string(resolve):
		return answer(resolve, value, func(c portableCall) (Plan, error) { return l.Resolve(c.in(l.Root)) })
	case string(admit):
		return answer(admit, value, s.admit)
	case string(lend):
		return answer(lend, value, s.lend)
	case string(giveBack):
		return answer(giveBack, value, s.giveBack)
	case string(watch):
		return answer(watch, value, s.watch)
	case string(look):
		return answer(look, value, s.look)
	case string(explain):
		return answer(explain, value, func(e explanation) ([]Explained, error) { return l.Explain(e.Policy, e.Paths...) })
	case string(parse):
		return answer(parse, value, l.Parse)
	case string(suggest):
		return answer(suggest, value, func(d Denied) ([]Suggestion, error) { return l.Suggest(ctx, d) })
	case string(warning):
		return answer(warning, value, l.Warning)
	case string(stillStarts):
		return answer(stillStarts, value, func(list []sdk.Grant) (bool, error) { return true, l.StillStarts(list) })
	case string(enforced):
		return answer(enforced, value, func(p sdk.Policy) (Enforcement, error) { return l.Enforced(ctx, p) })
	case string(makeFolder):
		return answer(makeFolder, value, func(path string) (bool, error) { return true, l.MakeFolder(path) })
	case string(keepOutput):
		return answer(keepOutput, value, l.keepOutput)
	}
	return nil, sdk.Errorf(sdk.ErrInvalidArgs, "cordon-inside knows no question %.32q", name)
}

func answer[Q, A any](_ topic[Q, A], data []byte, with func(Q) (A, error)) ([]byte, error) {
	question, err := fromGob[Q](data)
	if err != nil {
		return nil, err
	}
	found, err := with(question)
	if err != nil {
		return nil, err
	}
	return appendGob(nil, found)
}

// greet may be repeated, by the sessions of one host that share the place. They have one root and one deployment.
func (s *Server) greet(g greeting) (Facts, error) {
	if own := version.String(); g.Version != own {
		return Facts{}, sdk.NewError(sdk.ErrPlaceUnavailable, "the host is Cordon %s, and the cordon-inside in the session's place is %s", sdk.Visible(g.Version), own).
			WithFix("install the same release of Cordon and of its Kubernetes plugins")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.local != nil {
		return s.local.Facts(), nil
	}
	self, err := os.Executable()
	if err != nil {
		return Facts{}, err
	}
	homeDir, err := home.Dir()
	if err != nil {
		return Facts{}, sdk.NewError(sdk.ErrPlaceUnavailable, "the session's place has no home folder").WithCause(err).WithFix("set HOME there")
	}
	config, stateDir := inHome(g.Config, homeDir), s.trust.StateDir()
	s.trust.Assume(policy.Writable(config, g.Root, stateDir, os.Environ())...)
	untrusted, err := s.trust.Untrusted()
	if err != nil {
		return Facts{}, err
	}
	programs := slices.Concat(s.programs, []string{self}, expanded(g.Hooks, homeDir))
	resolver := policy.NewResolver(config, policy.Host{StateDir: stateDir, Programs: programs, Environ: os.Environ()})
	s.local = &Local{
		Root: g.Root, StateDir: stateDir, Resolver: resolver, Auditor: audit.NewWorkspace(g.Root, stateDir, resolver.Getenv),
		Trust: s.trust, Programs: trust.Chosen(untrusted, s.programs), PluginDirs: []string{filepath.Dir(self)}, Sandbox: s.sandbox,
	}
	return s.local.Facts(), nil
}

func (s *Server) admit(a portableAdmission) (Plan, error) {
	p, err := s.local.Admit(Admission{a.Call.in(s.local.Root), a.Required, a.Command})
	if err != nil {
		return Plan{}, err
	}
	p.Ticket = rand.Text()
	// Whatever is made for a command must be there before its audit begins.
	ready := Needs{Policy: p.Policy, Placeholders: p.Placeholders, Writable: true}.none()
	if ready && a.Command && p.Policy.Mode != sdk.DangerFullAccess && !p.lacks(a.Required) {
		p.Watched, err = s.begin(p)
		return p, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.admitted = append(s.admitted[max(0, len(s.admitted)+1-maxAdmitted):], p)
	return p, nil
}

func errUnknownTicket() error {
	return sdk.NewError(sdk.ErrConnectionLost, "the connection to the session's place was reopened during the call, so nothing ran").WithFix("try again")
}

func (s *Server) watch(ticket string) (bool, error) {
	s.mu.Lock()
	i := slices.IndexFunc(s.admitted, func(p Plan) bool { return p.Ticket == ticket })
	if i < 0 {
		s.mu.Unlock()
		return false, errUnknownTicket()
	}
	p := s.admitted[i]
	s.admitted = slices.Delete(s.admitted, i, i+1)
	s.mu.Unlock()
	return s.begin(p)
}

func (s *Server) begin(p Plan) (bool, error) {
	w, err := s.local.Watch(p)
	if err != nil {
		return false, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watches[p.Ticket] = w
	return true, nil
}

func (s *Server) look(at lookAt) ([]audit.Finding, error) {
	s.mu.Lock()
	w := s.watches[at.Ticket]
	if at.Last {
		delete(s.watches, at.Ticket)
	}
	s.mu.Unlock()
	switch {
	case w == nil:
		return nil, errUnknownTicket()
	case at.Last:
		return w.End(at.Exposed), nil
	}
	return w.Check(), nil
}

func (s *Server) lend(n Needs) (heldLoan, error) {
	loan, err := s.local.Lend(n)
	held := heldLoan{Lent: loan.Lent}
	if len(loan.ends) > 0 {
		held.Ticket = rand.Text()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.loans[held.Ticket] = &loan
	}
	return held, err
}

func (s *Server) giveBack(ticket string) (bool, error) {
	s.mu.Lock()
	loan := s.loans[ticket]
	delete(s.loans, ticket)
	s.mu.Unlock()
	if loan != nil {
		loan.GiveBack()
	}
	return true, nil
}

// Close finishes what a host that has gone left open. No call may be running.
func (s *Server) Close() error {
	for _, w := range s.watches {
		w.End(true)
	}
	for _, loan := range s.loans {
		loan.GiveBack()
	}
	if s.local != nil {
		s.local.Auditor.Close()
		s.local.Resolver.Close()
	}
	return nil
}
