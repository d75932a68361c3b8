package document

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/tailscale/hujson"
)

// container is an object or a list, seen alike.
type container struct {
	// before is the space and comments ahead of each item, and tail those ahead of the closing bracket.
	before []*hujson.Extra
	values []*hujson.Value
	tail   *hujson.Extra
}

func open(v *hujson.Value) (c container, isContainer bool) {
	switch v := v.Value.(type) {
	case *hujson.Object:
		for i := range v.Members {
			c.before, c.values = append(c.before, &v.Members[i].Name.BeforeExtra), append(c.values, &v.Members[i].Value)
		}
		c.tail = &v.AfterExtra
	case *hujson.Array:
		for i := range v.Elements {
			c.before, c.values = append(c.before, &v.Elements[i].BeforeExtra), append(c.values, &v.Elements[i])
		}
		c.tail = &v.AfterExtra
	}
	return c, c.tail != nil
}

// trailingComma follows hujson, which writes one after a last value whose AfterExtra is not nil.
func (c container) trailingComma() bool {
	return len(c.values) > 0 && c.values[len(c.values)-1].AfterExtra != nil
}

// add puts an item last in a container. A comment that ends the line of the item before stays on that line.
func (d *jsonDocument) add(at place, name hujson.Literal, value json.RawMessage) error {
	c, _ := open(at.Value)
	comments := bytes.TrimRight(*c.tail, space)
	closing := slices.Clone((*c.tail)[len(comments):])
	indent, spread := at.indent+d.step, bytes.Contains(*c.tail, []byte("\n"))
	if n := len(c.before); n == 0 {
		spread = spread || d.step != ""
	} else if last, ownLine := indentation(*c.before[n-1]); ownLine {
		indent, spread = last, true
	}
	gap := ""
	if spread {
		gap = d.newline + indent
	} else if len(c.before) > 0 && d.step != "" {
		gap = " "
	}
	if spread && len(c.before) == 0 && !bytes.Contains(closing, []byte("\n")) {
		closing = hujson.Extra(d.newline + at.indent)
	}

	laid, err := d.lay(value, indent, spread)
	if err != nil {
		return err
	}
	item, before := hujson.Value{Value: laid}, slices.Concat(comments, []byte(gap))
	if c.trailingComma() {
		item.AfterExtra = hujson.Extra{}
	}
	*c.tail = closing
	switch parent := at.Value.Value.(type) {
	case *hujson.Object:
		if d.step != "" {
			item.BeforeExtra = hujson.Extra(" ")
		}
		parent.Members = append(parent.Members, hujson.ObjectMember{Name: hujson.Value{BeforeExtra: before, Value: name}, Value: item})
	case *hujson.Array:
		item.BeforeExtra = before
		parent.Elements = append(parent.Elements, item)
	}
	return nil
}

// remove takes an item out of a container, and leaves the comments around it.
func remove(parent *hujson.Value, i int) {
	c, _ := open(parent)
	last, next := i == len(c.values)-1, c.tail
	if !last {
		next = c.before[i+1]
	}
	kept := slices.Concat(*c.before[i], c.values[i].AfterExtra)
	comments := bytes.TrimRight(kept, space)
	switch startsLine := bytes.HasPrefix(bytes.TrimLeft(*next, " \t\r"), []byte("\n")); {
	case len(c.values) == 1 && kept.IsStandard() && next.IsStandard():
		*next = nil
	case startsLine || last && len(comments) == 0:
		*next = slices.Concat(comments, *next)
	default:
		// A line comment needs its line end.
		*next = slices.Concat(kept, bytes.TrimLeft(*next, " \t"))
	}
	if last && i > 0 && !c.trailingComma() {
		*next, c.values[i-1].AfterExtra = slices.Concat(c.values[i-1].AfterExtra, *next), nil
	} else if last && i > 0 && c.values[i-1].AfterExtra == nil {
		c.values[i-1].AfterExtra = hujson.Extra{}
	}
	switch parent := parent.Value.(type) {
	case *hujson.Object:
		parent.Members = slices.Delete(parent.Members, i, i+1)
	case *hujson.Array:
		parent.Elements = slices.Delete(parent.Elements, i, i+1)
	}
}
