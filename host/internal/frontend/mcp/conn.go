package mcp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon/cordon/sdk"
)

// maxMessage leaves room for the largest file that can be written, and its JSON escapes.
const maxMessage = 2 * sdk.MaxFileSize

// lineConn is MCP's stdio transport: one message to a line. The SDK's own ends
// the connection at a line that is malformed or too long; this one answers with
// an error and goes on.
type lineConn struct {
	in       *bufio.Reader
	limit    int
	incoming chan jsonrpc.Message
	// failure is why reading stopped. It is set before incoming is closed.
	failure error
	order   *order
	replies replies
	// revision is the one that the client first asked for, and queued is what is left of a batch. Both are the reader's own.
	revision string
	queued   []jsonrpc.Message

	writing sync.Mutex
	out     io.Writer

	closed  chan struct{}
	closing sync.Once
}

func newLineConn(in io.Reader, out io.Writer, limit int) *lineConn {
	return &lineConn{
		in: bufio.NewReaderSize(in, 64<<10), out: out, limit: limit,
		incoming: make(chan jsonrpc.Message), closed: make(chan struct{}), order: newOrder(),
		replies: replies{open: map[jsonrpc.ID]reply{}},
	}
}

// Connect reads in a goroutine, because nothing can interrupt a read of stdin.
func (c *lineConn) Connect(context.Context) (mcp.Connection, error) {
	go func() {
		defer close(c.incoming)
		for c.failure == nil || len(c.queued) > 0 {
			var msg jsonrpc.Message
			if len(c.queued) > 0 {
				msg, c.queued = c.queued[0], c.queued[1:]
			} else if msg, c.failure = c.next(); msg == nil {
				continue
			}
			select {
			case c.incoming <- msg:
			case <-c.closed:
				c.failure = io.EOF
			}
		}
	}()
	return c, nil
}

// next reads one line. It returns no message for a blank or refused one, or for a batch.
func (c *lineConn) next() (jsonrpc.Message, error) {
	line, err := c.in.ReadSlice('\n')
	line = bytes.Clone(line)
	for errors.Is(err, bufio.ErrBufferFull) && len(line) <= c.limit {
		var more []byte
		more, err = c.in.ReadSlice('\n')
		line = append(line, more...)
	}
	if len(line) > c.limit {
		var head envelope
		for head.scan(line); errors.Is(err, bufio.ErrBufferFull); head.scan(line) {
			line, err = c.in.ReadSlice('\n')
		}
		msg, refusal := refuse(head, jsonrpc.CodeInvalidRequest, fmt.Sprintf("the message is over the limit of %d MiB; send less at a time", c.limit>>20))
		_ = c.writeLine(refusal)
		return msg, err
	}

	line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
	if len(line) == 0 {
		return nil, err
	}
	if line[0] == '[' && json.Valid(line) {
		c.unpack(line)
		return nil, err
	}
	msg, refusal := c.decode(line, nil)
	_ = c.writeLine(refusal)
	return msg, err
}

// decode returns a message to pass on, or the response that refuses it.
func (c *lineConn) decode(text []byte, in *batch) (_ jsonrpc.Message, refusal []byte) {
	msg, bad := jsonrpc.DecodeMessage(text)
	if bad != nil {
		var head envelope
		head.scan(text)
		if !json.Valid(text) {
			return refuse(head, jsonrpc.CodeParseError, "the line is not valid JSON; send one JSON-RPC message to a line")
		}
		return refuse(head, jsonrpc.CodeInvalidRequest, "the line is not a JSON-RPC 2.0 message: "+bad.Error())
	}
	if !c.replies.expect(msg, in) {
		// The error leaves the ID out, or the client would mistake it for the answer to the earlier request.
		return refuse(envelope{}, jsonrpc.CodeInvalidRequest, "the request has the ID of one that is still open; give each its own")
	}
	if req, ok := msg.(*jsonrpc.Request); ok && req.Method == "initialize" && c.revision == "" {
		// Note the revision here, because a batch may be read before the SDK has agreed on one. The SDK
		// accepts any revision that it knows.
		var params mcp.InitializeParams
		_ = json.Unmarshal(req.Params, &params)
		c.revision = params.ProtocolVersion
	}
	return msg, nil
}

// unpack queues the messages of a batch. None is passed on before all are counted.
func (c *lineConn) unpack(line []byte) {
	var elements []json.RawMessage
	problem := ""
	if c.revision != batchRevision {
		problem = "batches are not supported outside revision " + batchRevision + "; send one JSON-RPC message to a line"
	} else if json.Unmarshal(line, &elements) != nil || len(elements) == 0 || len(elements) > maxBatch {
		problem = fmt.Sprintf("a batch must hold 1 to %d messages", maxBatch)
	}
	if problem != "" {
		_, refusal := refuse(envelope{}, jsonrpc.CodeInvalidRequest, problem)
		_ = c.writeLine(refusal)
		return
	}
	b := &batch{}
	for _, element := range elements {
		if msg, refusal := c.decode(element, b); msg != nil {
			c.queued = append(c.queued, msg)
		} else {
			b.responses = append(b.responses, refusal)
		}
	}
	_ = c.writeLine(b.line())
}

// refuse returns the response to a bad request. A bad response instead fails
// the request of ours that waits for it, by way of the message that is returned.
func refuse(head envelope, code int64, message string) (_ jsonrpc.Message, refusal []byte) {
	failure := &jsonrpc.Error{Code: code, Message: message}
	id := head.id()
	if head.response && id.IsValid() {
		return &jsonrpc.Response{ID: id, Error: failure}, nil
	}
	// The SDK would leave an unknown ID out, where JSON-RPC wants null. Strings and numbers always encode.
	refusal, _ = json.Marshal(struct {
		Version string         `json:"jsonrpc"`
		ID      any            `json:"id"`
		Error   *jsonrpc.Error `json:"error"`
	}{"2.0", id.Raw(), failure})
	return nil, refusal
}

func (c *lineConn) Read(ctx context.Context) (jsonrpc.Message, error) {
	select {
	case msg, ok := <-c.incoming:
		if req, isRequest := msg.(*jsonrpc.Request); isRequest {
			c.order.arrive(req)
		}
		if ok {
			return msg, nil
		}
		return nil, c.failure
	case <-c.closed:
		return nil, io.EOF
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *lineConn) Write(_ context.Context, msg jsonrpc.Message) error {
	data, err := jsonrpc.EncodeMessage(msg)
	if res, ok := msg.(*jsonrpc.Response); ok {
		c.order.answered(res.ID)
		data = c.replies.settle(res.ID, data)
	}
	return errors.Join(err, c.writeLine(data))
}

// writeLine writes nothing for nil.
func (c *lineConn) writeLine(data []byte) error {
	if data == nil {
		return nil
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	_, err := c.out.Write(append(data, '\n'))
	return err
}

func (c *lineConn) Close() error {
	c.closing.Do(func() { close(c.closed) })
	return nil
}

func (c *lineConn) SessionID() string { return "" }
