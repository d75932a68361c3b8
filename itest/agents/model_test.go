//go:build agents && linux

package agents

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
)

type object = map[string]any

// call is one use of a tool by the model.
type call struct {
	tool string
	args object
	// input replaces args for a tool that takes free text.
	input string
}

// step gives the model's next call, from the results of the earlier ones.
type step func(results []string) call

func use(tool string, args object) step {
	return func([]string) call { return call{tool: tool, args: args} }
}

// finished is what the model says after its last step.
const finished = "SCRIPT-FINISHED"

// model is a scripted model that speaks the APIs of all four agents. A prompt names its script.
type model struct {
	URL string

	mu      sync.Mutex
	scripts []*script
	// keys are the values of the headers that have carried an API key.
	keys map[string]bool
}

// script is a list of steps, and what the agent has sent in its course.
type script struct {
	// Prompt starts the script.
	Prompt string

	model   *model
	steps   []step
	results []string
	request string
	done    bool
}

func newModel(t testing.TB) *model {
	m := &model{keys: map[string]bool{}}
	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	m.URL = server.URL
	return m
}

func (m *model) script(steps ...step) *script {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := &script{Prompt: fmt.Sprintf("follow-script-%d-now", len(m.scripts)), model: m, steps: steps}
	m.scripts = append(m.scripts, s)
	return s
}

// Results returns what the model has been told of each step so far.
func (s *script) Results() []string {
	s.model.mu.Lock()
	defer s.model.mu.Unlock()
	return append([]string{}, s.results...)
}

// Request returns the last request, with its instructions and its tools.
func (s *script) Request() string {
	s.model.mu.Lock()
	defer s.model.mu.Unlock()
	return s.request
}

// Done reports whether every step has had its result.
func (s *script) Done() bool {
	s.model.mu.Lock()
	defer s.model.mu.Unlock()
	return s.done
}

var scriptName = regexp.MustCompile(`follow-script-(\d+)-now`)

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	if dump := os.Getenv("CORDON_TEST_REQUESTS"); dump != "" {
		if file, err := os.CreateTemp(dump, "request-"); err == nil {
			_, _ = fmt.Fprintf(file, "%s\n%s\n", r.URL, body)
			_ = file.Close()
		}
	}
	var request object
	api := apiFor(r.URL.Path)
	if api == nil || json.Unmarshal(body, &request) != nil {
		http.NotFound(w, r)
		return
	}
	prompts, results := api.read(request)

	m.mu.Lock()
	for _, header := range []string{"Authorization", "X-Api-Key", "X-Goog-Api-Key"} {
		if key := r.Header.Get(header); key != "" {
			m.keys[strings.TrimPrefix(key, "Bearer ")] = true
		}
	}
	var s *script
	// A request with no tools is one of the agent's own, as for a title.
	if name := scriptName.FindStringSubmatch(prompts); name != nil && offersTools(body) {
		var index int
		_, _ = fmt.Sscan(name[1], &index)
		s = m.scripts[index]
		s.results, s.request, s.done = results, string(body), len(results) >= len(s.steps)
	}
	m.mu.Unlock()

	var next *call
	if s != nil && len(results) < len(s.steps) {
		next = new(s.steps[len(results)](results))
	}
	api.answer(w, r, request, fmt.Sprintf("call_%d_%d", len(body), len(results)), next)
}

var toolList = regexp.MustCompile(`"(tools|functionDeclarations)":\s*\[\s*\{`)

func offersTools(body []byte) bool { return toolList.Match(body) }

// at follows keys into decoded JSON.
func at(value any, keys ...string) any {
	for _, key := range keys {
		parent, _ := value.(object)
		value = parent[key]
	}
	return value
}

func list(value any) []any {
	elements, _ := value.([]any)
	return elements
}

// textOf joins the text in a string, a block or a list of blocks.
func textOf(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case []any:
		var parts []string
		for _, element := range value {
			parts = append(parts, textOf(element))
		}
		return strings.Join(parts, "\n")
	case object:
		return textOf(value["text"]) + textOf(value["output"]) + textOf(value["error"])
	}
	return ""
}

func encode(value any) string {
	data, _ := json.Marshal(value)
	return string(data)
}
