package pods

import (
	"context"

	batchv1 "k8s.io/api/batch/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cordon/cordon/sdk"
)

// closedWays are the directions that each network setting closes. The proxy runs in the pod, and needs the way out.
var closedWays = map[sdk.NetworkMode][]networkingv1.PolicyType{
	sdk.NetworkNone:  {networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress},
	sdk.NetworkProxy: {networkingv1.PolicyTypeIngress},
}

// policyName has the Job's UID in it, since the policy of an earlier Job of the same name may still wait to be deleted.
func policyName(job *batchv1.Job, mode sdk.NetworkMode) string {
	return job.Name + "-" + string(mode) + "-" + string(job.UID)
}

// fence gives a Job the NetworkPolicy for a network setting. It then removes the policies of the other
// settings, unless the Job is too new to have any.
func (k *keeper) fence(ctx context.Context, job *batchv1.Job, mode sdk.NetworkMode, fresh bool) error {
	if ways := closedWays[mode]; ways != nil {
		_, err := k.api.policies.create(ctx, &networkingv1.NetworkPolicy{
			ObjectMeta: metav1.ObjectMeta{
				Name:            policyName(job, mode),
				Labels:          map[string]string{keyLabel: job.Labels[keyLabel], ownerLabel: job.Labels[ownerLabel]},
				OwnerReferences: []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: job.Name, UID: job.UID}},
			},
			Spec: networkingv1.NetworkPolicySpec{
				PodSelector: metav1.LabelSelector{MatchLabels: map[string]string{keyLabel: job.Labels[keyLabel]}},
				PolicyTypes: ways,
			},
		})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	for other := range closedWays {
		if fresh || other == mode {
			continue
		}
		// An account that is used only with an open network needs no rights over policies.
		if err := k.api.policies.delete(ctx, policyName(job, other), nil); err != nil && (mode != sdk.NetworkAllow || !apierrors.IsForbidden(err)) {
			return err
		}
	}
	return nil
}
