package pods

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cordon/cordon/sdk"
)

const (
	// refusalDelay is how long a Job may lack a pod before its events are watched. Such a watch is costly for the server.
	refusalDelay = 2 * time.Second
	// tidyLimit bounds the requests that explain a failed start, and clear up after it.
	tidyLimit = 5 * time.Second
)

var errStartTimeout = errors.New("start_timeout has passed")

func (k *keeper) Ensure(ctx context.Context, req sdk.PlaceRequest) (sdk.PlaceInfo, error) {
	if err := checkKeys(req.Key, req.Owner); err != nil {
		return sdk.PlaceInfo{}, err
	}
	wanted, err := newJob(k.cfg, k.template, req)
	if err != nil {
		return sdk.PlaceInfo{}, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, k.cfg.StartTimeout, errStartTimeout)
	defer cancel()
	s := &start{keeper: k, req: req, wanted: wanted}
	err = s.run(ctx)
	if err == nil {
		info := describe(s.job, s.pod)
		info.Replaces = cmp.Or(k.visits.fate(req.Key), s.replaces)
		return info, nil
	}

	tidy, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyLimit)
	defer cancel()
	switch {
	case errors.Is(context.Cause(ctx), errStartTimeout):
		// The Job stays, since its image may be on the way.
		return sdk.PlaceInfo{}, s.overdue(tidy)
	case ctx.Err() != nil:
		return sdk.PlaceInfo{}, cancelled()
	case s.job != nil && s.job.Annotations[instanceNote] == "" && (s.hopeless || *s.job.Spec.Suspend && s.fresh):
		_ = s.retire(tidy)
	}
	return sdk.PlaceInfo{}, err
}

func cancelled() error {
	return sdk.Errorf(sdk.ErrCancelled, "the call was cancelled while the session's pod was starting; nothing ran")
}

// start is one attempt to have a key's pod running.
type start struct {
	*keeper
	req    sdk.PlaceRequest
	wanted *batchv1.Job

	job *batchv1.Job
	pod *corev1.Pod
	// fresh is true if this attempt made the Job, and hopeless if its pod has shown that it will not start.
	fresh, hopeless bool
	// replaces says what became of the pod of a Job that this attempt has removed.
	replaces string
}

func (s *start) run(ctx context.Context) error {
	if err := s.findJob(ctx); err != nil {
		return err
	}
	if err := s.fence(ctx, s.job, s.req.Network, s.fresh); err != nil {
		return err
	}
	if *s.job.Spec.Suspend {
		if err := s.patch(ctx, `{"metadata":{"uid":%q},"spec":{"suspend":false}}`, s.job.UID); err != nil {
			return err
		}
	}
	if !running(s.pod) {
		if err := s.await(ctx); err != nil {
			return err
		}
	}
	if s.job.Annotations[instanceNote] != "" {
		return nil
	}
	return s.patch(ctx, `{"metadata":{"uid":%q,"annotations":{%q:%q}},"spec":{"activeDeadlineSeconds":null}}`, s.job.UID, instanceNote, s.pod.UID)
}

// patch changes the Job. With its UID in the patch, another Job of the same name is left alone.
func (s *start) patch(ctx context.Context, merge string, args ...any) error {
	patched, err := s.api.jobs.patch(ctx, s.job.Name, fmt.Appendf(nil, merge, args...))
	if err == nil {
		s.job = patched
	}
	return err
}

func (s *start) retire(ctx context.Context) error {
	return s.api.jobs.delete(ctx, s.job.Name, &metav1.Preconditions{UID: &s.job.UID})
}

// findJob gets the key's Job, and makes it if there is none or the one there is spent. Hosts that race get the same one.
func (s *start) findJob(ctx context.Context) (err error) {
	for round := 0; ; round++ {
		// Two rounds are enough to settle a race between hosts. If more are needed, a finalizer is holding the old Job.
		if round > 2 && !pause(ctx, rewatchPause) {
			return ctx.Err()
		}
		s.pod = nil
		if s.job, err = s.api.jobs.get(ctx, s.wanted.Name); apierrors.IsNotFound(err) {
			if s.job, err = s.api.jobs.create(ctx, s.wanted); apierrors.IsAlreadyExists(err) {
				continue
			}
			s.fresh = err == nil
			return err
		}
		if err != nil {
			return err
		}
		if s.job.Labels[keyLabel] != s.req.Key || s.job.Annotations[formatNote] != format {
			return sdk.NewError(sdk.ErrPlaceUnavailable, "the Job %s/%s was not made by this version of Cordon", s.job.Namespace, s.job.Name).
				WithFix("use the version that made it, or delete it")
		}
		pods, _, err := s.api.pods.list(ctx, labelled(keyLabel, s.req.Key))
		if err != nil {
			return err
		}
		s.pod = podOf(s.job, pods)
		if !s.spent() {
			return s.checkRoot()
		}
		if err := s.retire(ctx); err != nil {
			return err
		}
	}
}

// spent reports whether the Job must make way for a new one. A Job serves one pod, so each new pod follows the present config.
func (s *start) spent() bool {
	finished := s.job.DeletionTimestamp != nil || slices.ContainsFunc(s.job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Status == corev1.ConditionTrue && c.Type != batchv1.JobSuspended
	})
	if s.job.Annotations[instanceNote] == "" {
		return finished || s.job.Annotations[specNote] != s.wanted.Annotations[specNote] || s.pod != nil && ending(s.pod) != nil
	}
	end := ending(s.pod)
	if end != nil {
		s.replaces = end.fate()
	}
	return end != nil || s.job.DeletionTimestamp != nil
}

func (s *start) checkRoot() error {
	if root := s.job.Annotations[rootNote]; root != s.req.Root {
		return sdk.NewError(sdk.ErrInvalidWorkspace, "the session's pod has its workspace at %q, not at %q", root, s.req.Root).
			WithFix("start a new session for that workspace")
	}
	return nil
}

// await watches the Job's pod until it runs, or shows that it will not.
func (s *start) await(ctx context.Context) error {
	watching, stop := context.WithCancel(ctx)
	defer stop()
	podless, podMade := context.WithCancel(watching)
	defer podMade()
	var refused atomic.Pointer[sdk.Error]
	go func(job *batchv1.Job) {
		if refusal := s.refusalOf(podless, job); refusal != nil && podless.Err() == nil {
			refused.Store(refusal)
			stop()
		}
	}(s.job)

	var fault *sdk.Error
	err := s.api.pods.follow(watching, labelled(keyLabel, s.req.Key), func(pods []*corev1.Pod) bool {
		claimed := s.job.Annotations[instanceNote] != ""
		if s.pod = podOf(s.job, pods); s.pod == nil && !claimed {
			return false
		}
		podMade()
		if end := ending(s.pod); end != nil {
			fault = end.error(s.pod)
		} else if !running(s.pod) {
			fault = obstacle(s.pod, claimed, s.cfg.WaitForRoom)
		}
		return fault != nil || running(s.pod)
	})
	if err != nil {
		fault = refused.Load()
	}
	if fault != nil {
		s.hopeless = true
		return fault
	}
	return err
}

// refusalOf waits until the cluster refuses to make a Job's pod. Only an event tells of that.
func (s *start) refusalOf(ctx context.Context, job *batchv1.Job) (refusal *sdk.Error) {
	if !pause(ctx, refusalDelay) {
		return nil
	}
	which := metav1.ListOptions{FieldSelector: "reason=FailedCreate,involvedObject.uid=" + string(job.UID)}
	// Without the right to see events, the start waits out its time, and then says so.
	_ = s.api.events.follow(ctx, which, func(events []*corev1.Event) bool {
		for _, event := range events {
			if message := strings.TrimPrefix(event.Message, "Error creating: "); isRefusal(message) {
				refusal = sdk.NewError(sdk.ErrForbidden, "the cluster refuses to make the session's pod: %s", brief(message)).WithFix("%s", ruleFix(message))
			}
		}
		return refusal != nil
	})
	return refusal
}

// isRefusal tells a final refusal from a temporary failure, after which the Job tries again.
func isRefusal(message string) bool {
	return !strings.Contains(message, "status unknown for quota") && containsAny(message, "is forbidden", "denied", "is invalid")
}

// overdue explains a start that ran out of time.
func (s *start) overdue(ctx context.Context) error {
	if s.job == nil {
		return sdk.NewError(sdk.ErrConnectionLost, "the cluster at %s did not answer within %v", s.api.server, s.cfg.StartTimeout).
			WithFix("check the network and the kubeconfig, and try again")
	}
	name, uid := "job "+s.job.Namespace+"/"+s.job.Name, s.job.UID
	if s.pod != nil {
		if fault := unschedulable(s.pod); fault != nil {
			return fault.WithFix("add nodes, ask for less in policy.limits or pod_template, or raise start_timeout")
		}
		name, uid = nameOf(s.pod), s.pod.UID
	}
	late := sdk.NewError(sdk.ErrPlaceUnavailable, "the %s was not running after %v", name, s.cfg.StartTimeout).
		WithFix("try again, since it may still start, or raise start_timeout; `kubectl describe` shows more")
	events, _, err := s.api.events.list(ctx, metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(uid)})
	if len(events) == 0 {
		return late.WithCause(err)
	}
	last := slices.MaxFunc(events, func(a, b *corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	return late.WithCause(fmt.Errorf("its last event was %s: %s", last.Reason, brief(last.Message)))
}
