package pods

import (
	"context"
	"errors"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cordon/cordon/sdk"
)

// keeper is a [places.Keeper] on one namespace.
type keeper struct {
	cfg      config
	api      *api
	programs *programs
	// template is nil in a keeper that only visits pods.
	template *corev1.Pod
	visits   visits
}

// newVisitor returns a keeper that reaches the pods which another has made.
func newVisitor(setup sdk.Setup) (*keeper, error) {
	k := &keeper{cfg: defaults()}
	if err := setup.Decode(&k.cfg); err != nil {
		return nil, err
	}
	if err := k.cfg.check(); err != nil {
		return nil, err
	}
	var accountErr, programsErr error
	k.api, accountErr = openAccount(k.cfg, setup)
	k.programs, programsErr = findPrograms(k.cfg.Programs, setup.Protect)
	if err := errors.Join(accountErr, programsErr); err != nil {
		return nil, err
	}
	k.cfg.Namespace = k.api.namespace
	return k, nil
}

// newMaker returns a keeper that also makes pods.
func newMaker(setup sdk.Setup) (*keeper, error) {
	k, err := newVisitor(setup)
	if err != nil {
		return nil, err
	}
	if k.cfg.PodTemplate != "" {
		setup.Protect(k.cfg.PodTemplate)
	}
	k.template, err = loadTemplate(k.cfg)
	return k, err
}

// checkKeys refuses a malformed key, so that no other text can get into object names and selectors.
func checkKeys(keys ...string) error {
	for _, key := range keys {
		if len(key) != 32 || strings.Trim(key, "0123456789abcdef") != "" {
			return sdk.Errorf(sdk.ErrInvalidArgs, "%q is not 32 lower-case hexadecimal digits, so it names no place", key)
		}
	}
	return nil
}

func labelled(label, value string) metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: label + "=" + value}
}

func podWithUID(pods []*corev1.Pod, uid string) *corev1.Pod {
	if i := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return pod.UID == types.UID(uid) }); i >= 0 {
		return pods[i]
	}
	return nil
}

// describe names the Job itself if it has no pod.
func describe(job *batchv1.Job, pod *corev1.Pod) sdk.PlaceInfo {
	info := sdk.PlaceInfo{
		Place: sdk.Place{Key: job.Labels[keyLabel]}, Name: "job " + job.Namespace + "/" + job.Name + ", which has no running pod",
		Session: job.Annotations[sessionNote], Created: job.CreationTimestamp.Time, Durable: job.Annotations[durableNote] == "true",
	}
	if pod != nil {
		info.Instance, info.Name = string(pod.UID), nameOf(pod)
	}
	return info
}

func nameOf(pod *corev1.Pod) string { return "pod " + pod.Namespace + "/" + pod.Name }

func (k *keeper) Owned(ctx context.Context, owner string) ([]sdk.PlaceInfo, error) {
	if err := checkKeys(owner); err != nil {
		return nil, err
	}
	jobs, _, err := k.api.jobs.list(ctx, labelled(ownerLabel, owner))
	if err != nil || len(jobs) == 0 {
		return nil, err
	}
	pods, _, err := k.api.pods.list(ctx, labelled(ownerLabel, owner))
	if err != nil {
		return nil, err
	}
	var owned []sdk.PlaceInfo
	for _, job := range jobs {
		if job.Name != jobName(job.Labels[keyLabel]) || job.DeletionTimestamp != nil {
			continue
		}
		pod := podOf(job, pods)
		if ending(pod) != nil {
			pod = nil
		}
		owned = append(owned, describe(job, pod))
	}
	return owned, nil
}

func (k *keeper) Remove(ctx context.Context, key string) error {
	if err := checkKeys(key); err != nil {
		return err
	}
	return k.api.jobs.delete(ctx, jobName(key), nil)
}

// podOf returns the pod that Cordon has claimed for a Job or, before that, one that it could claim. A label alone proves nothing.
func podOf(job *batchv1.Job, pods []*corev1.Pod) *corev1.Pod {
	claimed := job.Annotations[instanceNote]
	var found *corev1.Pod
	for _, pod := range pods {
		if metav1.IsControlledBy(pod, job) && (claimed == "" || claimed == string(pod.UID)) && ending(found) != nil {
			found = pod
		}
	}
	return found
}
