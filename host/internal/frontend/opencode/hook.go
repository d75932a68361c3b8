package opencode

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/host"
	"github.com/cordon/cordon/host/internal/frontend/attach"
	"github.com/cordon/cordon/host/internal/frontend/own"
	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/host/internal/render"
	"github.com/cordon/cordon/sdk"
)

type event string

const (
	brief  event = "brief"
	before event = "before"
	after  event = "after"
	end    event = "end"
)

// question and answer are the types of the same names in the plugin.
type question struct {
	Event     event           `json:"event"`
	Session   string          `json:"session"`
	Agent     string          `json:"agent"`
	Call      string          `json:"call"`
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"args"`
}

type answer struct {
	// Refusal stops the tool. It and Text are for the model, and Notice is for the person.
	Refusal string `json:"refusal,omitempty"`
	Text    string `json:"text,omitempty"`
	Notice  string `json:"notice,omitempty"`
}

// Hook answers one of the plugin's questions. project is the folder that opencode works in.
func Hook(ctx context.Context, hosts own.Hosts, project string, r io.Reader, w io.Writer) error {
	var q question
	if err := json.NewDecoder(r).Decode(&q); err != nil {
		return sdk.NewError(sdk.ErrInvalidArgs, "the input did not come from Cordon's opencode plugin").WithCause(err)
	}
	a, err := q.answer(ctx, hosts, project)
	if err != nil && q.Event == before {
		a.Refusal = cmp.Or(a.Refusal, render.Error(err))
	} else if err != nil {
		a.Notice = render.Lines(a.Notice, "cordon: "+err.Error())
	}
	return json.NewEncoder(w).Encode(a)
}

func (q question) answer(ctx context.Context, hosts own.Hosts, project string) (a answer, err error) {
	id, owner := sessionID(q.Session), attach.Owner{Agent: q.Agent, Call: q.Call}
	if q.Event == end {
		return a, hosts.Stop(ctx, id)
	}
	files, err := q.files(project)
	if err != nil || q.Event != brief && q.Event != after && files.Use == "" {
		return a, err
	}
	if own.BehindACP() {
		if q.Event == before {
			a.Refusal = "This tool is turned off. Use the tools of the cordon MCP server."
		}
		return a, nil
	}
	client, err := hosts.Attach(ctx, id, project)
	if err != nil {
		return a, err
	}
	defer client.Close()
	switch q.Event {
	case brief:
		var standing attach.Standing
		standing, err = client.Standing(ctx, true)
		a.Text = own.Briefing(standing)
	case after:
		a.Text, err = client.Settle(ctx, owner)
	default:
		a.Refusal, err = client.Open(ctx, owner, files)
	}
	a.Notice = own.Notices(client)
	return a, err
}

// files returns a call of a file tool, which has no use if the tool is another.
func (q question) files(project string) (host.OwnFiles, error) {
	use := map[string]host.FileUse{
		"read": host.UseRead, "lsp": host.UseRead, "glob": host.UseList, "list": host.UseList, "grep": host.UseSearch,
		"write": host.UseWrite, "edit": host.UseEdit, "multiedit": host.UseEdit, "apply_patch": host.UseEdit, "patch": host.UseEdit,
	}[q.Tool]
	if use == "" {
		return host.OwnFiles{}, nil
	}
	// The arguments are read by their exact names. A struct would also accept "FILEPATH" for the member
	// that opencode reads.
	var args own.Members
	if err := json.Unmarshal(q.Arguments, &args); err != nil {
		return host.OwnFiles{}, sdk.NewError(sdk.ErrInvalidArgs, "Cordon cannot read this call's arguments").WithCause(err)
	}
	files := host.OwnFiles{ID: q.Call, Use: use, Paths: []string{args.Text("filePath")}}
	switch {
	case use == host.UseList || use == host.UseSearch:
		files.Paths[0] = args.Text("path")
	case strings.HasSuffix(q.Tool, "patch"):
		files.Paths = patched(args.Text("patchText"))
	}
	for i, path := range files.Paths {
		// opencode hands an absolute path to the kernel as it is, so the host refuses one that is not clean.
		if files.Paths[i] = cmp.Or(strings.TrimRight(path, "/"), path); !filepath.IsAbs(path) {
			files.Paths[i] = filepath.Join(project, path)
		}
	}
	if use == host.UseSearch {
		// Given anything but a folder, opencode searches the whole folder that it lies in.
		if at := policy.Locate("/", files.Paths[0]); at.Kind != sdk.KindDir {
			files.Paths = append(files.Paths, filepath.Dir(files.Paths[0]), filepath.Dir(at.Path))
		}
	}
	shown := struct {
		Path    string `json:"file_path"`
		Content string `json:"content,omitempty"`
		Old     string `json:"old_string,omitempty"`
		New     string `json:"new_string,omitempty"`
		Patch   string `json:"patch,omitempty"`
	}{"", args.Text("content"), args.Text("oldString"), args.Text("newString"), args.Text("patchText")}
	if len(files.Paths) > 0 {
		shown.Path = files.Paths[0]
	}
	var err error
	files.Arguments, err = json.Marshal(shown)
	return files, err
}

// patched returns each path that a patch makes, changes or removes.
func patched(patch string) (paths []string) {
	for line := range strings.Lines(patch) {
		for _, header := range []string{"*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"} {
			if path, ok := strings.CutPrefix(own.Trim(line), header); ok {
				paths = append(paths, own.Trim(path))
			}
		}
	}
	return paths
}
