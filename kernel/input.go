//go:build cgo

package kernel

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"

	"github.com/decodelab/decodelab/kernel/internal/jupyter"
)

// inputPrompt is an input request that awaits its reply.
//
// A front end shows the request only in the page that ran the cell, so a reload loses it. The prompt
// is therefore also a hidden form in the cell's output, which appears if the notebook was saved, and it
// is requested again under the next cell that a new client runs.
type inputPrompt struct {
	id      string
	request jupyter.Content
	// formReplies receives a line from the form.
	formReplies chan string
}

// RequestInput implements session.FrontEnd.
func (w *widgets) RequestInput(ctx context.Context, text string, password bool) (string, error) {
	stdin := w.output.sockets.Stdin
	for len(stdin.Received) > 0 { // replies to canceled prompts
		<-stdin.Received
	}
	prompt := &inputPrompt{
		id:          rand.Text(),
		request:     jupyter.Content{"prompt": text, "password": password},
		formReplies: make(chan string, 1),
	}
	w.prompt.Store(prompt)
	defer w.prompt.Store(nil)
	request := w.output.snapshot().request
	if request.IsFromNotebook() {
		const displayID = "input_prompt"
		w.output.publishDisplay(htmlDisplay(displayID, w.renderScript("showPrompt", prompt.id, text, password)))
		defer w.output.publishDisplay(htmlDisplay(displayID, ""))
	}
	if err := stdin.Reply(request, "input_request", prompt.request); err != nil {
		return "", err
	}
	select {
	case reply, open := <-stdin.Received:
		if !open {
			return "", errors.New("the kernel is shutting down")
		}
		var content struct{ Value string }
		err := json.Unmarshal(reply.Content, &content)
		return content.Value, err
	case line := <-prompt.formReplies:
		return line, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// repeatPrompt sends a pending input request to a new client that has queued a cell behind it.
func (w *widgets) repeatPrompt(queued *jupyter.Message) {
	prompt := w.prompt.Load()
	running := w.output.snapshot().request
	if prompt == nil || queued.Session == running.Session || !queued.IsFromNotebook() {
		return
	}
	if previous := w.promptRepeatedTo.Swap(prompt.id + queued.Session); previous != prompt.id+queued.Session {
		_ = w.output.sockets.Stdin.Reply(queued, "input_request", prompt.request) // fails only at shutdown
	}
}
