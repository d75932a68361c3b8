package pods

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/cordon/cordon/sdk"
)

const testKey = "0123456789abcdef0123456789abcdef"

func request() sdk.PlaceRequest {
	return sdk.PlaceRequest{Key: testKey, Owner: strings.Repeat("0", 32), Session: "s", Root: "/work/$(HOME) é"}
}

func jobFrom(t *testing.T, template string, cfg config, req sdk.PlaceRequest) (*batchv1.Job, error) {
	t.Helper()
	cfg.Image, cfg.PodTemplate = "image", newSite(t).write("pod.yaml", template)
	pod, err := loadTemplate(cfg)
	if err != nil {
		t.Fatal(err)
	}
	before := pod.DeepCopy()
	job, err := newJob(cfg, pod, req)
	if diff := cmp.Diff(before, pod); diff != "" {
		t.Errorf("one session changed the template of the next:\n%s", diff)
	}
	return job, err
}

func specFrom(t *testing.T, template string, req sdk.PlaceRequest) corev1.PodSpec {
	t.Helper()
	job, err := jobFrom(t, template, defaults(), req)
	if err != nil {
		t.Fatal(err)
	}
	return job.Spec.Template.Spec
}

func TestEveryContainerIsRestricted(t *testing.T) {
	spec := specFrom(t, "spec: {initContainers: [{name: theirs}]}", request())
	if *spec.AutomountServiceAccountToken || *spec.EnableServiceLinks || *spec.SecurityContext.RunAsUser != defaultUser ||
		spec.SecurityContext.SeccompProfile.Type != corev1.SeccompProfileTypeRuntimeDefault || len(spec.InitContainers) != 2 {
		t.Errorf("%+v", spec)
	}
	want := &corev1.SecurityContext{
		RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
	}
	for _, c := range append(spec.InitContainers, spec.Containers...) {
		if diff := cmp.Diff(want, c.SecurityContext); diff != "" {
			t.Errorf("%s:\n%s", c.Name, diff)
		}
		if strings.Contains(strings.Join(c.Command, " "), "$(HOME)") {
			t.Errorf("the root is in the command of %s", c.Name)
		}
	}
}

func TestATemplateKeepsItsChoices(t *testing.T) {
	req := request()
	req.Limits = sdk.Limits{Memory: 1 << 30, CPUs: 0.29}
	spec := specFrom(t, `
spec:
  automountServiceAccountToken: true
  restartPolicy: Never
  securityContext: {runAsUser: 0, seccompProfile: {type: Unconfined}}
  containers:
    - name: mine
      env: [{name: HOME, value: /root}]
      resources: {limits: {memory: 2Gi}}
      securityContext: {privileged: true}
      volumeMounts: [{name: fast, mountPath: /tmp/}]
  volumes: [{name: fast, emptyDir: {medium: Memory}}]`, req)
	main := spec.Containers[0]
	if !*spec.AutomountServiceAccountToken || spec.RestartPolicy != corev1.RestartPolicyNever || *spec.SecurityContext.RunAsUser != 0 ||
		spec.SecurityContext.SeccompProfile.Type != corev1.SeccompProfileTypeUnconfined || main.Name != "mine" {
		t.Errorf("%+v", spec)
	}
	if diff := cmp.Diff(&corev1.SecurityContext{Privileged: new(true)}, main.SecurityContext); diff != "" {
		t.Error(diff)
	}
	if got := main.Resources.Limits.Memory().String() + " " + main.Resources.Limits.Cpu().String(); got != "2Gi 290m" {
		t.Errorf("the limits are %s", got)
	}
	var mounts []string
	for _, m := range main.VolumeMounts {
		mounts = append(mounts, m.MountPath)
	}
	if diff := cmp.Diff([]string{"/tmp/", req.Root, ownFolder}, mounts); diff != "" {
		t.Error(diff)
	}
	if user := specFrom(t, "spec: {securityContext: {runAsNonRoot: true}}", req).SecurityContext.RunAsUser; user != nil {
		t.Errorf("the image's own user gave way to %d", *user)
	}
}

func TestSessionsShareAWorkspaceOnlyIfThatIsAskedFor(t *testing.T) {
	req, cfg := request(), defaults()
	req.Root = "/work"
	const shared = `
spec:
  initContainers: [{name: clone, volumeMounts: [{name: NAME, mountPath: /into}]}]
  containers: [{volumeMounts: [{name: NAME, mountPath: /work}]}]
  volumes: [{name: NAME, persistentVolumeClaim: {claimName: all}}]`
	if _, err := jobFrom(t, strings.ReplaceAll(shared, "NAME", "theirs"), cfg, req); err == nil || !strings.Contains(err.Error(), "share_workspace") {
		t.Errorf("a shared claim gave %v", err)
	}
	spec := specFrom(t, strings.ReplaceAll(shared, "NAME", workspaceVolume), req)
	if a, b := spec.Containers[0].VolumeMounts[0], spec.InitContainers[1].VolumeMounts[0]; a.SubPath != testKey || b.SubPath != testKey {
		t.Errorf("a container sees more than the session's folder: %+v, %+v", a, b)
	}
	cfg.ShareWorkspace = true
	if job, err := jobFrom(t, strings.ReplaceAll(shared, "NAME", "theirs"), cfg, req); err != nil || !describe(job, nil).Durable {
		t.Errorf("with share_workspace: %v", err)
	}
	if job, err := jobFrom(t, "spec: {}", cfg, req); err != nil || describe(job, nil).Durable {
		t.Errorf("an emptyDir counts as durable: %v", err)
	}
}

func TestRootsThatWouldCoverTheImage(t *testing.T) {
	for root, refused := range map[string]bool{
		"/": true, "/usr": true, "/bin": true, "/home": true, "/tmp": true, "/etc/x": true, "/proc/1": true, "/.cordon/x": true, "/usr/libexec": true,
		"work": true, "/a/../etc": true, "/a\nb": true, "/\xff": true,
		"/workspace": false, "/home/me/project": false, "/usr/src/app": false, "/tmp/x": false, "/binder": false,
	} {
		if err := checkRoot(root, "/bin/bash"); errors.Is(err, sdk.ErrInvalidWorkspace) != refused {
			t.Errorf("%q: %v", root, err)
		}
	}
}
