//go:build unix

package deploy

import (
	"fmt"
	"testing"

	"github.com/cordon/cordon/sdk"
)

var testSchema = sdk.Schema{
	Attributes: []sdk.Attribute{
		{Name: "name", Type: sdk.TypeString, Required: true},
		{Name: "on", Type: sdk.TypeBool},
		{Name: "count", Type: sdk.TypeInt},
		{Name: "order", Type: sdk.TypeStringList, OneOf: []string{"a", "b"}},
		{Name: "wait", Type: sdk.TypeDuration},
		{Name: "file", Type: sdk.TypePath},
		{Name: "run", Type: sdk.TypeArgv},
		{Name: "absent", Type: sdk.TypeString},
	},
	Blocks: []sdk.Block{
		{Name: "preset", Labelled: true, Attributes: []sdk.Attribute{{Name: "mode", Type: sdk.TypeString}}},
		{Name: "rule", Attributes: []sdk.Attribute{{Name: "match", Type: sdk.TypeString}}},
	},
}

const goodConfig = `plugin "shell" "bash-local" {
  config {
    name = "x"
    on = true
    count = 3
    order = []
    wait = "1.5s"
    file = "~/f"
    run = ["./r", "./arg"]
    preset "p" { mode = "m" }
    rule { match = "1" }
    rule { match = "2" }
  }
}`

func TestConfigBecomesJSON(t *testing.T) {
	m := newMachine(t)
	got, problems := m.mustLoad(goodConfig, "").Plugins[0].Config(testSchema)
	want := fmt.Sprintf(`{"count":3,"file":"%s/f","name":"x","on":true,"order":[],"preset":[{"label":"p","mode":"m"}],`+
		`"rule":[{"match":"1"},{"match":"2"}],"run":["%s/r","./arg"],"wait":1500000000}`, m.home, m.dir)
	if string(got) != want {
		t.Errorf("got  %s, %v\nwant %s", got, problems, want)
	}
}

func TestConfigMistakesComeTogether(t *testing.T) {
	m := newMachine(t)
	d := m.mustLoad(`plugin "shell" "bash-local" {
  config {
    order = ["a",
      "c"]
    wait = "-1s"
    cuont = 1
    preset "p" {}
    preset "p" {}
  }
}`, "")
	_, problems := d.Plugins[0].Config(testSchema)
	wantProblem(t, d.Fail(problems), "5 problems", `"name" is required`, `:4:7: Unknown value "c"`, ":5:12:", `Did you mean "count"`, `:8:5: A second preset`)

	d = m.mustLoad("\n"+shellBlock, "")
	_, problems = d.Plugins[0].Config(testSchema)
	wantProblem(t, d.Fail(problems), "deploy.hcl:2:1:", `"name" is required`)
}

func TestLocate(t *testing.T) {
	p := newMachine(t).mustLoad(goodConfig, "").Plugins[0]
	for line, paths := range map[int][][]string{
		2:  {nil, {"absent"}, {"preset", "other"}},
		7:  {{"wait"}},
		10: {{"preset"}, {"preset", "p"}, {"preset", "p", "mode"}},
		12: {{"rule", "1", "match"}, {"rule", "1", "absent"}},
	} {
		for _, path := range paths {
			if got := p.Locate(&sdk.ConfigError{Path: path})[0].Subject.Start.Line; got != line {
				t.Errorf("%v is on line %d, want %d", path, got, line)
			}
		}
	}
}
