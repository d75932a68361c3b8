package pods

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/cordon/cordon/sdk"
)

// end is why a pod will never run a command again.
type end struct {
	code sdk.Code
	// what is a sentence about the pod without its subject, such as "was deleted".
	what, fix string
}

// fate is as in [sdk.PlaceInfo.Replaces].
func (e *end) fate() string { return "it " + e.what }

const nextCall = "the next call starts a new pod"

// ending reads from a pod's status why it has ended, or is about to. It returns nil for a pod that has not. A nil pod is one that is gone.
func ending(pod *corev1.Pod) *end {
	if pod == nil {
		return &end{sdk.ErrPlaceUnavailable, "was deleted or evicted", nextCall}
	}
	over := pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
	disruption, last := condition(pod, corev1.DisruptionTarget), mainStatus(pod).State.Terminated
	switch {
	case !over:
		return nil
	case pod.Status.Reason == "Evicted":
		return &end{sdk.ErrEvicted, "was evicted (" + brief(pod.Status.Message) + ")",
			nextCall + "; keep within workspace_size, and request the memory and disk that the work needs"}
	case disruption.Status == corev1.ConditionTrue:
		return &end{sdk.ErrEvicted, "was evicted (" + brief(cmp.Or(disruption.Message, disruption.Reason)) + ")",
			nextCall + "; workspace_claim keeps the files through an eviction"}
	case pod.Status.Phase == corev1.PodSucceeded:
		return &end{sdk.ErrPlaceUnavailable, "was idle for too long", nextCall + "; raise idle to keep pods for longer"}
	case pod.DeletionTimestamp != nil:
		return &end{sdk.ErrPlaceUnavailable, "was deleted", nextCall}
	case strings.HasPrefix(pod.Status.Reason, "OutOf"):
		return &end{sdk.ErrUnschedulable, "was turned away by its node (" + brief(pod.Status.Message) + ")", roomFix}
	case last != nil && last.Reason == "OOMKilled":
		return &end{sdk.ErrOutOfMemory, "ran out of memory", nextCall + "; " + memoryFix}
	}
	if fault := obstacle(pod, false, true); fault != nil {
		return &end{fault.Code, "failed (" + fault.Message + ")", fault.Fix}
	}
	return &end{sdk.ErrPlaceUnavailable, "failed (" + brief(cmp.Or(pod.Status.Message, pod.Status.Reason, "no reason was given")) + ")", nextCall}
}

func (e *end) error(pod *corev1.Pod) *sdk.Error {
	name := "session's pod"
	if pod != nil {
		name = nameOf(pod)
	}
	return sdk.NewError(e.code, "the %s %s", name, e.what).WithFix("%s", e.fix)
}

const (
	memoryFix = "use less memory, or raise policy.limits.memory for new pods"
	roomFix   = "add nodes, or ask for less in policy.limits or pod_template; with an autoscaler, set wait_for_room = true"
)

// restarted explains the end of the container that had that ID, in a pod that goes on. It returns nil if the status shows no such end.
func restarted(pod *corev1.Pod, containerID string) *sdk.Error {
	status := mainStatus(pod)
	for _, last := range []*corev1.ContainerStateTerminated{status.State.Terminated, status.LastTerminationState.Terminated} {
		switch {
		case last == nil || last.ContainerID != containerID:
		case last.Reason == "OOMKilled":
			limit := ""
			if memory := mainContainer(pod).Resources.Limits[corev1.ResourceMemory]; !memory.IsZero() {
				limit = " (its limit is " + sdk.FormatSize(memory.Value()) + ")"
			}
			return sdk.NewError(sdk.ErrOutOfMemory, "the %s ran out of memory%s, and the kernel killed every process in it", nameOf(pod), limit).
				WithFix("its files are kept; %s", memoryFix)
		case last.ExitCode == 0:
			// The phase follows, and tells of the idle end.
		default:
			return sdk.NewError(sdk.ErrPlaceUnavailable, "the first process of the %s ended with status %d, and took every other with it", nameOf(pod), last.ExitCode).
				WithFix("its files are kept, and the next call waits for it to restart")
		}
	}
	return nil
}

// obstacle returns what keeps a pod from starting, or nil if waiting may be enough. A claimed pod has run, and is only restarting.
func obstacle(pod *corev1.Pod, claimed, waitForRoom bool) *sdk.Error {
	// The scheduler also reports a pod as unschedulable while its volume is being made.
	if fault := unschedulable(pod); fault != nil && !waitForRoom && !containsAny(fault.Message, "unbound immediate", "waiting for ephemeral volume") {
		return fault
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting := cmp.Or(status.State.Waiting, &corev1.ContainerStateWaiting{})
		switch waiting.Reason {
		case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "RegistryUnavailable", "SignatureValidationFailed":
			return sdk.NewError(sdk.ErrImageUnavailable, "the image %q cannot be pulled: %s", status.Image, brief(cmp.Or(waiting.Message, waiting.Reason))).
				WithFix("check the image's name, and give a private registry's imagePullSecrets in pod_template")
		case "CreateContainerConfigError", "CreateContainerError":
			// A busy node reports these two errors for a while, and then starts the container.
			if !containsAny(waiting.Message, "is reserved", "deadline exceeded") {
				return sdk.NewError(sdk.ErrPlaceUnavailable, "the container %s of the %s cannot be made: %s", status.Name, nameOf(pod), brief(waiting.Message)).
					WithFix("correct pod_template, or create what it refers to")
			}
		}
		last := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
		if !claimed && status.State.Running == nil && last != nil && last.ExitCode != 0 {
			return failedContainer(pod, status, last)
		}
	}
	return nil
}

func failedContainer(pod *corev1.Pod, status corev1.ContainerStatus, last *corev1.ContainerStateTerminated) *sdk.Error {
	ours := status.Name == foldersContainer || status.Name == pod.Annotations[containerNote]
	why := brief(cmp.Or(last.Message, fmt.Sprintf("it ended with status %d", last.ExitCode)))
	switch {
	case last.Reason == "OOMKilled" || strings.Contains(last.Message, "OOM-killed"):
		return sdk.NewError(sdk.ErrOutOfMemory, "the %s has too little memory to start", nameOf(pod)).WithFix("raise policy.limits.memory")
	case ours && (strings.Contains(last.Message, "exec: ") || strings.HasPrefix(last.Message, "exec ") || last.ExitCode == 126 || last.ExitCode == 127):
		return sdk.NewError(sdk.ErrImageUnavailable, "the image %q has no bash that runs: %s", mainContainer(pod).Image, why).
			WithFix("use an image with bash, built for the node's architecture; if bash is not at /bin/bash, set bash to its path")
	}
	return sdk.NewError(sdk.ErrPlaceUnavailable, "the container %s of the %s failed: %s", status.Name, nameOf(pod), why).
		WithFix("correct pod_template, and check that the pod's user may write to its volumes")
}

func unschedulable(pod *corev1.Pod) *sdk.Error {
	scheduled := condition(pod, corev1.PodScheduled)
	if scheduled.Status != corev1.ConditionFalse || scheduled.Reason != corev1.PodReasonUnschedulable {
		return nil
	}
	// What follows the first sentence is about the scheduler's own remedies.
	why, _, _ := strings.Cut(scheduled.Message, ". ")
	fix := roomFix
	if strings.Contains(why, "persistentvolumeclaim") {
		fix = "create that claim, or name another"
	}
	return sdk.NewError(sdk.ErrUnschedulable, "no node can take the session's pod: %s", brief(why)).WithFix("%s", fix)
}

func running(pod *corev1.Pod) bool { return ending(pod) == nil && mainStatus(pod).State.Running != nil }

func mainContainer(pod *corev1.Pod) corev1.Container {
	for _, c := range pod.Spec.Containers {
		if c.Name == pod.Annotations[containerNote] {
			return c
		}
	}
	return corev1.Container{}
}

func mainStatus(pod *corev1.Pod) corev1.ContainerStatus {
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == pod.Annotations[containerNote] {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

func condition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// brief makes the cluster's or the pod's own text fit into a sentence.
func brief(text string) string {
	const most = 600
	text = strings.TrimSuffix(strings.Join(strings.Fields(text), " "), ".")
	if len(text) > most {
		text = strings.ToValidUTF8(text[:most], "") + "..."
	}
	return sdk.Visible(text)
}
