package deploy

import (
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/cordon/cordon/sdk/safepath"
)

// decoder reads values and gathers problems. A method that finds one notes it and
// returns false or leaves the value out, so that decoding goes on to the next.
type decoder struct {
	*source
	untrusted *safepath.Untrusted
	problems  Problems
	notices   []string
	// listed are the paths to look over once the workspace is known.
	listed []listedPath
}

func (d *decoder) fail(at hcl.Range, cause, fix string) {
	d.problems = append(d.problems, problem(at, cause, fix))
}

// content splits a body. HCL suggests a name only for a near miss, so the list of all of them is added.
func (d *decoder) content(body hcl.Body, schema *hcl.BodySchema) *hcl.BodyContent {
	content, diags := body.Content(schema)
	unknown := unknownNames(body, schema)
	for _, diag := range diags {
		if diag.Subject != nil && slices.Contains(unknown, *diag.Subject) {
			diag.Detail += " " + expected(schema)
		}
	}
	d.problems = append(d.problems, diags...)
	return content
}

// unknownNames returns where a body names an attribute or a block that the schema lacks.
func unknownNames(generic hcl.Body, schema *hcl.BodySchema) (places []hcl.Range) {
	body, ok := generic.(*hclsyntax.Body)
	if !ok {
		return nil
	}
	for name, attr := range body.Attributes {
		if !slices.ContainsFunc(schema.Attributes, func(a hcl.AttributeSchema) bool { return a.Name == name }) {
			places = append(places, attr.NameRange)
		}
	}
	for _, block := range body.Blocks {
		if !slices.ContainsFunc(schema.Blocks, func(b hcl.BlockHeaderSchema) bool { return b.Type == block.Type }) {
			places = append(places, block.TypeRange)
		}
	}
	return places
}

func expected(schema *hcl.BodySchema) string {
	var names []string
	for _, a := range schema.Attributes {
		names = append(names, a.Name)
	}
	for _, b := range schema.Blocks {
		names = append(names, b.Type)
	}
	if len(names) == 0 {
		return "Remove it: there is nothing to set here."
	}
	return "Remove it, or use " + choices(names) + "."
}

func attributes(names ...string) []hcl.AttributeSchema {
	schemas := make([]hcl.AttributeSchema, len(names))
	for i, name := range names {
		schemas[i].Name = name
	}
	return schemas
}

// single returns the first block of a kind that may not be repeated, or nil.
func (d *decoder) single(blocks hcl.Blocks, kind string) *hcl.Block {
	found := blocks.OfType(kind)
	if len(found) == 0 {
		return nil
	}
	for _, extra := range found[1:] {
		d.fail(extra.DefRange, fmt.Sprintf("A second %s block", kind), fmt.Sprintf("Merge it into the one on line %d.", found[0].DefRange.Start.Line))
	}
	return found[0]
}

// field is an expression, and the name of the attribute that it is or lies in.
type field struct {
	name string
	expr hcl.Expression
}

func fieldOf(attr *hcl.Attribute) field { return field{attr.Name, attr.Expr} }

func (d *decoder) invalid(f field, fix string) {
	d.fail(f.expr.Range(), fmt.Sprintf("Invalid value for %q", f.name), fix)
}

// value evaluates a field as a type, which example describes.
func (d *decoder) value(f field, want cty.Type, example string) (cty.Value, bool) {
	v, diags := f.expr.Value(d.eval)
	for _, diag := range diags {
		// A deployment file has no variables, so an error at a variable's name can only mean that the user wrote one.
		isVariable := func(t hcl.Traversal) bool { return diag.Subject != nil && *diag.Subject == t[0].SourceRange() }
		if slices.ContainsFunc(f.expr.Variables(), isVariable) {
			diag.Detail = `Put text in double quotes. For an environment variable write env("NAME", "default"); for a literal ${ write $${.`
		}
	}
	if d.problems = append(d.problems, diags...); diags.HasErrors() {
		return cty.NilVal, false
	}
	v, err := convert.Convert(v, want)
	if err != nil || v.IsNull() || !v.IsWhollyKnown() {
		d.invalid(f, "Write "+example+".")
		return cty.NilVal, false
	}
	return v, true
}

func (d *decoder) text(f field) (string, bool) {
	v, ok := d.value(f, cty.String, "a string in double quotes")
	if !ok {
		return "", false
	}
	if strings.ContainsRune(v.AsString(), 0) {
		d.invalid(f, "Remove the NUL character.")
		return "", false
	}
	return unescapeBytes(v.AsString()), true
}

func (d *decoder) boolean(f field) (value, ok bool) {
	v, ok := d.value(f, cty.Bool, "true or false")
	return ok && v.True(), ok
}

func (d *decoder) integer(f field) (int64, bool) {
	v, ok := d.value(f, cty.Number, "a whole number")
	if !ok {
		return 0, false
	}
	n, accuracy := v.AsBigFloat().Int64()
	if accuracy != big.Exact || !v.AsBigFloat().IsInt() {
		d.invalid(f, "Write a whole number that fits in 64 bits.")
		return 0, false
	}
	return n, true
}

func (d *decoder) duration(f field) (time.Duration, bool) {
	text, ok := d.text(f)
	if !ok {
		return 0, false
	}
	length, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	if err != nil || length <= 0 {
		d.invalid(f, fmt.Sprintf(`%q is not a length of time. Write a positive number with its unit, such as "500ms", "30s" or "2m".`, text))
		return 0, false
	}
	return length, true
}

// checked returns a reader of strings that pass through a check, which may also rewrite them.
func (d *decoder) checked(check func(string) (string, error)) func(field) (string, bool) {
	return func(f field) (string, bool) {
		text, ok := d.text(f)
		if !ok {
			return "", false
		}
		text, err := check(text)
		if err != nil {
			d.invalid(f, sentence(err))
		}
		return text, err == nil
	}
}

func oneOf[S ~string](d *decoder, f field, values ...S) (S, bool) {
	text, ok := d.text(f)
	if ok && !slices.Contains(values, S(text)) {
		d.fail(f.expr.Range(), fmt.Sprintf("Unknown value %q for %q", text, f.name), "Use "+choices(values)+".")
		return "", false
	}
	return S(text), ok
}

// list reads each element by itself, so that a problem points at the element's own line.
func list[T any](d *decoder, f field, read func(field) (T, bool)) []T {
	elements, diags := hcl.ExprList(f.expr)
	if diags.HasErrors() {
		if v, ok := d.value(f, cty.List(cty.String), `a list in square brackets, such as ["a", "b"]`); ok {
			for _, element := range v.AsValueSlice() {
				elements = append(elements, hcl.StaticExpr(element, f.expr.Range()))
			}
		}
	}
	out := make([]T, 0, len(elements))
	for _, element := range elements {
		if v, ok := read(field{f.name, element}); ok {
			out = append(out, v)
		}
	}
	return out
}
