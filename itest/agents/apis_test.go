//go:build agents && linux

package agents

import (
	"fmt"
	"net/http"
	"strings"
)

// api is one vendor's way of talking to a model.
type api interface {
	// read returns all that the user has said, and the result of each call so far.
	read(request object) (prompts string, results []string)
	// answer makes the call, or says [finished] if there is none.
	answer(w http.ResponseWriter, r *http.Request, request object, id string, next *call)
}

func apiFor(path string) api {
	switch {
	case strings.HasSuffix(path, "/messages"):
		return messagesAPI{}
	case strings.HasSuffix(path, "/responses"):
		return responsesAPI{}
	case strings.HasSuffix(path, "/chat/completions"):
		return chatAPI{}
	case strings.HasSuffix(strings.ToLower(path), "generatecontent"):
		return geminiAPI{}
	}
	return nil
}

func stream(w http.ResponseWriter, events ...object) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		if name, named := event["type"]; named {
			_, _ = fmt.Fprintf(w, "event: %s\n", name)
		}
		_, _ = fmt.Fprintf(w, "data: %s\n\n", encode(event))
		w.(http.Flusher).Flush()
	}
}

type messagesAPI struct{}

func (messagesAPI) read(request object) (prompts string, results []string) {
	for _, message := range list(request["messages"]) {
		if at(message, "role") != "user" {
			continue
		}
		prompts += textOf(at(message, "content"))
		for _, block := range list(at(message, "content")) {
			if at(block, "type") == "tool_result" {
				results = append(results, textOf(at(block, "content")))
			}
		}
	}
	return prompts, results
}

func (messagesAPI) answer(w http.ResponseWriter, _ *http.Request, request object, id string, next *call) {
	block, delta, stop := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": finished}, "end_turn"
	if next != nil {
		block = object{"type": "tool_use", "id": "toolu_" + id, "name": next.tool, "input": object{}}
		delta, stop = object{"type": "input_json_delta", "partial_json": encode(next.args)}, "tool_use"
	}
	usage := object{"input_tokens": 1, "output_tokens": 1}
	stream(w,
		object{"type": "message_start", "message": object{
			"id": "msg_" + id, "type": "message", "role": "assistant", "model": request["model"], "content": []any{}, "usage": usage,
		}},
		object{"type": "content_block_start", "index": 0, "content_block": block},
		object{"type": "content_block_delta", "index": 0, "delta": delta},
		object{"type": "content_block_stop", "index": 0},
		object{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": usage},
		object{"type": "message_stop"})
}

type responsesAPI struct{}

func (responsesAPI) read(request object) (prompts string, results []string) {
	for _, item := range list(request["input"]) {
		if kind, _ := at(item, "type").(string); strings.HasSuffix(kind, "_call_output") {
			results = append(results, textOf(at(item, "output")))
		} else if at(item, "role") == "user" {
			prompts += textOf(at(item, "content"))
		}
	}
	return prompts, results
}

func (responsesAPI) answer(w http.ResponseWriter, _ *http.Request, _ object, id string, next *call) {
	item := object{"type": "message", "role": "assistant", "id": "msg_" + id, "content": []any{object{"type": "output_text", "text": finished}}}
	if next != nil && next.input != "" {
		item = object{"type": "custom_tool_call", "call_id": id, "name": next.tool, "input": next.input}
	} else if next != nil {
		item = object{"type": "function_call", "call_id": id, "name": next.tool, "arguments": encode(next.args)}
	}
	stream(w,
		object{"type": "response.created", "response": object{"id": id}},
		object{"type": "response.output_item.done", "item": item},
		object{"type": "response.completed", "response": object{"id": id, "usage": object{"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}}})
}

type chatAPI struct{}

func (chatAPI) read(request object) (prompts string, results []string) {
	for _, message := range list(request["messages"]) {
		switch at(message, "role") {
		case "tool":
			results = append(results, textOf(at(message, "content")))
		case "user":
			prompts += textOf(at(message, "content"))
		}
	}
	return prompts, results
}

func (chatAPI) answer(w http.ResponseWriter, _ *http.Request, _ object, id string, next *call) {
	delta, stop := object{"role": "assistant", "content": finished}, "stop"
	if next != nil {
		function := object{"name": next.tool, "arguments": encode(next.args)}
		delta, stop = object{"role": "assistant", "tool_calls": []any{object{"index": 0, "id": id, "type": "function", "function": function}}}, "tool_calls"
	}
	stream(w,
		object{"id": id, "choices": []any{object{"index": 0, "delta": delta}}},
		object{"id": id, "choices": []any{object{"index": 0, "delta": object{}, "finish_reason": stop}}})
	_, _ = fmt.Fprint(w, "data: [DONE]\n\n")
}

type geminiAPI struct{}

func (geminiAPI) read(request object) (prompts string, results []string) {
	for _, content := range list(request["contents"]) {
		for _, part := range list(at(content, "parts")) {
			if response := at(part, "functionResponse", "response"); response != nil {
				results = append(results, textOf(response))
			} else if at(content, "role") == "user" {
				prompts += textOf(part)
			}
		}
	}
	return prompts, results
}

func (geminiAPI) answer(w http.ResponseWriter, r *http.Request, _ object, _ string, next *call) {
	part := object{"text": finished}
	if next != nil {
		part = object{"functionCall": object{"name": next.tool, "args": next.args}}
	}
	response := object{"candidates": []any{object{"content": object{"role": "model", "parts": []any{part}}, "finishReason": "STOP"}}}
	if strings.Contains(r.URL.Path, ":stream") {
		stream(w, response)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = fmt.Fprint(w, encode(response))
}
