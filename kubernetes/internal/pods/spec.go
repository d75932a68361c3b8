package pods

import (
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/hex"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cordon/cordon/sdk"
)

// The labels and annotations of a Job and its pod.
const (
	prefix     = "cordon/"
	keyLabel   = prefix + "key"
	ownerLabel = prefix + "owner"

	// formatNote is the version of all that this package stores in the cluster.
	formatNote  = prefix + "format"
	sessionNote = prefix + "session"
	rootNote    = prefix + "root"
	durableNote = prefix + "durable"
	// containerNote names the container that runs the commands, since admission may add others.
	containerNote = prefix + "container"
	// specNote is a digest of the spec that the Job was made with.
	specNote = prefix + "spec"
	// instanceNote is the UID of the pod that Cordon has claimed. A Job that lacks it has no files to lose.
	instanceNote = prefix + "instance"

	format = "1"
)

const (
	defaultUser = 1000
	// instanceVariable lets an exec check which pod it has reached.
	instanceVariable = "CORDON_INSTANCE"
	// unusedLimit ends a pod that nobody enters, such as one with which the Job replaces an evicted pod.
	unusedLimit = time.Minute
	// keptFinished is the longest that a finished Job stays, to tell the next call why its pod is gone.
	keptFinished = 5 * time.Minute
)

var (
	//go:embed idle.bash
	idleScript string
	//go:embed folders.bash
	foldersScript string
)

func jobName(key string) string { return "cordon-" + key }

// newJob returns the Job for a request. It is suspended, so that its NetworkPolicy can come before its pod.
func newJob(cfg config, template *corev1.Pod, req sdk.PlaceRequest) (*batchv1.Job, error) {
	pod := template.DeepCopy()
	spec, main := &pod.Spec, &pod.Spec.Containers[0]
	main.Name = cmp.Or(main.Name, "session")
	main.Command = containerCommand(cfg.Bash, idleScript, ownFolder+"/activity",
		decimal(unusedLimit), decimal(cfg.StartTimeout), decimal(cfg.Idle))
	main.Env = append(main.Env, corev1.EnvVar{
		Name: instanceVariable, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.uid"}},
	})
	// After a memory kill the container starts again, in the same pod and with the same files.
	spec.RestartPolicy = cmp.Or(spec.RestartPolicy, corev1.RestartPolicyOnFailure)
	fill(&spec.TerminationGracePeriodSeconds, 5)
	addLimits(main, req.Limits)
	restrict(spec, cfg.User)
	durable, err := addVolumes(cfg, spec, req)
	if err != nil {
		return nil, err
	}

	labels := map[string]string{keyLabel: req.Key, ownerLabel: req.Owner}
	notes := map[string]string{
		formatNote: format, sessionNote: req.Session, rootNote: req.Root, durableNote: strconv.FormatBool(durable), containerNote: main.Name,
	}
	job := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: jobName(req.Key), Labels: labels, Annotations: notes},
		Spec: batchv1.JobSpec{
			Suspend: new(true),
			// Each restart of the container counts against this.
			BackoffLimit: new(int32(math.MaxInt32)),
			// A pod that never starts cannot end itself. Claiming the pod lifts the deadline.
			ActiveDeadlineSeconds:   new(2*seconds(cfg.StartTimeout) + seconds(unusedLimit)),
			TTLSecondsAfterFinished: new(int32(seconds(min(cfg.Idle, keptFinished)))),
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: merged(pod.Labels, labels), Annotations: merged(pod.Annotations, notes)},
				Spec:       *spec,
			},
		},
	}
	encoded, err := json.Marshal(job.Spec.Template.Spec)
	sum := sha256.Sum256(encoded)
	notes[specNote] = hex.EncodeToString(sum[:8])
	return job, err
}

func decimal(d time.Duration) string { return strconv.FormatInt(seconds(d), 10) }

func merged(theirs, ours map[string]string) map[string]string {
	all := maps.Clone(ours)
	maps.Copy(all, theirs)
	return all
}

// fill sets a field that the template left out.
func fill[T any](field **T, value T) {
	if *field == nil {
		*field = &value
	}
}

// bashCommand runs a script of Cordon's own, without its comments and indentation. All other text goes
// in args. With -p, bash takes neither BASH_ENV nor functions from the image's environment.
func bashCommand(bash, script string, args ...string) []string {
	var code strings.Builder
	for line := range strings.Lines(script) {
		if line = strings.TrimLeft(line, " "); line != "\n" && !strings.HasPrefix(line, "#") {
			code.WriteString(line)
		}
	}
	return append([]string{bash, "-p", "-c", code.String(), "cordon"}, args...)
}

// containerCommand is [bashCommand] for a container's spec, in which the kubelet would expand $(NAME) and $$.
func containerCommand(bash, script string, args ...string) []string {
	command := bashCommand(bash, script, args...)
	for i := range command {
		command[i] = strings.ReplaceAll(command[i], "$", "$$")
	}
	return command
}

// addLimits leaves out the limit on processes, which only a node's kubelet can set.
func addLimits(main *corev1.Container, limits sdk.Limits) {
	wanted := corev1.ResourceList{}
	if limits.Memory != 0 {
		wanted[corev1.ResourceMemory] = *resource.NewQuantity(limits.Memory, resource.BinarySI)
	}
	if limits.CPUs != 0 {
		// Rounded down, but 0.29 must not become 289m.
		wanted[corev1.ResourceCPU] = *resource.NewMilliQuantity(int64(limits.CPUs*1000+1e-6), resource.DecimalSI)
	}
	maps.Copy(wanted, main.Resources.Limits)
	main.Resources.Limits = wanted
}

// restrict adds what the Pod Security level "restricted" asks for, wherever the template is silent.
func restrict(spec *corev1.PodSpec, user *int64) {
	fill(&spec.AutomountServiceAccountToken, false)
	fill(&spec.EnableServiceLinks, false)
	fill(&spec.SecurityContext, corev1.PodSecurityContext{})
	whole := spec.SecurityContext
	fill(&whole.SeccompProfile, corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault})

	containers := []*corev1.Container{&spec.Containers[0]}
	for i := range spec.InitContainers {
		containers = append(containers, &spec.InitContainers[i])
	}
	for _, c := range containers {
		fill(&c.SecurityContext, corev1.SecurityContext{})
	}
	// A template that speaks of root and names no user leaves the user to the image, or to the cluster.
	if user == nil && userOf(spec) == nil && whole.RunAsNonRoot == nil && containers[0].SecurityContext.RunAsNonRoot == nil {
		user = new(int64(defaultUser))
	}
	if user != nil {
		whole.RunAsUser = user
	}
	if chosen := userOf(spec); chosen != nil {
		fill(&whole.RunAsUser, *chosen)
		fill(&whole.RunAsGroup, *chosen)
	}
	for _, c := range containers {
		own := c.SecurityContext
		if id := cmp.Or(own.RunAsUser, whole.RunAsUser); whole.RunAsNonRoot == nil && (id == nil || *id != 0) {
			fill(&own.RunAsNonRoot, true)
		}
		if own.Privileged != nil && *own.Privileged {
			continue
		}
		fill(&own.Capabilities, corev1.Capabilities{})
		if own.Capabilities.Drop == nil {
			own.Capabilities.Drop = []corev1.Capability{"ALL"}
		}
		if !slices.Contains(own.Capabilities.Add, "CAP_SYS_ADMIN") {
			fill(&own.AllowPrivilegeEscalation, false)
		}
	}
}
