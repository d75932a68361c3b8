package pods

import (
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cordon/cordon/sdk"
)

func podWith(t *testing.T, metadata, status string) *corev1.Pod {
	t.Helper()
	pod, err := decodePod([]byte("metadata: {name: p, annotations: {cordon/container: main}, " + metadata + "}\nstatus: {" + status + "}"))
	if err != nil {
		t.Fatal(err)
	}
	return pod
}

func wantCode(t *testing.T, name string, got *sdk.Error, code sdk.Code, says string) {
	t.Helper()
	if got == nil && code == "" {
		return
	}
	if got == nil || got.Code != code || !strings.Contains(got.Message, says) || got.Fix == "" {
		t.Errorf("%s: got %#v, want %q with %q and a fix", name, got, code, says)
	}
}

func TestWhyAPodEnded(t *testing.T) {
	const (
		deleted   = `deletionTimestamp: "2030-01-01T00:00:00Z"`
		disrupted = `conditions: [{type: DisruptionTarget, status: "True", message: "Preempted by a higher priority"}]`
		oom       = "{terminated: {containerID: ours, reason: OOMKilled, exitCode: 137}}"
	)
	for _, c := range []struct {
		metadata, status string
		code             sdk.Code
		says             string
	}{
		{"", "phase: Running", "", ""},
		{"", disrupted, "", ""},
		{deleted, disrupted, sdk.ErrEvicted, "Preempted"},
		{"", "phase: Failed, reason: Evicted, message: Usage of EmptyDir exceeds the limit", sdk.ErrEvicted, "EmptyDir"},
		{deleted, "phase: Failed", sdk.ErrPlaceUnavailable, "was deleted"},
		{deleted, "phase: Succeeded", sdk.ErrPlaceUnavailable, "idle"},
		{"", "phase: Failed, reason: OutOfcpu", sdk.ErrUnschedulable, "turned away"},
		{"", "phase: Failed, containerStatuses: [{name: main, state: " + oom + "}]", sdk.ErrOutOfMemory, "out of memory"},
		{"", "containerStatuses: [{name: main, lastState: " + oom + "}]", sdk.ErrOutOfMemory, "killed every process"},
		{"", "containerStatuses: [{name: sidecar, lastState: " + oom + "}]", "", ""},
		{"", "containerStatuses: [{name: main, lastState: " + strings.Replace(oom, "ours", "earlier", 1) + "}]", "", ""},
		{"", "containerStatuses: [{name: main, state: {terminated: {containerID: ours, exitCode: 143}}}]", sdk.ErrPlaceUnavailable, "143"},
	} {
		pod := podWith(t, c.metadata, c.status)
		got := restarted(pod, "ours")
		if end := ending(pod); end != nil {
			got = end.error(pod)
		}
		wantCode(t, c.status, got, c.code, c.says)
	}
}

func TestWhyAPodDoesNotStart(t *testing.T) {
	waiting := func(state string) string { return "initContainerStatuses: [{name: cordon-folders, " + state + "}]" }
	noRoom := func(why string) string {
		return `conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: ` + why + "}]"
	}
	for _, c := range []struct {
		status string
		code   sdk.Code
		says   string
	}{
		{waiting("state: {waiting: {reason: PodInitializing}}"), "", ""},
		{waiting(`state: {waiting: {reason: ImagePullBackOff, message: "no\e[2Jway"}}`), sdk.ErrImageUnavailable, `cannot be pulled`},
		{waiting("state: {terminated: {exitCode: 255, message: 'exec /bin/bash: exec format error'}}"), sdk.ErrImageUnavailable, "no bash"},
		{waiting("lastState: {terminated: {exitCode: 1, message: 'mkdir: Permission denied'}}"), sdk.ErrPlaceUnavailable, "Permission denied"},
		{waiting("state: {waiting: {reason: CreateContainerConfigError, message: secret not found}}"), sdk.ErrPlaceUnavailable, "secret"},
		{waiting("state: {waiting: {reason: CreateContainerError, message: context deadline exceeded}}"), "", ""},
		{noRoom("Insufficient memory"), sdk.ErrUnschedulable, "Insufficient memory"},
		{noRoom("pod has unbound immediate PersistentVolumeClaims"), "", ""},
	} {
		got := obstacle(podWith(t, "", c.status), false, false)
		if wantCode(t, c.status, got, c.code, c.says); got != nil && strings.Contains(got.Message, "\x1b") {
			t.Errorf("%q has a control character", got.Message)
		}
	}
	wantCode(t, "wait_for_room", obstacle(podWith(t, "", noRoom("Insufficient cpu")), false, true), "", "")
	restarting := podWith(t, "", "containerStatuses: [{name: main, lastState: {terminated: {reason: OOMKilled, exitCode: 137}}}]")
	wantCode(t, "a restart", obstacle(restarting, true, false), "", "")
}

func TestALabelDoesNotMakeAPodTheJobs(t *testing.T) {
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{UID: "job", Annotations: map[string]string{}}}
	const owned = "ownerReferences: [{uid: job, controller: true}]"
	stranger, earlier := podWith(t, "uid: stranger", ""), podWith(t, "uid: earlier, ownerReferences: [{uid: old, controller: true}]", "")
	evicted, replacement := podWith(t, "uid: evicted, "+owned, "phase: Failed"), podWith(t, "uid: replacement, "+owned, "")
	if got := podOf(job, []*corev1.Pod{stranger, earlier}); got != nil {
		t.Errorf("the Job has the pod %s", got.UID)
	}
	all := []*corev1.Pod{stranger, evicted, replacement, earlier}
	if podOf(job, all) != replacement {
		t.Error("before a claim, the Job's pod is not the one that runs")
	}
	job.Annotations[instanceNote] = "evicted"
	if podOf(job, all) != evicted {
		t.Error("a replacement passes for the pod that was claimed")
	}
}
