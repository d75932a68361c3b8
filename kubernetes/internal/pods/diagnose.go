package pods

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	utilexec "k8s.io/client-go/util/exec"

	"github.com/cordon/cordon/sdk"
)

const (
	// statusLag is how long the kubelet is given to report the end of a container whose processes were killed.
	statusLag = 45 * time.Second
	// briefLag is a shorter wait, for when nothing suggests that the container was killed.
	briefLag = 2 * time.Second
	// remembered is how long a visit is kept after its connection has ended.
	remembered = 10 * time.Minute
	// killed is the status of a process that got SIGKILL, as all do when their container ends.
	killed = 128 + 9
)

// visit is one connection to a pod.
type visit struct {
	place       sdk.Place
	containerID string
	stream      *stream
	// fate is what became of the pod, if it was seen to end. The mutex of the visits guards it.
	fate string
}

// visits holds the latest visit for each key.
type visits struct {
	mu    sync.Mutex
	byKey map[string]*visit
}

func (vs *visits) begin(place sdk.Place, containerID string, s *stream) {
	v := &visit{place: place, containerID: containerID, stream: s}
	vs.mu.Lock()
	defer vs.mu.Unlock()
	if vs.byKey == nil {
		vs.byKey = map[string]*visit{}
	}
	vs.byKey[place.Key] = v
	go func() {
		<-s.done
		time.Sleep(remembered)
		vs.mu.Lock()
		defer vs.mu.Unlock()
		if vs.byKey[place.Key] == v {
			delete(vs.byKey, place.Key)
		}
	}()
}

// to returns the latest visit to that instance, or nil.
func (vs *visits) to(place sdk.Place) *visit {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	if v := vs.byKey[place.Key]; v != nil && v.place == place {
		return v
	}
	return nil
}

func (vs *visits) noteFate(v *visit, fate string) {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	v.fate = fate
}

// fate says what became of the pod that was last visited, which the cluster may have forgotten by now.
func (vs *visits) fate(key string) string {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	if v := vs.byKey[key]; v != nil {
		return v.fate
	}
	return ""
}

// Diagnose goes by the pod's status, since a memory kill, an eviction and `kill -9` all end an exec in the same way.
func (k *keeper) Diagnose(ctx context.Context, place sdk.Place) *sdk.Error {
	v := k.visits.to(place)
	if v == nil {
		v = &visit{}
	}
	status, cause := v.outcome()
	lag := briefLag
	// The runtime refuses an exec in a container that has just ended.
	if status == killed || status == 0 && cause != nil && containsAny(cause.Error(), "container", "task") {
		lag = statusLag
	}
	ctx, cancel := context.WithTimeout(ctx, statusLag)
	defer cancel()

	var pod *corev1.Pod
	var fault *sdk.Error
	// The lag counts from the first answer, which a busy server may be slow to give.
	countDown := sync.OnceFunc(func() { time.AfterFunc(lag, cancel) })
	err := k.api.pods.follow(ctx, labelled(keyLabel, place.Key), func(pods []*corev1.Pod) bool {
		countDown()
		pod = podWithUID(pods, place.Instance)
		if end := ending(pod); end != nil {
			k.visits.noteFate(v, end.fate())
			fault = end.error(pod)
		} else {
			fault = restarted(pod, v.containerID)
		}
		return fault != nil
	})
	switch {
	case fault != nil:
		return fault
	case pod == nil:
		return sdk.NewError(sdk.ErrConnectionLost, "the connection to the session's pod was lost, and the cluster at %s does not say why", k.api.server).
			WithCause(rootCause(err)).WithFix("check the network; the next call connects again")
	case status == killed:
		return sdk.NewError(sdk.ErrConnectionLost, "Cordon's program in the %s was killed, by a command or for lack of memory", nameOf(pod)).
			WithFix("the next call starts it again")
	case status > 0:
		return sdk.NewError(sdk.ErrConnectionLost, "Cordon's program in the %s ended with status %d", nameOf(pod), status).
			WithCause(cause).WithFix("the next call starts it again; %s must have room, and allow programs to run", ownFolder)
	}
	return sdk.NewError(sdk.ErrConnectionLost, "the connection to the %s was lost, though the cluster says that it still runs", nameOf(pod)).
		WithCause(cause).WithFix("the next call connects again; if that fails, check the pod's node")
}

// outcome returns the exit status of the visit's program, which is 0 if none arrived, and what else is known of its end.
func (v *visit) outcome() (status int, cause error) {
	if v.stream == nil || !v.stream.ended() || v.stream.abandoned.Load() {
		return 0, nil
	}
	exit, exited := errors.AsType[utilexec.CodeExitError](v.stream.err)
	if !exited {
		return 0, v.stream.err
	}
	if said := brief(v.stream.stderr.String()); said != "" {
		cause = errors.New(said)
	}
	return exit.Code, cause
}

func rootCause(err error) error {
	if explained, ok := errors.AsType[*sdk.Error](err); ok {
		return explained.Cause
	}
	return err
}
