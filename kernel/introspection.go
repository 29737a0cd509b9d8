//go:build cgo

package kernel

import (
	"context"
	"encoding/json"
	"unicode/utf8"

	"github.com/decodelab/decodelab/kernel/internal/jupyter"
	"github.com/decodelab/decodelab/kernel/internal/session"
)

// handleIntrospection handles the shell requests that execute no code.
func (s *server) handleIntrospection(ctx context.Context, request *jupyter.Message) jupyter.Content {
	var content struct {
		Code   string
		Cursor int    `json:"cursor_pos"`
		Target string `json:"target_name"`
		historyQuery
	}
	if err := json.Unmarshal(request.Content, &content); err != nil {
		return errorContent(&session.Error{Name: "BadRequest", Message: err.Error()})
	}
	// Jupyter counts code points, and Go counts bytes.
	runes := []rune(content.Code)
	cursor := len(string(runes[:min(max(content.Cursor, 0), len(runes))]))

	switch request.Type {
	case "complete_request":
		return s.complete(ctx, content.Code, cursor)
	case "inspect_request":
		text := s.session.Inspect(ctx, content.Code, cursor)
		data := map[string]any{}
		if text != "" {
			data = plainTextBundle(text)
		}
		return jupyter.Content{"status": "ok", "found": text != "", "data": data, "metadata": struct{}{}}
	case "is_complete_request":
		status, indent := session.CheckCompleteness(content.Code)
		if status == "incomplete" {
			return jupyter.Content{"status": status, "indent": indent}
		}
		return jupyter.Content{"status": status}
	case "history_request":
		return jupyter.Content{"status": "ok", "history": s.history.find(content.historyQuery)}
	case "comm_info_request":
		return jupyter.Content{"status": "ok", "comms": s.widgets.listComms(content.Target)}
	}
	return s.handleControl(request)
}

func (s *server) complete(ctx context.Context, code string, cursor int) jupyter.Content {
	startByte, symbols := s.session.Complete(ctx, code, cursor)
	start, end := utf8.RuneCountInString(code[:startByte]), utf8.RuneCountInString(code[:cursor])
	matches, details := []string{}, []any{}
	for _, symbol := range symbols {
		matches = append(matches, symbol.Name)
		details = append(details, jupyter.Content{
			"text": symbol.Name, "type": symbol.Kind, "signature": symbol.Type, "start": start, "end": end,
		})
	}
	return jupyter.Content{
		"status": "ok", "matches": matches, "cursor_start": start, "cursor_end": end,
		"metadata": jupyter.Content{"_jupyter_types_experimental": details},
	}
}
