package deploy

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// Variables returns the sorted names of the variables that the deployment needs: those that it reads with env(),
// in any profile, and those that its policy passes on or takes a credential from.
func (d *Deployment) Variables() []string {
	names := slices.Concat(d.Policy.EnvAllow, d.Policy.Guarded, d.EnvCalls())
	slices.Sort(names)
	return slices.Compact(names)
}

// EnvCalls returns the sorted names of the variables that the file reads with env(), in any profile.
func (d *Deployment) EnvCalls() (names []string) {
	body, _ := d.source.parse()
	if syntax, ok := body.(*hclsyntax.Body); ok {
		_ = hclsyntax.VisitAll(syntax, func(node hclsyntax.Node) hcl.Diagnostics {
			if call, ok := node.(*hclsyntax.FunctionCallExpr); ok && call.Name == "env" && len(call.Args) > 0 {
				if name, problems := call.Args[0].Value(d.source.eval); !problems.HasErrors() && name.Type() == cty.String && !name.IsNull() {
					names = append(names, name.AsString())
				}
			}
			return nil
		})
	}
	slices.Sort(names)
	return slices.Compact(names)
}
