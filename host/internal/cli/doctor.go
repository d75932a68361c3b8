package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/host/internal/setup"
	"github.com/cordon/cordon/internal/executor"
	"github.com/cordon/cordon/internal/linux/landlock"
	"github.com/cordon/cordon/sdk"
)

// diagnosis is the JSON of `cordon doctor`.
type diagnosis struct {
	OK         bool             `json:"ok"`
	Deployment string           `json:"deployment"`
	Profile    string           `json:"profile"`
	Network    sdk.NetworkMode  `json:"network"`
	Backends   []backendVerdict `json:"backends"`
	Proof      proof            `json:"proof"`
	Limits     []string         `json:"limits"`
	Agents     []setup.Status   `json:"agents"`
	// Resources is about policy.limits.
	Resources limitsVerdict `json:"resource_limits"`
	Secrets   exposure      `json:"secrets"`
}

type backendVerdict struct {
	Name     string `json:"name"`
	Usable   bool   `json:"usable"`
	Selected bool   `json:"selected"`
	Detail   string `json:"detail"`
	Fix      string `json:"fix"`
}

func (g *globals) doctorCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that the sandbox works on this machine, and which agents are confined",
		Long: `Report which runners (the programs that put a command in the sandbox) work on this
machine, and how to fix those that do not. Then run a command to prove that a write
outside the workspace is denied. The report also says which installed agents are
confined, which well-known secrets a command could read, and what is not enforced.`,
		Args: operands(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			d, err := g.diagnose(cmd.Context())
			switch {
			case err != nil && asJSON:
				_ = printJSON(host.Result{Err: err}.Facts())
			case err != nil:
				return err
			case asJSON:
				err = printJSON(d)
			default:
				d.print()
			}
			if err != nil || !d.OK {
				return exitStatus(statusFailed)
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}

func (g *globals) diagnose(ctx context.Context) (diagnosis, error) {
	site, err := newProofSite()
	if err != nil {
		return diagnosis{}, err
	}
	defer func() { _ = os.RemoveAll(site.dir) }()
	rt, err := g.open(ctx, host.Options{Seams: []sdk.Seam{sdk.SeamSandbox, sdk.SeamShell}})
	if err != nil {
		return diagnosis{}, err
	}
	defer g.close(rt)
	backends, err := rt.Backends(ctx)
	if err != nil {
		return diagnosis{}, err
	}

	c := rt.Composition()
	d := diagnosis{Deployment: deploymentName(c), Profile: c.Profile, Network: c.Network, Backends: []backendVerdict{}}
	for _, b := range backends {
		d.Backends = append(d.Backends, backendVerdict{b.Name, b.Usable, b.Selected, b.Detail, b.Fix})
	}
	d.Proof = site.prove(ctx, rt)
	d.Agents = []setup.Status{}
	// Without a home folder there are no agents' settings.
	if machine, err := setup.ThisMachine(); err == nil {
		d.Agents = g.inspectAgents(ctx, machine)
	}
	d.OK = d.Proof.Result != proofFailed && !slices.ContainsFunc(d.Agents, func(s setup.Status) bool { return s.State == setup.Broken })
	d.Resources = judgeLimits(ctx, c, d.Proof)
	d.Limits = limits(d, inspect(c))
	d.Secrets = findExposure(ctx, rt, d.Proof)
	return d, nil
}

// inspect looks at this machine, and at the workspace that a call from here would have.
func inspect(c host.Composition) (m machine) {
	if runtime.GOOS != "linux" {
		return m
	}
	m.landlock, _ = landlock.Detect()
	m.noWitness = executor.ProbeWitness()
	workspace, _ := filepath.Abs(c.Workspace)
	if real, err := filepath.EvalSymlinks(workspace); err == nil {
		workspace = real
	}
	m.readWSL(os.DirFS("/"), os.Getenv, workspace)
	return m
}

// limits returns what the sandbox lacks on this machine, and the ways around it that stay open although
// the proof passed.
func limits(d diagnosis, m machine) []string {
	found := append([]string{}, m.costs(d.Proof.Backend)...)
	if d.Proof.Result == proofPassed && d.Network == sdk.NetworkAllow {
		found = append(found, "The network is open. A service that runs commands for whoever connects (sshd with a "+
			"readable key, a Docker daemon on TCP or on an unusual socket) leads out of the sandbox. "+
			`Set policy.network to "none" or "proxy" to close it.`)
	}
	if runtime.GOOS != "linux" {
		return found
	}
	// A proof that was refused for its gaps has no evidence to go by.
	if d.Proof.Evidence == sdk.EvidenceStderr || d.Proof.Evidence == "" && m.noWitness != nil {
		return append(found, "The witness is not running: "+m.whyNoWitness()+". So denials are guessed from stderr, "+
			"and nothing guards a protected name that does not exist yet, such as .mcp.json or .git/commondir. "+
			"Some service sockets and FIFOs are open too. Results are partial and name these gaps, "+
			"and require_full_enforcement refuses every confined call.")
	}
	if d.Proof.Result != proofPassed {
		return found
	}
	if d.Proof.Backend == "landlock" {
		found = append(found, "Landlock cannot keep a path read-only inside a writable folder, nor close a Unix socket. "+
			"For git's hooks and config, policy.protect, and the sockets of Docker, systemd and tmux, only the witness "+
			"refuses, and a racing thread could defeat it. The namespace and bwrap runners protect those with mounts.")
	}
	return append(found, "Only the witness guards a protected name that does not exist yet, such as a missing .mcp.json, "+
		"and a racing thread could defeat it. Once the file exists, the namespace and bwrap runners protect it with a mount.")
}

func (d diagnosis) print() {
	fmt.Printf("Deployment: %s%s\n", sdk.Visible(d.Deployment), choose(d.Profile == "", "", ", profile "+sdk.Visible(d.Profile)))
	fmt.Printf("Network: %s\n", d.Network)
	if len(d.Backends) > 0 {
		fmt.Println("\nBackends:")
	}
	for _, b := range d.Backends {
		verdict := choose(b.Usable, "usable", "NOT USABLE") + choose(b.Selected, ", selected", "")
		fmt.Printf("  %s: %s\n", sdk.Visible(b.Name), verdict)
		printIndented("    ", b.Detail)
		if b.Fix != "" {
			printIndented("    ", "Fix: "+b.Fix)
		}
	}
	fmt.Printf("\nProof: %s\n", choose(d.Proof.Result != proofFailed, d.Proof.Result, "FAILED"))
	printIndented("  ", d.Proof.Detail)
	if d.Proof.Backend != "" {
		fmt.Printf("  runner %s, enforcement %s, evidence %s\n", sdk.Visible(d.Proof.Backend), d.Proof.Enforcement, d.Proof.Evidence)
	}
	if len(d.Proof.Gaps) > 0 {
		fmt.Printf("  gaps: %s\n", joinGaps(d.Proof.Gaps))
	}
	d.Resources.print()
	d.Secrets.print()
	if len(d.Agents) > 0 {
		fmt.Println("\nAgents:")
	}
	for _, status := range d.Agents {
		printAgent("  ", status)
	}
	if len(d.Limits) > 0 {
		fmt.Println("\nLimits (docs/security.md has them all):")
	}
	for _, limit := range d.Limits {
		printIndented("  - ", limit)
	}
}

func printIndented(indent, text string) {
	for line := range strings.Lines(text) {
		fmt.Println(indent + sdk.Visible(strings.TrimSuffix(line, "\n")))
	}
}
