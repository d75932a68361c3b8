package pods

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/cordon/cordon/internal/regular"
	"github.com/cordon/cordon/sdk"
)

// loadTemplate returns the deployer's own choices for the pod: the template, with what the config block adds to it.
func loadTemplate(cfg config) (*corev1.Pod, error) {
	pod := &corev1.Pod{}
	if cfg.PodTemplate != "" {
		data, err := regular.Read(cfg.PodTemplate, 1<<20)
		if err != nil {
			return nil, configError("pod_template", "cannot read it: %v; name a file that holds a Pod", err)
		}
		if pod, err = decodePod(data); err != nil {
			return nil, configError("pod_template", "%s is not one Pod: %s; `kubectl explain pod.spec` lists the fields",
				sdk.Visible(cfg.PodTemplate), sdk.Visible(err.Error()))
		}
	}
	if len(pod.Spec.Containers) == 0 {
		pod.Spec.Containers = []corev1.Container{{}}
	}
	if err := checkTemplate(cfg, pod); err != nil {
		return nil, err
	}
	main := &pod.Spec.Containers[0]
	main.Image = cmp.Or(main.Image, cfg.Image)
	return pod, nil
}

// decodePod refuses what the API server would drop in silence, such as a field that is misspelled.
func decodePod(data []byte) (*corev1.Pod, error) {
	var found [][]byte
	for documents := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(data))); ; {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			document, err = yaml.YAMLToJSONStrict(document)
		}
		if err != nil {
			return nil, err
		}
		if string(document) != "null" {
			found = append(found, document)
		}
	}
	if len(found) != 1 {
		return nil, fmt.Errorf("it holds %d documents", len(found))
	}
	pod := &corev1.Pod{}
	unknown, err := kjson.UnmarshalStrict(found[0], pod)
	if pod.Kind != "" && pod.Kind != "Pod" {
		return nil, fmt.Errorf("its kind is %s", pod.Kind)
	}
	return pod, cmp.Or(err, cmp.Or(unknown...))
}

// checkTemplate refuses the choices that Cordon could honour only by breaking a promise of its own.
func checkTemplate(cfg config, pod *corev1.Pod) error {
	var mistakes []error
	refuse := func(wrong bool, attribute, format string, args ...any) {
		if wrong {
			mistakes = append(mistakes, configError(attribute, format, args...))
		}
	}
	spec, main := &pod.Spec, &pod.Spec.Containers[0]
	refuse(cfg.Image == "" && main.Image == "", "image", "the pod has no image; set image, or name one in pod_template")
	refuse(cfg.Image != "" && main.Image != "", "image", "pod_template names an image too; remove one of them")
	refuse(cfg.User != nil && userOf(spec) != nil, "user", "pod_template sets runAsUser too; remove one of them")
	refuse(len(spec.Containers) > 1, "pod_template",
		"a second container would keep an idle pod alive; move it to initContainers, with restartPolicy: Always")
	refuse(len(main.Command)+len(main.Args) > 0, "pod_template",
		"Cordon runs the container's first process, which ends an idle pod; remove command and args, and prepare the pod in initContainers")
	refuse(spec.RestartPolicy == corev1.RestartPolicyAlways, "pod_template", "with restartPolicy: Always an idle pod could never end; remove it")
	refuse(pod.Namespace != "" && pod.Namespace != cfg.Namespace, "pod_template",
		"it names the namespace %q; remove that, or set namespace to the same", pod.Namespace)
	refuse(volumeNamed(spec, scratchVolume) != nil, "pod_template", "the volume name %s is Cordon's own; choose another", scratchVolume)
	refuse(volumeNamed(spec, workspaceVolume) != nil && cfg.WorkspaceSize+cfg.WorkspaceClaim != "", "pod_template",
		"it defines the volume %s; remove that, or workspace_size and workspace_claim", workspaceVolume)
	refuse(slices.ContainsFunc(main.VolumeMounts, func(m corev1.VolumeMount) bool { return within(ownFolder, m.MountPath) }), "pod_template",
		"the folder %s is Cordon's own; mount the volume elsewhere", ownFolder)
	for _, names := range []map[string]string{pod.Labels, pod.Annotations} {
		for name := range names {
			refuse(strings.HasPrefix(name, prefix), "pod_template", "names that start with %s are Cordon's own; remove %q", prefix, name)
		}
	}
	return errors.Join(mistakes...)
}

// userOf returns the user that a pod's main container is told to run as, or nil.
func userOf(spec *corev1.PodSpec) *int64 {
	if own := spec.Containers[0].SecurityContext; own != nil && own.RunAsUser != nil {
		return own.RunAsUser
	}
	if spec.SecurityContext != nil {
		return spec.SecurityContext.RunAsUser
	}
	return nil
}

func volumeNamed(spec *corev1.PodSpec, name string) *corev1.Volume {
	if i := slices.IndexFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Name == name }); i >= 0 {
		return &spec.Volumes[i]
	}
	return nil
}
