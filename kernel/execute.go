//go:build cgo

package kernel

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/decodelab/decodelab/kernel/internal/jupyter"
	"github.com/decodelab/decodelab/kernel/internal/session"
	"github.com/decodelab/decodelab/kernel/internal/wire"
)

// execute runs a cell. abort is set if the cells queued behind it must not run.
func (s *server) execute(ctx context.Context, request *jupyter.Message) (reply jupyter.Content, abort bool) {
	content := struct {
		Code         string
		Silent       bool
		StoreHistory bool              `json:"store_history"`
		StopOnError  bool              `json:"stop_on_error"`
		AllowStdin   bool              `json:"allow_stdin"`
		Expressions  map[string]string `json:"user_expressions"`
	}{StoreHistory: true, StopOnError: true}
	if err := json.Unmarshal(request.Content, &content); err != nil {
		return errorContent(&session.Error{Name: "BadRequest", Message: err.Error()}), false
	}
	s.session.MarkCellsDeleted(request.Metadata.DeletedCells)
	cell := session.Cell{Text: content.Code, AllowStdin: content.AllowStdin}
	isNumbered := content.StoreHistory && !content.Silent
	if isNumbered {
		s.history = append(s.history, historyEntry{input: content.Code})
		cell.Label = fmt.Sprintf("cell [%d]", len(s.history))
		cell.ID = request.Metadata.CellID
	} else {
		cell.Label = s.nextUnnumberedLabel()
	}

	s.output.beginExecution(request, len(s.history), content.Silent)
	defer s.output.endExecution()
	s.output.publish("execute_input", jupyter.Content{"code": content.Code, "execution_count": len(s.history)})
	page, failure := s.session.Execute(ctx, cell)
	if isNumbered {
		s.history[len(s.history)-1].output = s.output.snapshot().result.Data["text/plain"]
	}
	if failure != nil {
		reply = errorContent(failure)
		s.output.publish("error", jupyter.Content{
			"ename": reply["ename"], "evalue": reply["evalue"], "traceback": reply["traceback"],
		})
		reply["execution_count"] = len(s.history)
		return reply, content.StopOnError && !content.Silent
	}
	payload := []any{}
	if page != "" {
		payload = append(payload, jupyter.Content{"source": "page", "data": plainTextBundle(page), "start": 0})
	}
	return jupyter.Content{
		"status": "ok", "payload": payload, "execution_count": len(s.history),
		"user_expressions": s.evaluateExpressions(ctx, request, content.Expressions),
	}, false
}

func (s *server) nextUnnumberedLabel() string {
	s.unnumberedCount++
	return fmt.Sprintf("unnumbered cell %d", s.unnumberedCount)
}

func (s *server) evaluateExpressions(
	ctx context.Context, request *jupyter.Message, expressions map[string]string,
) jupyter.Content {
	values := jupyter.Content{}
	for name, code := range expressions {
		s.output.beginExecution(request, 0, true)
		if _, failure := s.session.Execute(ctx, session.Cell{Label: s.nextUnnumberedLabel(), Text: code}); failure != nil {
			values[name] = errorContent(failure)
			continue
		}
		value := displayContent(s.output.snapshot().result)
		value["status"] = "ok"
		values[name] = value
	}
	return values
}

func plainTextBundle(text string) map[string]any { return map[string]any{"text/plain": text} }

func displayContent(d wire.Display) jupyter.Content {
	content := jupyter.Content{"data": d.Data, "metadata": d.Metadata}
	for key, value := range content {
		if value.(map[string]any) == nil { // the protocol requires an object, not null
			content[key] = struct{}{}
		}
	}
	return content
}

func errorContent(e *session.Error) jupyter.Content {
	summary, _, _ := strings.Cut(e.Message, "\n")
	traceback := strings.Split(e.Error(), "\n")
	return jupyter.Content{"status": "error", "ename": e.Name, "evalue": summary, "traceback": traceback}
}
