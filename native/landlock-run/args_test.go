package main

import (
	"slices"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	o, err := parse([]string{"--ro", "/", "--rw", "--", "--exact", "--", "sh", "--rw", "/"})
	want := []grant{{path: "/"}, {path: "--", write: true}}
	if err != nil || !slices.Equal(o.grants, want) || !o.exact || !slices.Equal(o.argv, []string{"sh", "--rw", "/"}) {
		t.Errorf("%+v, %v", o, err)
	}
}

// Whatever the arguments, an error is one line, and nothing after the command's start becomes a grant.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"", "--probe", "--ro\x00/\x00--\x00true", "--rw\x00--\x00--\x00x\x00--rw\x00/", "--ro-try", "a\nb"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, joined string) {
		args := strings.Split(joined, "\x00")
		o, err := parse(args)
		switch {
		case err != nil:
			if strings.Contains(err.Error(), "\n") || o.argv != nil || o.grants != nil {
				t.Errorf("%+v, %q", o, err)
			}
		case o.probe:
			if len(args) != 1 {
				t.Errorf("--probe was accepted among %q", args)
			}
		default:
			start := len(args) - len(o.argv)
			again, err := parse(append(slices.Clone(args[:start]), "true"))
			if len(o.argv) == 0 || args[start-1] != "--" || err != nil || !slices.Equal(again.grants, o.grants) {
				t.Errorf("%q gave %+v", args, o)
			}
		}
	})
}
