package deploy

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/cordon/cordon/internal/layout"
	"github.com/cordon/cordon/sdk"
)

var pluginSchema = &hcl.BodySchema{
	Attributes: attributes("path", "args", "env", "sha256"),
	Blocks:     []hcl.BlockHeaderSchema{{Type: "config"}},
}

// plugins reads the plugin blocks of the file's top level, or of one profile.
func (d *decoder) plugins(blocks hcl.Blocks, dirs []string) map[sdk.Seam]*Plugin {
	plugins := map[sdk.Seam]*Plugin{}
	for _, block := range blocks.OfType("plugin") {
		p := d.plugin(block, dirs)
		if first := plugins[p.Seam]; first != nil {
			d.fail(block.DefRange, fmt.Sprintf("Two plugins for the seam %q", p.Seam),
				fmt.Sprintf("%q on line %d already provides it. Remove one, or move one into a profile.", first.Name, first.block.DefRange.Start.Line))
		} else if slices.Contains(sdk.Seams(), p.Seam) {
			plugins[p.Seam] = p
		} else {
			d.fail(block.LabelRanges[0], fmt.Sprintf("Unknown seam %q", p.Seam), "The first label is the seam: "+choices(sdk.Seams())+".")
		}
	}
	return plugins
}

func (d *decoder) plugin(block *hcl.Block, dirs []string) *Plugin {
	known := len(d.problems)
	content := d.content(block.Body, pluginSchema)
	p := &Plugin{
		Seam: sdk.Seam(block.Labels[0]), Name: unescapeBytes(block.Labels[1]), Dir: d.dir(),
		source: d.source, block: block, attributes: content.Attributes, config: d.single(content.Blocks, "config"),
	}
	switch attr := p.attributes["path"]; {
	case p.Name == "" || p.Name != sdk.Visible(p.Name):
		d.fail(block.LabelRanges[1], fmt.Sprintf("Invalid plugin name %q", p.Name), "Give the plugin a name made of visible characters.")
	case attr != nil:
		p.Path, _ = d.checked(d.absolute)(fieldOf(attr))
	case strings.ContainsAny(p.Name, `/\`):
		d.fail(block.LabelRanges[1], fmt.Sprintf("The plugin name %q is a path", p.Name), fmt.Sprintf("Use a plain name, and add path = %q to the block.", p.Name))
	default:
		p.Path = find(p.Name, dirs)
	}
	if attr := p.attributes["args"]; attr != nil {
		p.Args = list(d, fieldOf(attr), d.checked(func(arg string) (string, error) {
			if strings.HasPrefix(arg, "~/") {
				return expandHome(arg)
			}
			return arg, nil
		}))
	}
	if attr := p.attributes["env"]; attr != nil {
		p.Env = d.environment(fieldOf(attr))
	}
	if attr := p.attributes["sha256"]; attr != nil {
		p.SHA256, _ = d.checked(checksum)(fieldOf(attr))
	}
	// Even an unknown attribute keeps the plugin from starting, because it may be a misspelt sha256.
	p.unsound = len(d.problems) > known
	return p
}

func checksum(text string) (string, error) {
	if sum, err := hex.DecodeString(text); err != nil || len(sum) != 32 {
		return "", invalid("a checksum is 64 hexadecimal digits").
			WithFix("write the first word that `sha256sum` prints for the plugin")
	}
	return strings.ToLower(text), nil
}

func (d *decoder) environment(f field) []string {
	v, ok := d.value(f, cty.Map(cty.String), `names and strings in braces, such as { NAME = "value" }`)
	if !ok {
		return nil
	}
	values := v.AsValueMap()
	var env []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if _, err := variableName(name); err != nil {
			d.invalid(f, sentence(err))
		} else if value, ok := d.text(field{f.name, hcl.StaticExpr(values[name], f.expr.Range())}); ok {
			env = append(env, unescapeBytes(name)+"="+value)
		}
	}
	return env
}

// find returns the first of the folders' files with that name, or "".
func find(name string, dirs []string) string {
	for _, dir := range dirs {
		path := filepath.Join(dir, name)
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			return path
		}
	}
	return ""
}

// requireProgram notes a plugin that could not be started. Only those of the profile in use must be installed.
func (d *decoder) requireProgram(p *Plugin, dirs []string) {
	switch {
	case p.Path != "":
		err := checkExecutable(p.Path)
		if err == nil {
			return
		}
		d.problems = append(d.problems, p.Problem("path", fmt.Sprintf("The plugin %q cannot be run", p.Name), sentence(err))...)
	case !p.unsound:
		d.fail(p.block.DefRange, fmt.Sprintf("The plugin %q was not found", p.Name),
			fmt.Sprintf("There is no program of that name in %s. Install it there, or add path = \"...\" to the block. PATH is never searched.", strings.Join(dirs, " or ")))
	}
	p.unsound = true
}

func checkExecutable(path string) error {
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return invalid("%s does not exist", path).
			WithFix("build or install it, or correct the path, which starts from this file's folder")
	case err != nil:
		return invalid("it cannot be reached").WithCause(err).WithFix("correct the path or its permissions")
	case !info.Mode().IsRegular():
		return invalid("%s is not a file", path).WithFix("name the plugin's program itself")
	case info.Mode()&0o111 == 0:
		return invalid("%s is not executable", path).WithFix("run chmod +x on it")
	}
	return nil
}

// programs returns what a confined command must not replace or create for this plugin to stay what it is.
func (p *Plugin) programs(dirs []string) []string {
	var programs []string
	if p.attributes["path"] == nil && !p.unsound {
		// A file planted in an earlier folder would be found first.
		for _, dir := range dirs {
			if programs = append(programs, filepath.Join(dir, p.Name)); programs[len(programs)-1] == p.Path {
				break
			}
		}
	} else if p.Path != "" {
		programs = append(programs, p.Path)
	}
	// No mount can cover a symbolic link, so the standard plugins' names are protected by way of their folder.
	if dir := layout.HubDir(p.Path); dir != "" {
		programs = append(programs, dir)
	}
	// An argument or a setting that names a file is most likely a script. A plugin that
	// is running says so itself, but one of another profile or seam may not be.
	for _, arg := range slices.Concat(p.Args, p.configPaths()) {
		if path, err := p.source.absolute(arg); err == nil {
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				programs = append(programs, path)
			}
		}
	}
	return programs
}

// configPaths returns the strings in the config block that could be paths, without knowing its schema.
func (p *Plugin) configPaths() (paths []string) {
	if p.config == nil {
		return nil
	}
	body, ok := p.config.Body.(*hclsyntax.Body)
	if !ok {
		return nil
	}
	_ = hclsyntax.VisitAll(body, func(node hclsyntax.Node) hcl.Diagnostics {
		if attribute, ok := node.(*hclsyntax.Attribute); ok {
			// A value that cannot be evaluated is reported when the plugin is configured.
			value, _ := attribute.Expr.Value(p.source.eval)
			for _, element := range cty.DeepValues(value) {
				if element.IsKnown() && !element.IsNull() && element.Type() == cty.String && strings.Contains(element.AsString(), "/") {
					paths = append(paths, unescapeBytes(element.AsString()))
				}
			}
		}
		return nil
	})
	return paths
}
