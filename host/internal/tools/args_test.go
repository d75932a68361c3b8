package tools

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/cordon/cordon/sdk"
)

func parse(tool, raw string) (Args, error) {
	d, err := Find(tool, true)
	if err != nil {
		return Args{}, err
	}
	return d.Parse(json.RawMessage(raw))
}

func TestAccepted(t *testing.T) {
	for _, c := range []struct{ tool, sent, want string }{
		{Bash, `{"command":"ls","workdir":"","timeout_ms":"","run_in_background":null,"sandbox_permissions":"","justification":null}`, `{"command":"ls"}`},
		{Bash, `{"timeout_ms": 5e3, "command": "a", "command": "b"}`, `{"command":"b","timeout_ms":5000}`},
		{Write, `{"file_path":"a","content":""}`, `{"file_path":"a","content":""}`},
		{Edit, `{"file_path":"a","old_string":"x","new_string":"","replace_all":""}`, `{"file_path":"a","old_string":"x","new_string":""}`},
		{Read, `{"file_path":"a","sandbox_permissions":null}`, `{"file_path":"a"}`},
		{JobList, ``, `{}`},
		{JobList, `null`, `{}`},
	} {
		if args, err := parse(c.tool, c.sent); err != nil || string(args.JSON) != c.want {
			t.Errorf("%s: %s, %v", c.sent, args.JSON, err)
		}
	}
}

func TestRefused(t *testing.T) {
	for _, c := range []struct{ tool, sent, says string }{
		{"sudo", `{}`, "use bash, job_output"},
		{Bash, `[]`, "one JSON object"},
		{Bash, `{"command":`, "one JSON object"},
		{Bash, `{}`, "command is missing"},
		{Bash, `{"Command":"ls"}`, "command is missing"},
		{Bash, `{"command":" "}`, "blank"},
		{Bash, `{"command":["ls"]}`, "must be a string"},
		{Bash, `{"command":"a\u0000b"}`, "NUL"},
		{Bash, "{\"command\":\"\xff\"}", "not UTF-8"},
		{Bash, `{"command":"` + strings.Repeat("x", maxCommand+1) + `"}`, "too long"},
		{Bash, `{"command":"ls","timeout":5}`, `no parameter "timeout"; it takes command`},
		{Bash, `{"command":"ls","timeout_ms":-1}`, "whole number"},
		{Bash, `{"command":"ls","timeout_ms":1.5}`, "whole number"},
		{Bash, `{"command":"ls","timeout_ms":"soon"}`, "whole number"},
		{Bash, `{"command":"ls","run_in_background":"no"}`, "true or false"},
		{Read, `{"file_path":"a","offset":0}`, "from 1"},
		{Read, `{"file_path":"a\u0000"}`, "NUL"},
		{Write, `{"file_path":"a","content":null}`, "content is missing"},
		{Edit, `{"file_path":"a","old_string":"","new_string":"x"}`, "old_string is missing or empty"},
		{Edit, `{"file_path":"a","old_string":"x","new_string":"x"}`, "the same"},
	} {
		if _, err := parse(c.tool, c.sent); !errors.Is(err, sdk.ErrInvalidArgs) || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%.60s: %v", c.sent, err)
		}
	}
}

func TestPastTheSizeLimits(t *testing.T) {
	if err := (Args{Content: strings.Repeat("x", sdk.MaxFileSize+1)}).check(); !errors.Is(err, sdk.ErrFSTooLarge) {
		t.Errorf("content: %v", err)
	}
	if _, err := definitions[0].Parse(make([]byte, MaxArguments+1)); !strings.Contains(fmt.Sprint(err), "the limit is 129 MiB") {
		t.Errorf("arguments: %v", err)
	}
}

func TestDefaultsAndCaps(t *testing.T) {
	huge, err := parse(Bash, `{"command":"ls","timeout_ms":1e300}`)
	if err != nil || huge.Timeout() != 600*time.Second || (Args{}).Timeout() != 120*time.Second {
		t.Errorf("timeout %s, %v", huge.Timeout(), err)
	}
	if offset, limit := (Args{Limit: 5000}).Window(); offset != 1 || limit != 2000 {
		t.Errorf("window %d, %d", offset, limit)
	}
}

// What a hook is shown must mean the same as what runs.
func FuzzParse(f *testing.F) {
	f.Add(uint8(0), `{"command":"ls","timeout_ms":1e3,"sandbox_permissions":"workspace-write","justification":"x"}`)
	f.Add(uint8(1), `{"job_id":"job-1","wait":true}`)
	f.Add(uint8(4), `{"file_path":"a","offset":2,"limit":null}`)
	f.Add(uint8(6), `{"file_path":"a","old_string":"\ud800","new_string":""}`)
	f.Fuzz(func(t *testing.T, tool uint8, sent string) {
		d := definitions[int(tool)%len(definitions)]
		args, err := d.Parse(json.RawMessage(sent))
		if err != nil {
			if !errors.Is(err, sdk.ErrInvalidArgs) {
				t.Fatalf("%s: %v", sdk.CodeOf(err), err)
			}
			return
		}
		again, err := d.Parse(args.JSON)
		if diff := cmp.Diff(args, again); err != nil || diff != "" {
			t.Fatal(err, diff)
		}
		offset, limit := args.Window()
		if offset < 1 || limit < 1 || args.Timeout() <= 0 || args.Timeout() > maxTimeout || strings.ContainsRune(fmt.Sprint(args.Command, args.FilePath, args.Workdir), 0) {
			t.Fatalf("%+v", args)
		}
	})
}
