package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/sdk"
)

// exposure is the part of `cordon doctor` that says which well-known secrets a command started here could read.
type exposure struct {
	Readable []exposedSecret `json:"readable"`
	// WitnessOnly are hidden, and the kernel does not enforce that.
	WitnessOnly []exposedSecret `json:"witness_only"`
	Hidden      int             `json:"hidden"`
	// Unchecked, unless it is empty, says why there is no answer.
	Unchecked string `json:"unchecked,omitempty"`
}

type exposedSecret struct {
	Path string `json:"path"`
	Kind string `json:"kind"`
}

// findExposure corrects the policy's verdicts on secrets with what the proof showed of the runner and the witness.
func findExposure(ctx context.Context, rt *host.Runtime, p proof) exposure {
	e := exposure{Readable: []exposedSecret{}, WitnessOnly: []exposedSecret{}}
	if p.Result == proofSkipped {
		e.Unchecked = "commands do not run on this machine's file system"
		return e
	}
	session, err := rt.Session(ctx, host.SessionOptions{Ephemeral: true})
	var found []host.Secret
	if err == nil {
		found, err = session.Secrets(ctx)
	}
	if err != nil {
		e.Unchecked = err.Error()
	}
	for _, secret := range found {
		// The proof's own workspace is empty, so its gap is about the home folder.
		unmounted := secret.InWritable && p.Backend == "landlock" || slices.Contains(p.Gaps, sdk.GapHiddenPaths)
		switch exposed := (exposedSecret{secret.Path, secret.Kind}); {
		case secret.Readable, unmounted && p.Evidence != sdk.EvidenceWitness:
			e.Readable = append(e.Readable, exposed)
		case unmounted:
			e.WitnessOnly = append(e.WitnessOnly, exposed)
		default:
			e.Hidden++
		}
	}
	return e
}

func (e exposure) print() {
	if e.Unchecked != "" {
		fmt.Printf("\nSecrets: not checked: %s\n", sdk.Visible(e.Unchecked))
		return
	}
	list := func(heading string, secrets []exposedSecret) {
		if len(secrets) > 0 {
			fmt.Println("  " + heading)
		}
		for _, secret := range secrets {
			fmt.Printf("    %s (%s)\n", sdk.Visible(secret.Path), secret.Kind)
		}
	}
	total := e.Hidden + len(e.WitnessOnly) + len(e.Readable)
	if total == 0 {
		fmt.Println("\nSecrets: none of the well-known secrets is on this machine")
		return
	}
	fmt.Printf("\nSecrets: a command could read %d of the %d well-known secrets on this machine\n", len(e.Readable), total)
	list("Readable; docs/secrets.md says how policy.hide_secrets hides them:", e.Readable)
	list("Hidden by the witness alone, which a racing thread could defeat, because Landlock cannot hide them where they are:", e.WitnessOnly)
}
