package process

import (
	"context"
	"sync"
	"time"

	"github.com/decodelab/decodelab/kernel/internal/wire"
)

// stdinState is the standard input of the running job. At most one prompt is pending at a time.
type stdinState struct {
	ctx           context.Context // canceled when the job ends
	mutex         sync.Mutex
	promptPending bool
	lineCount     int
	prompts       sync.WaitGroup
}

// prompt requests a line from the user, unless a prompt is pending. If expectedLineCount is not nil, it
// does so only if that many lines have been sent, since a later line may have been in transit.
func (p *Process) prompt(text string, password bool, expectedLineCount *int) {
	state := p.stdinState.Load()
	if state == nil {
		return
	}
	state.mutex.Lock()
	defer state.mutex.Unlock()
	isOutdated := expectedLineCount != nil && *expectedLineCount != state.lineCount
	if state.promptPending || state.ctx.Err() != nil || isOutdated {
		return
	}
	state.promptPending = true
	state.prompts.Go(func() {
		line, err := p.output.RequestInput(state.ctx, text, password)
		state.mutex.Lock()
		defer state.mutex.Unlock()
		state.promptPending = false
		if err == nil {
			state.lineCount++
			p.send(wire.Request{Input: &line})
		}
	})
}

// allowInput enables prompts until stop is called.
func (p *Process) allowInput(ctx context.Context, options Options) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	state := &stdinState{ctx: ctx}
	p.stdinState.Store(state)
	if options.Prompts {
		state.prompts.Go(func() { p.promptPeriodically(state, options.Password) })
	}
	return func() {
		state.mutex.Lock()
		cancel()
		state.mutex.Unlock()
		state.prompts.Wait()
		p.stdinState.Store(nil)
	}
}

// promptPeriodically implements %with_inputs: it prompts whenever the command is still running
// promptDelay after the last line, because another process's reads cannot be observed.
func (p *Process) promptPeriodically(state *stdinState, password bool) {
	const promptDelay = 300 * time.Millisecond
	ticks := time.Tick(promptDelay)
	for {
		state.mutex.Lock()
		lineCount, wasPending := state.lineCount, state.promptPending
		state.mutex.Unlock()
		select {
		case <-state.ctx.Done():
			return
		case <-ticks:
			if !wasPending {
				p.prompt("", password, &lineCount)
			}
		}
	}
}
