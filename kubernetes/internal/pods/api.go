package pods

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/cordon/cordon/internal/version"
	"github.com/cordon/cordon/sdk"
)

const (
	// requestLimit bounds every request but a watch and an exec.
	requestLimit = 30 * time.Second
	// rewatchPause keeps a server that ends every watch at once from being asked in a tight loop.
	rewatchPause = time.Second
)

// api is one namespace of a cluster. It does without client-go's typed clients, each of which links every API group.
type api struct {
	account           *rest.Config
	server, namespace string
	parameters        runtime.ParameterCodec

	pods     kind[*corev1.Pod]
	events   kind[*corev1.Event]
	jobs     kind[*batchv1.Job]
	policies kind[*networkingv1.NetworkPolicy]
}

func newAPI(account *rest.Config, namespace string) (*api, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), batchv1.AddToScheme(scheme), networkingv1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	account.UserAgent, account.WarningHandler = "cordon/"+version.String(), rest.NoWarnings{}
	account.ContentType, account.AcceptContentTypes = runtime.ContentTypeProtobuf, runtime.ContentTypeProtobuf+","+runtime.ContentTypeJSON
	account.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	// The default, five a second, would make a hundred sessions that start together wait for minutes.
	account.QPS, account.Burst = 100, 200
	server, _, err := rest.DefaultServerUrlFor(account)
	if err != nil {
		return nil, err
	}
	transport, err := rest.HTTPClientFor(account)
	if err != nil {
		return nil, err
	}
	a := &api{account: account, namespace: namespace, parameters: runtime.NewParameterCodec(scheme)}
	a.server = (&url.URL{Scheme: server.Scheme, Host: server.Host, Path: strings.TrimRight(server.Path, "/")}).String()
	return a, errors.Join(
		a.pods.open(a, transport, corev1.SchemeGroupVersion, "pods"),
		a.events.open(a, transport, corev1.SchemeGroupVersion, "events"),
		a.jobs.open(a, transport, batchv1.SchemeGroupVersion, "jobs"),
		a.policies.open(a, transport, networkingv1.SchemeGroupVersion, "networkpolicies"),
	)
}

func (a *api) world() string { return "kubernetes:" + a.server + "/" + a.namespace }

type object interface {
	runtime.Object
	metav1.Object
}

// kind is one resource of the namespace. Its errors are [*sdk.Error] values, in which apierrors still finds the server's reason.
type kind[T object] struct {
	api      *api
	client   *rest.RESTClient
	resource schema.GroupResource
}

func (k *kind[T]) open(a *api, transport *http.Client, group schema.GroupVersion, resource string) (err error) {
	account := *a.account
	account.GroupVersion, account.APIPath = &group, "/apis"
	if group.Group == "" {
		account.APIPath = "/api"
	}
	k.api, k.resource = a, group.WithResource(resource).GroupResource()
	k.client, err = rest.RESTClientForConfigAndClient(&account, transport)
	return err
}

func (k kind[T]) at(request *rest.Request) *rest.Request {
	return request.Namespace(k.api.namespace).Resource(k.resource.Resource)
}

func (k kind[T]) do(ctx context.Context, verb string, request *rest.Request) (runtime.Object, error) {
	result := k.at(request).Timeout(requestLimit).Do(ctx)
	if err := result.Error(); err != nil {
		return nil, k.api.refusal(verb, k.resource.String(), err)
	}
	answer, err := result.Get()
	if err != nil {
		return nil, k.api.refusal(verb, k.resource.String(), err)
	}
	return answer, nil
}

func (k kind[T]) typed(answer runtime.Object, err error) (T, error) {
	item, ok := answer.(T)
	if err == nil && !ok {
		err = sdk.NewError(sdk.ErrPlaceUnavailable, "%s answered a request for %s with a %T", k.api.server, k.resource, answer).
			WithFix("check that the kubeconfig names a Kubernetes API server")
	}
	return item, err
}

func (k kind[T]) get(ctx context.Context, name string) (T, error) {
	return k.typed(k.do(ctx, "get", k.client.Get().Name(name)))
}

func (k kind[T]) create(ctx context.Context, item T) (T, error) {
	return k.typed(k.do(ctx, "create", k.client.Post().Body(item)))
}

func (k kind[T]) patch(ctx context.Context, name string, merge []byte) (T, error) {
	return k.typed(k.do(ctx, "patch", k.client.Patch(types.MergePatchType).Name(name).Body(merge)))
}

// delete also deletes what the object owns. It is not an error if the object is gone, or fails the preconditions.
func (k kind[T]) delete(ctx context.Context, name string, only *metav1.Preconditions) error {
	options := &metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground), Preconditions: only}
	_, err := k.do(ctx, "delete", k.client.Delete().Name(name).Body(options))
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}

func (k kind[T]) list(ctx context.Context, which metav1.ListOptions) (items []T, resourceVersion string, _ error) {
	answer, err := k.do(ctx, "list", k.client.Get().VersionedParams(&which, k.api.parameters))
	if err != nil {
		return nil, "", err
	}
	list, ok := answer.(metav1.ListInterface)
	if !ok {
		_, err := k.typed(nil, nil)
		return nil, "", err
	}
	err = meta.EachListItem(answer, func(element runtime.Object) error {
		item, err := k.typed(element, nil)
		items = append(items, item)
		return err
	})
	return items, list.GetResourceVersion(), err
}

// follow shows the matching objects to done, now and after each change, until it returns true.
// An object that is deleted meanwhile stays among them in its last state, with a deletion time.
func (k kind[T]) follow(ctx context.Context, which metav1.ListOptions, done func([]T) bool) error {
	known := map[types.UID]T{}
	for {
		items, resourceVersion, err := k.list(ctx, which)
		if err != nil {
			return err
		}
		for _, missed := range known {
			missed.SetDeletionTimestamp(new(metav1.Now()))
		}
		for _, item := range items {
			known[item.GetUID()] = item
		}
		if done(slices.Collect(maps.Values(known))) {
			return nil
		}
		changes := which
		changes.Watch, changes.ResourceVersion = true, resourceVersion
		watcher, err := k.at(k.client.Get()).VersionedParams(&changes, k.api.parameters).Watch(ctx)
		if err != nil {
			return k.api.refusal("watch", k.resource.String(), err)
		}
		for change := range watcher.ResultChan() {
			item, ok := change.Object.(T)
			if !ok {
				break
			}
			if change.Type == watch.Deleted {
				item.SetDeletionTimestamp(new(metav1.Now()))
			}
			known[item.GetUID()] = item
			if done(slices.Collect(maps.Values(known))) {
				watcher.Stop()
				return nil
			}
		}
		watcher.Stop()
		if !pause(ctx, rewatchPause) {
			return ctx.Err()
		}
	}
}

// pause reports whether the time passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// refusal explains a request that failed.
func (a *api) refusal(verb, resource string, err error) *sdk.Error {
	var status apierrors.APIStatus
	var explained *sdk.Error
	switch {
	case apierrors.IsUnauthorized(err), strings.Contains(err.Error(), "getting credentials"):
		explained = sdk.NewError(sdk.ErrForbidden, "Cordon cannot log in to the cluster at %s", a.server).
			WithFix("renew the kubeconfig's credential")
	case !errors.As(err, &status):
		explained = sdk.NewError(sdk.ErrConnectionLost, "the cluster at %s cannot be reached", a.server).
			WithFix("check the network and the kubeconfig, and try again")
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), " cannot "+verb+" resource "):
		explained = sdk.NewError(sdk.ErrForbidden, "Cordon's account may not %s %s in the namespace %s", verb, resource, a.namespace).
			WithFix("bind it to the Role in examples/kubernetes/role.yaml")
	case apierrors.IsNotFound(err) && status.Status().Details != nil && status.Status().Details.Kind == "namespaces":
		explained = sdk.NewError(sdk.ErrPlaceUnavailable, "the cluster has no namespace %s", a.namespace).
			WithFix("create it, or set namespace to one that exists")
	case apierrors.IsForbidden(err):
		explained = sdk.NewError(sdk.ErrForbidden, "the cluster's rules do not let Cordon %s %s", verb, resource).WithFix("%s", ruleFix(err.Error()))
	case apierrors.IsInvalid(err):
		explained = sdk.NewError(sdk.ErrPlaceUnavailable, "the cluster finds the session's pod invalid").
			WithFix("correct pod_template, or policy.limits")
	default:
		explained = sdk.NewError(sdk.ErrPlaceUnavailable, "the cluster failed to %s %s", verb, resource).WithFix("try again")
	}
	return explained.WithCause(err)
}

// ruleFix says what to do about a refusal by the cluster's admission rules.
func ruleFix(refusal string) string {
	switch {
	case strings.Contains(refusal, "PodSecurity"):
		return "remove what the namespace's Pod Security level forbids from pod_template or the plugin's config"
	case strings.Contains(refusal, "exceeded quota"):
		return "remove sessions that are done (`cordon session rm`), lower policy.limits, or raise the namespace's quota"
	case strings.Contains(refusal, "failed quota"):
		return "set the resources that the quota counts, in policy.limits or pod_template"
	}
	return "make pod_template meet that rule, or ask the cluster's administrator"
}
