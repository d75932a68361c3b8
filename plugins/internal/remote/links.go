package remote

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"

	"golang.org/x/sync/semaphore"

	"github.com/cordon/cordon/internal/protocol/duplex"
	"github.com/cordon/cordon/internal/protocol/wire"
	"github.com/cordon/cordon/sdk"
)

const (
	// unusedLimit is how long a connection is kept after its last call.
	unusedLimit = 10 * time.Minute
	// The host leaves it to the plugin to give up on a place that is stuck, which costs only that place its connection.
	callLimit = time.Minute
	stopLimit = sdk.StopGrace + 4*time.Second
	// With stopLimit, this stays under the minute that the host allows. A busy node can take that long to report a memory kill.
	diagnosisLimit     = 45 * time.Second
	hungDiagnosisLimit = 2 * time.Second
)

// link is a connection to one instance of a place.
type link struct {
	place  sdk.Place
	conn   *duplex.Conn
	client *wire.Client
	// entered is the request that the place was last made ready for, and info the answer. The slot's turn guards both.
	entered sdk.PlaceRequest
	info    sdk.PlaceInfo
}

func (l *link) alive() bool {
	select {
	case <-l.conn.Done():
		return false
	default:
		return true
	}
}

// slot holds the link of one key.
type slot struct {
	// turn is held while the link is looked at or made.
	turn *semaphore.Weighted
	link atomic.Pointer[link]
	// users and expiry are guarded by the mutex of the links.
	users  int
	expiry *time.Timer
}

func (s *slot) hangUp() {
	if l := s.link.Swap(nil); l != nil {
		_ = l.conn.Close()
	}
}

// links are one plugin's connections, by key.
type links struct {
	keeper Keeper
	mu     sync.Mutex
	slots  map[string]*slot
}

func newLinks(keeper Keeper) *links { return &links{keeper: keeper, slots: map[string]*slot{}} }

// use returns a key's slot, which is kept until some time after release.
func (ls *links) use(key string) (_ *slot, release func()) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	s := ls.slots[key]
	if s == nil {
		s = &slot{turn: semaphore.NewWeighted(1)}
		s.expiry = time.AfterFunc(unusedLimit, func() { ls.expire(key, s) })
		ls.slots[key] = s
	}
	s.users++
	return s, func() {
		ls.mu.Lock()
		defer ls.mu.Unlock()
		s.users--
		s.expiry.Reset(unusedLimit)
	}
}

func (ls *links) expire(key string, s *slot) {
	ls.mu.Lock()
	unused := s.users == 0 && ls.slots[key] == s
	if unused {
		delete(ls.slots, key)
	}
	ls.mu.Unlock()
	if unused {
		s.hangUp()
	}
}

// drop closes a key's connection.
func (ls *links) drop(key string) {
	s, release := ls.use(key)
	defer release()
	s.hangUp()
}

// Close closes every connection, which stops the commands that run over it.
func (ls *links) Close() error {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for _, s := range ls.slots {
		s.hangUp()
	}
	return nil
}

func (s *slot) takeTurn(ctx context.Context) (end func(), _ error) {
	if s.turn.Acquire(ctx, 1) != nil {
		return nil, sdk.Errorf(sdk.ErrCancelled, "the call was cancelled while the session's place was starting; nothing ran")
	}
	return func() { s.turn.Release(1) }, nil
}

// enter asks the keeper only when there is no connection that was made for the same request.
func (ls *links) enter(ctx context.Context, req sdk.PlaceRequest) (sdk.PlaceInfo, error) {
	s, release := ls.use(req.Key)
	defer release()
	end, err := s.takeTurn(ctx)
	if err != nil {
		return sdk.PlaceInfo{}, err
	}
	defer end()
	if l := s.link.Load(); l != nil && l.alive() {
		// A subagent's session shares its parent's place.
		if l.entered.Session = req.Session; l.entered == req {
			return l.info, nil
		}
	}
	info, err := ls.keeper.Ensure(ctx, req)
	if err != nil {
		return sdk.PlaceInfo{}, err
	}
	l, err := ls.connect(ctx, s, info.Place)
	if err != nil {
		return sdk.PlaceInfo{}, err
	}
	l.entered, l.info = req, info
	return info, nil
}

func checkNamed(place sdk.Place) error {
	if place.Key == "" || place.Instance == "" {
		return sdk.NewError(sdk.ErrInvalidArgs, "the call names no place, so nothing ran").
			WithFix("use this plugin with a Cordon that knows the feature %q", sdk.FeaturePlaces)
	}
	return nil
}

// run never makes a connection. The host has begun the command's audit over the present one, and
// another cordon-inside would run the command unwatched.
func (ls *links) run(ctx context.Context, cmd sdk.Command, streams sdk.Streams) (sdk.Outcome, error) {
	place := cmd.Policy.Place
	if err := checkNamed(place); err != nil {
		return sdk.Outcome{}, err
	}
	s, release := ls.use(place.Key)
	defer release()
	l := s.link.Load()
	if l == nil || !l.alive() || l.place != place {
		return sdk.Outcome{}, sdk.NewError(sdk.ErrConnectionLost, "the connection to the session's place ended before the command was sent, so nothing ran").
			WithFix("try again")
	}
	return harmless(l.client.Shell().Run(ctx, cmd, streams))
}

// on makes one call in a place, and connects first if need be.
func on[T any](ctx context.Context, ls *links, place sdk.Place, call func(*link) (T, error)) (none T, _ error) {
	if err := checkNamed(place); err != nil {
		return none, err
	}
	s, release := ls.use(place.Key)
	defer release()
	end, err := s.takeTurn(ctx)
	if err != nil {
		return none, err
	}
	l, err := ls.connect(ctx, s, place)
	end()
	if err != nil {
		return none, err
	}
	return harmless(call(l))
}

// harmless takes the control characters out of a place's error, which may be printed on a terminal. A command
// that ran unconfined may have replaced cordon-inside.
func harmless[T any](answer T, err error) (T, error) {
	told, ok := errors.AsType[*sdk.Error](err)
	if !ok {
		return answer, err
	}
	plain := func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}
	safe := *told
	safe.Code, safe.Message, safe.Fix = sdk.Code(strings.Map(plain, string(told.Code))), strings.Map(plain, told.Message), strings.Map(plain, told.Fix)
	return answer, &safe
}

// connect returns a live link to that very instance. The caller has the slot's turn.
func (ls *links) connect(ctx context.Context, s *slot, place sdk.Place) (*link, error) {
	if l := s.link.Load(); l != nil && l.alive() && l.place == place {
		return l, nil
	}
	stream, err := ls.keeper.Connect(ctx, place)
	if err != nil {
		return nil, err
	}
	conn, err := duplex.Dial(stream)
	if err != nil {
		return nil, err
	}
	var hung, ready atomic.Bool
	diagnosis := sync.OnceValue(func() *sdk.Error {
		_ = conn.Close()
		limit := diagnosisLimit
		if hung.Load() {
			limit = hungDiagnosisLimit
		}
		ctx, cancel := context.WithTimeout(context.Background(), limit)
		defer cancel()
		return ls.keeper.Diagnose(ctx, place)
	})
	l := &link{place: place, conn: conn, client: &wire.Client{
		Conn: conn, Peer: "cordon-inside", CallLimit: callLimit, StopLimit: stopLimit,
		Hung: func(string) {
			hung.Store(true)
			_ = conn.Close()
		},
		Lost: func(string) error { return withFate(diagnosis(), ready.Load()) },
	}}
	if _, err := l.client.Shell().Traits(ctx); err != nil {
		_ = conn.Close()
		return nil, err
	}
	ready.Store(true)
	s.hangUp()
	s.link.Store(l)
	return l, nil
}

// withFate adds to a diagnosis what became of the call.
func withFate(diagnosis *sdk.Error, sent bool) error {
	fate := "nothing ran"
	if sent {
		fate = "the call may have had effects, and was not repeated"
	}
	told := *diagnosis
	told.Message = fate + ", because " + diagnosis.Message
	return &told
}
