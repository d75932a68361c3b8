package attach

import (
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/cordon/cordon/host"
)

const (
	// watchInterval is how often a host looks whether its record and socket are still in place.
	watchInterval = time.Second
	// maxStrangers bounds the descriptors that processes can tie up without passing the handshake.
	maxStrangers = 256
)

// Why a host ends, besides a signal.
var (
	errIdle      = errors.New("it was idle")
	errDisplaced = errors.New("its record or socket was removed")
)

// server lends one session to every caller that passes the handshake.
type server struct {
	place    Place
	runtime  *host.Runtime
	session  *host.Session
	record   *os.File
	listener *net.UnixListener
	idle     time.Duration
	log      hclog.Logger

	desk   desk
	visits sync.WaitGroup
	mu     sync.Mutex
	// callers counts those that passed the handshake, and left is when the last of them went.
	callers int
	left    time.Time
	ending  bool
}

// serve returns why it stopped taking callers. Their commands have been told to end by then.
func (s *server) serve(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s.desk.session = s.session
	// However short the idle limit, the process that started the host has time to attach.
	s.left = time.Now().Add(handshakeLimit)
	s.visits.Go(func() { s.accept(ctx) })
	defer func() { _ = s.listener.Close() }()

	interval := watchInterval
	if s.idle > 0 {
		interval = min(interval, max(s.idle/4, pollInterval))
	}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ticker.C:
		}
		if _, err := os.Lstat(s.place.socketPath()); err != nil || !s.place.isRecord(s.record) {
			return errDisplaced
		}
		if s.endIfIdle() {
			return errIdle
		}
	}
}

func (s *server) accept(ctx context.Context) {
	strangers := make(chan struct{}, maxStrangers)
	for ctx.Err() == nil {
		conn, err := s.listener.AcceptUnix()
		if err != nil {
			// The listener is closed, or descriptors have run out for now.
			pause(ctx)
			continue
		}
		select {
		case strangers <- struct{}{}:
		default:
			// The connection is dropped, and a real caller tries again.
			_ = conn.Close()
			continue
		}
		s.visits.Go(func() {
			l := newLink(conn)
			defer l.close()
			admitted := s.admit(ctx, l)
			<-strangers
			if admitted {
				defer s.leave()
				(&visit{server: s, link: l}).serve(ctx)
			}
		})
	}
}

// admit counts a caller that passes the handshake, unless the host is ending.
func (s *server) admit(ctx context.Context, l *link) bool {
	defer context.AfterFunc(ctx, func() { _ = l.conn.Close() })()
	_ = l.conn.SetDeadline(time.Now().Add(handshakeLimit))
	if err := l.admit(s.record); err != nil {
		// This is logged only at debug level. Otherwise a confined command could fill the state
		// folder's disk by connecting again and again.
		s.log.Debug("refused a connection", "cause", err)
		return false
	}
	_ = l.conn.SetDeadline(time.Time{})
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ending || ctx.Err() != nil {
		return false
	}
	s.callers++
	return true
}

func (s *server) leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.callers--
	s.left = time.Now()
}

func (s *server) endIfIdle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ending = s.idle > 0 && s.callers == 0 && time.Since(s.left) >= s.idle
	return s.ending
}
