//go:build cgo

package kernel

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/decodelab/decodelab/kernel/internal/jupyter"
	"github.com/decodelab/decodelab/kernel/internal/process"
	"github.com/decodelab/decodelab/kernel/internal/wire"
)

// Output limits for one cell. More would stall the browser, and queue up in the kernel meanwhile.
const (
	maxStreamBytes  = 16 << 20
	maxDisplayBytes = 256 << 20
	maxDisplays     = 5000
)

// An animation may update a display indefinitely, so updates are rate-limited instead. Jupyter Server
// drops messages above 1,000 per second.
const (
	costPerUpdate = 2 * time.Millisecond
	costPerByte   = 50 * time.Nanosecond
	maxBurst      = 500 * time.Millisecond
)

// publisher sends all output to the latest non-silent cell, whichever cell's goroutine produced it.
type publisher struct {
	sockets *jupyter.Sockets

	mutex sync.Mutex
	executionState
	displayCells map[string]int // for each display id, the cellNumber that last showed it
	throttledTo  time.Time      // when the cost of the updates so far has elapsed
}

type executionState struct {
	cellOutput
	// request is the latest execute request. Unlike parent, it may be silent.
	request         *jupyter.Message
	silent, running bool
	result          wire.Display
}

// cellOutput is the state of the latest non-silent cell.
type cellOutput struct {
	parent                                  *jupyter.Message
	cellNumber, executionCount              int
	streamBytes, displayBytes, displayCount int
}

func (c *cellOutput) exceedsDisplayLimit() bool {
	return c.displayCount > maxDisplays || c.displayBytes > maxDisplayBytes
}

func newPublisher(sockets *jupyter.Sockets) *publisher {
	return &publisher{sockets: sockets, displayCells: map[string]int{}}
}

func (p *publisher) beginExecution(request *jupyter.Message, executionCount int, silent bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.executionState = executionState{cellOutput: p.cellOutput, request: request, silent: silent, running: true}
	if !silent {
		p.cellOutput = cellOutput{parent: request, cellNumber: p.cellNumber + 1, executionCount: executionCount}
	}
}

func (p *publisher) endExecution() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.silent = false
	p.running = false
}

func (p *publisher) snapshot() executionState {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.executionState
}

func (p *publisher) publishStatus(request *jupyter.Message, state string) {
	_ = p.sockets.Publish(request, "status", jupyter.Content{"execution_state": state}) // fails only at shutdown
}

func (p *publisher) publish(messageType string, content jupyter.Content) {
	state := p.snapshot()
	if state.silent {
		return
	}
	if err := p.sockets.Publish(state.parent, messageType, content); err != nil {
		text := fmt.Sprintf("publishing %s: %v\n", messageType, err)
		_ = p.sockets.Publish(state.parent, "stream", jupyter.Content{"name": process.Stderr, "text": text})
	}
}

func (p *publisher) printNote(format string, values ...any) {
	p.publish("stream", jupyter.Content{"name": process.Stderr, "text": "note: " + fmt.Sprintf(format, values...) + "\n"})
}

// Stream implements session.FrontEnd.
func (p *publisher) Stream(name, text string) {
	p.mutex.Lock()
	previousBytes := p.streamBytes
	if !p.silent {
		p.streamBytes += len(text)
	}
	p.mutex.Unlock()
	if previousBytes > maxStreamBytes {
		return
	}
	p.publish("stream", jupyter.Content{"name": name, "text": text})
	if previousBytes+len(text) > maxStreamBytes {
		p.printNote("the cell has printed %d MiB, and the rest is not shown; write it to a file", maxStreamBytes>>20)
	}
}

func displaySize(d wire.Display) (size int) {
	for _, value := range d.Data {
		text, _ := value.(string)
		binary, _ := value.([]byte)
		size += len(text) + len(binary)
	}
	return size
}

// publishDisplay shows d, or updates the display that has its id.
func (p *publisher) publishDisplay(d wire.Display) {
	size := displaySize(d)
	p.mutex.Lock()
	if p.silent {
		p.mutex.Unlock()
		return
	}
	// Running a cell again clears its displays, so an id is new in each cell. Between cells, the
	// sender is a widget or a goroutine, which refers to the display that it created.
	cellNumber, known := p.displayCells[d.ID]
	isUpdate := known && (cellNumber == p.cellNumber || !p.running && !strings.HasPrefix(d.ID, transientScriptPrefix))
	wasOverLimit := p.exceedsDisplayLimit()
	if isUpdate {
		cost := costPerUpdate + time.Duration(size)*costPerByte
		p.throttledTo = time.Now().Add(max(time.Until(p.throttledTo), 0) + cost)
	} else {
		cellNumber = p.cellNumber
		p.displayCount++
		p.displayBytes += size
	}
	isOverLimit := p.exceedsDisplayLimit()
	if d.ID != "" && !isOverLimit {
		p.displayCells[d.ID] = cellNumber
	}
	delay := time.Until(p.throttledTo) - maxBurst
	p.mutex.Unlock()

	content := displayContent(d)
	if d.ID != "" {
		// The front end applies a message to every output with its id, and would run a script once in each.
		content["transient"] = map[string]string{"display_id": fmt.Sprintf("%s-%d", d.ID, cellNumber)}
	}
	switch {
	case isUpdate:
		p.publish("update_display_data", content)
		time.Sleep(delay)
	case !isOverLimit:
		p.publish("display_data", content)
	case !wasOverLimit:
		p.printNote("a cell may show %d displays or %d MiB, and the rest is not shown", maxDisplays, maxDisplayBytes>>20)
	}
}

// Result implements session.FrontEnd.
func (p *publisher) Result(d wire.Display) {
	content := displayContent(d)
	p.mutex.Lock()
	p.result = d
	content["execution_count"] = p.executionCount
	p.mutex.Unlock()
	p.publish("execute_result", content)
}

// Clear implements session.FrontEnd.
func (p *publisher) Clear() { p.publish("clear_output", jupyter.Content{"wait": false}) }
