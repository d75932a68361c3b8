package pods

import (
	"errors"
	"fmt"
	"math"
	"net"
	"path"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/cordon/cordon/sdk"
)

type config struct {
	Kubeconfig   string        `json:"kubeconfig"`
	Context      string        `json:"context"`
	Namespace    string        `json:"namespace"`
	StartTimeout time.Duration `json:"start_timeout"`
	Programs     string        `json:"programs"`

	Image          string        `json:"image"`
	PodTemplate    string        `json:"pod_template"`
	Bash           string        `json:"bash"`
	User           *int64        `json:"user"`
	Idle           time.Duration `json:"idle"`
	WaitForRoom    bool          `json:"wait_for_room"`
	WorkspaceSize  string        `json:"workspace_size"`
	WorkspaceClaim string        `json:"workspace_claim"`
	ShareWorkspace bool          `json:"share_workspace"`
	PodIsBoundary  bool          `json:"pod_is_boundary"`
	Outside        string        `json:"outside"`
}

func defaults() config {
	return config{StartTimeout: 5 * time.Minute, Bash: "/bin/bash", Idle: time.Hour}
}

// fsSchema holds the settings that are needed to reach a pod.
func fsSchema() sdk.Schema {
	return sdk.Schema{Attributes: []sdk.Attribute{
		{Name: "namespace", Type: sdk.TypeString, Doc: "The pods' namespace, if not the context's own."},
		{Name: "kubeconfig", Type: sdk.TypePath, Doc: "The kubeconfig, if not $KUBECONFIG, ~/.kube/config or the in-cluster account."},
		{Name: "context", Type: sdk.TypeString, Doc: "The kubeconfig's context, if not the current one."},
		{Name: "start_timeout", Type: sdk.TypeDuration, Doc: "How long a pod may take to start, and to be entered."},
		{Name: "programs", Type: sdk.TypePath, Doc: "The folder of the programs that run in the pod, if not the one beside this plugin."},
	}}
}

// shellSchema adds the settings that are needed to make a pod.
func shellSchema() sdk.Schema {
	return sdk.Schema{Attributes: append([]sdk.Attribute{
		{Name: "image", Type: sdk.TypeString, Doc: "The pod's image, which must have bash."},
		{Name: "pod_template", Type: sdk.TypePath, Doc: "A Pod in YAML or JSON, to which Cordon adds what is missing."},
		{Name: "bash", Type: sdk.TypeString, Doc: "The path of bash in the image."},
		{Name: "user", Type: sdk.TypeInt, Doc: "The ID of the user that runs the commands."},
		{Name: "idle", Type: sdk.TypeDuration, Doc: "How long a pod is kept after its last call."},
		{Name: "wait_for_room", Type: sdk.TypeBool, Doc: "Wait for a node that has room, as an autoscaler needs."},
		{Name: "workspace_size", Type: sdk.TypeString, Doc: "The most that a workspace may hold, such as 10Gi."},
		{Name: "workspace_claim", Type: sdk.TypeString, Doc: "A PersistentVolumeClaim on which each session gets a folder as its workspace."},
		{Name: "share_workspace", Type: sdk.TypeBool, Doc: "Accept a template that gives every session the same workspace."},
		{Name: "pod_is_boundary", Type: sdk.TypeBool, Doc: "Run commands unconfined in the pod where the node's kernel cannot confine."},
		{Name: "outside", Type: sdk.TypeString, Doc: "A HOST:PORT that a pod can reach unless its network is closed."},
	}, fsSchema().Attributes...)}
}

func configError(attribute, format string, args ...any) error {
	return &sdk.ConfigError{Path: []string{attribute}, Message: fmt.Sprintf(format, args...)}
}

// check finds the mistakes that show without reading a file.
func (c config) check() error {
	var mistakes []error
	refuse := func(wrong bool, attribute, format string, args ...any) {
		if wrong {
			mistakes = append(mistakes, configError(attribute, format, args...))
		}
	}
	refuse(c.Namespace != "" && len(validation.IsDNS1123Label(c.Namespace)) > 0, "namespace",
		"%q cannot be a namespace's name; `kubectl get namespaces` lists them", c.Namespace)
	refuse(c.StartTimeout < time.Second, "start_timeout", `%v is too short for a pod to start; use a time such as "5m"`, c.StartTimeout)
	refuse(c.Idle < minIdle, "idle", "a pod could end in the middle of a call after %v; use at least %v", c.Idle, minIdle)
	refuse(strings.ContainsAny(c.Image, " \t\r\n"), "image", `%q cannot be an image's name; use one such as "debian:12"`, c.Image)
	refuse(!path.IsAbs(c.Bash), "bash", `%q is not an absolute path; use one such as "/usr/local/bin/bash"`, c.Bash)
	refuse(c.User != nil && (*c.User < 0 || *c.User > math.MaxInt32), "user", "that is not a valid user ID; use a number from 0 to %d", math.MaxInt32)
	refuse(c.WorkspaceClaim != "" && len(validation.IsDNS1123Subdomain(c.WorkspaceClaim)) > 0, "workspace_claim",
		"%q cannot be a claim's name; `kubectl get pvc` lists them", c.WorkspaceClaim)
	refuse(c.WorkspaceSize != "" && c.size() == nil, "workspace_size", `%q is not a valid size for a workspace; use one such as "10Gi"`, c.WorkspaceSize)
	refuse(c.WorkspaceSize != "" && c.WorkspaceClaim != "", "workspace_size", "a claim has a size of its own; remove this, or workspace_claim")
	refuse(c.Outside != "" && !isAddress(c.Outside), "outside", "%q is not a TCP address; use HOST:PORT", c.Outside)
	return errors.Join(mistakes...)
}

// minIdle is well above the second between two changes of the activity file.
const minIdle = 5 * time.Second

// size returns nil unless workspace_size is a size. It may be spelled as Kubernetes does, or as policy.limits does.
func (c config) size() *resource.Quantity {
	size, err := resource.ParseQuantity(strings.TrimSuffix(c.WorkspaceSize, "B"))
	if err != nil || size.CmpInt64(1<<20) < 0 {
		return nil
	}
	return &size
}

func isAddress(address string) bool {
	host, port, splitErr := net.SplitHostPort(address)
	number, err := strconv.ParseUint(port, 10, 16)
	return splitErr == nil && err == nil && host != "" && number > 0
}

func seconds(d time.Duration) int64 { return int64(math.Ceil(d.Seconds())) }
