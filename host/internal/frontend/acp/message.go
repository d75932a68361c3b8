package acp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/coder/acp-go-sdk"
)

// message is a JSON-RPC message, with its parts as they came.
type message struct {
	Version string            `json:"jsonrpc"`
	ID      json.RawMessage   `json:"id,omitempty"`
	Method  string            `json:"method,omitempty"`
	Params  json.RawMessage   `json:"params,omitempty"`
	Result  json.RawMessage   `json:"result,omitempty"`
	Error   *acp.RequestError `json:"error,omitempty"`
}

// key is the same for a request and its response, however each side spells the ID.
func (m message) key() string {
	var text string
	if json.Unmarshal(m.ID, &text) == nil {
		return `"` + text
	}
	return string(m.ID)
}

// encode is for strings, this package's types and the SDK's, which always encode.
func encode[T any](value T) json.RawMessage {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

// edit replaces the value at a path of members, and keeps all else in the document. The value is zero if it is absent.
func edit[Old, New any](document json.RawMessage, path []string, change func(Old) New) (json.RawMessage, error) {
	if len(document) == 0 {
		document = json.RawMessage("null")
	}
	if len(path) == 0 {
		var value Old
		if err := json.Unmarshal(document, &value); err != nil {
			return nil, err
		}
		return json.Marshal(change(value))
	}
	var members map[string]json.RawMessage
	if json.Unmarshal(document, &members) != nil {
		return nil, fmt.Errorf("the value that should contain %s is not a JSON object", path[0])
	}
	if members == nil {
		members = map[string]json.RawMessage{}
	}
	var err error
	if members[path[0]], err = edit(members[path[0]], path[1:], change); err != nil {
		return nil, err
	}
	return json.Marshal(members)
}

// eachLine calls handle with every line that is not blank, until the input ends.
func eachLine(in io.Reader, handle func(line []byte)) error {
	for lines := bufio.NewReaderSize(in, 64<<10); ; {
		line, err := lines.ReadBytes('\n')
		if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))); len(line) > 0 {
			handle(line)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// peer is the way to the editor or the agent. A failed write is not reported, because that side's
// output then ends too, which ends the proxy.
type peer struct {
	mu  sync.Mutex
	out io.Writer
}

func (p *peer) relay(line []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, _ = p.out.Write(append(line, '\n'))
}

func (p *peer) send(m message) {
	m.Version = "2.0"
	p.relay(encode(m))
}

func (p *peer) update(session acp.SessionId, update acp.SessionUpdate) {
	p.send(message{Method: acp.ClientMethodSessionUpdate, Params: encode(acp.SessionNotification{SessionId: session, Update: update})})
}
