package pods

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cordon/cordon/sdk"
)

//go:embed enter.bash
var enterScript string

func (k *keeper) Connect(ctx context.Context, place sdk.Place) (io.ReadWriteCloser, error) {
	if err := checkKeys(place.Key); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, k.cfg.StartTimeout, errStartTimeout)
	defer cancel()
	s, err := k.enter(ctx, place)
	switch {
	case err == nil:
		return s, nil
	case errors.Is(context.Cause(ctx), errStartTimeout):
		return nil, sdk.NewError(sdk.ErrConnectionLost, "Cordon could not be started in the session's pod within %v, so nothing ran", k.cfg.StartTimeout).
			WithFix("check the pod's node and the network, or raise start_timeout")
	case ctx.Err() != nil:
		return nil, cancelled()
	}
	return nil, err
}

func (k *keeper) enter(ctx context.Context, place sdk.Place) (*stream, error) {
	pod, err := k.instance(ctx, place)
	if err != nil {
		return nil, err
	}
	args := []string{ownFolder, place.Instance, imageBuilds, k.cfg.Outside}
	if k.cfg.PodIsBoundary {
		args = append(args, "--boundary")
	}
	// The path is absolute, since the image's PATH may hold a folder that commands can write to.
	bash := strings.ReplaceAll(mainContainer(pod).Command[0], "$$", "$")
	s, err := k.api.exec(pod, bashCommand(bash, enterScript, args...))
	if err != nil {
		return nil, k.api.refusal("create", "pods/exec", err)
	}
	k.visits.begin(place, mainStatus(pod).ContainerID, s)
	stop := context.AfterFunc(ctx, s.hangUp)
	err = k.programs.introduce(s)
	if stop() && err == nil {
		return s, nil
	}
	s.hangUp()
	if fault, explained := errors.AsType[*sdk.Error](err); explained {
		return nil, fault
	}
	if s.ended() && (apierrors.IsForbidden(s.err) || apierrors.IsUnauthorized(s.err)) {
		return nil, k.api.refusal("create", "pods/exec", s.err)
	}
	return nil, k.Diagnose(ctx, place)
}

// instance returns the pod with exactly that UID, once its container runs.
func (k *keeper) instance(ctx context.Context, place sdk.Place) (pod *corev1.Pod, _ error) {
	var fault *sdk.Error
	err := k.api.pods.follow(ctx, labelled(keyLabel, place.Key), func(pods []*corev1.Pod) bool {
		pod = podWithUID(pods, place.Instance)
		if end := ending(pod); end != nil {
			fault = end.error(pod)
		} else if owner := metav1.GetControllerOf(pod); owner == nil || owner.Name != jobName(place.Key) || len(mainContainer(pod).Command) == 0 {
			fault = notOurs()
		} else if !running(pod) {
			fault = obstacle(pod, true, true)
		}
		return fault != nil || running(pod)
	})
	if fault != nil {
		return nil, fault
	}
	return pod, err
}

func notOurs() *sdk.Error {
	return sdk.NewError(sdk.ErrPlaceUnavailable, "the pod that was reached is not the session's own, so nothing ran").WithFix("try again")
}

// introduce answers enter.bash until that has handed the stream to cordon-inside.
func (p *programs) introduce(s *stream) error {
	var chosen *build
	// The script asks fewer questions than this.
	for range 2 * len(programNames) {
		line, err := s.ReadSlice('\n')
		if err != nil {
			return err
		}
		switch question, subject, _ := strings.Cut(strings.TrimSuffix(string(line), "\n"), " "); {
		case question == "ready":
			return nil
		case question == "other":
			return notOurs()
		case question == "helpless":
			return sdk.NewError(sdk.ErrImageUnavailable, "the image's bash is statically linked, and by itself cannot receive Cordon's programs").
				WithFix("add BusyBox, or coreutils and gzip, to the image")
		case question == "machine":
			if chosen, err = p.buildFor(subject); err == nil {
				_, err = fmt.Fprintln(s, chosen.digest)
			}
		case question == "escaped" && chosen != nil:
			err = chosen.sendEscaped(s)
		case question == "send" && chosen != nil && chosen.files[subject] != nil:
			err = chosen.send(s, subject)
		default:
			return sdk.NewError(sdk.ErrImageUnavailable, "the image's bash printed %q, which Cordon did not ask for", brief(string(line))).
				WithFix("set bash to the path of bash itself, not of a wrapper")
		}
		if err != nil {
			return err
		}
	}
	return sdk.NewError(sdk.ErrImageUnavailable, "the image's bash never started Cordon").WithFix("set bash to the path of bash itself, not of a wrapper")
}
