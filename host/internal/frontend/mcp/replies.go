package mcp

import (
	"bytes"
	"encoding/json"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

const (
	// batchRevision is the only one that has batches.
	batchRevision = "2025-03-26"
	maxBatch      = 1000
)

// replies decides what becomes of each response. The SDK answers every request, each by itself,
// where the protocol wants no response to a cancelled one, and one array for a batch.
type replies struct {
	mu   sync.Mutex
	open map[jsonrpc.ID]reply
}

// reply is a response that the SDK has yet to give.
type reply struct {
	batch     *batch
	cancelled bool
}

// batch gathers the responses to one array of requests.
type batch struct {
	responses [][]byte
	missing   int
}

// line returns the batch's answer, or nil if it is not complete or has no response in it.
func (b *batch) line() []byte {
	if b.missing > 0 || len(b.responses) == 0 {
		return nil
	}
	return append(append([]byte{'['}, bytes.Join(b.responses, []byte{','})...), ']')
}

// expect notes a message from the client, which came in b unless that is nil. It is false for a request whose ID is in use.
func (r *replies) expect(msg jsonrpc.Message, b *batch) bool {
	req, ok := msg.(*jsonrpc.Request)
	if !ok {
		return true
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !req.IsCall() {
		id := cancelledID(req)
		if waiting, open := r.open[id]; open {
			r.open[id] = reply{batch: waiting.batch, cancelled: true}
		}
		return true
	}
	if _, used := r.open[req.ID]; used {
		return false
	}
	r.open[req.ID] = reply{batch: b}
	if b != nil {
		b.missing++
	}
	return true
}

// cancelledID returns the ID that a notification cancels. It is not valid for any other notification.
func cancelledID(req *jsonrpc.Request) jsonrpc.ID {
	var params struct {
		RequestID json.RawMessage `json:"requestId"`
	}
	if req.Method != "notifications/cancelled" || json.Unmarshal(req.Params, &params) != nil {
		return jsonrpc.ID{}
	}
	return (&envelope{rawID: string(params.RequestID)}).id()
}

// settle returns the line to write for an encoded response, or nil.
func (r *replies) settle(id jsonrpc.ID, response []byte) []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	waiting := r.open[id]
	delete(r.open, id)
	b := waiting.batch
	if waiting.cancelled {
		response = nil
	}
	if b == nil {
		return response
	}
	if b.missing--; response != nil {
		b.responses = append(b.responses, response)
	}
	return b.line()
}
