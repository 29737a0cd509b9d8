package worker

import (
	"context"
	"plugin"
	"runtime/pprof"
	"time"

	"github.com/decodelab/decodelab/kernel/internal/cellruntime"
	"github.com/decodelab/decodelab/kernel/internal/interpreter"
	"github.com/decodelab/decodelab/kernel/internal/wire"
)

// interruptTimeout is how long an interrupted job has to return before it is abandoned.
const interruptTimeout = time.Second

func (w *worker) runCell(ctx context.Context, job wire.Job) wire.Outcome {
	var program *interpreter.Program
	if job.IR != nil {
		program = interpreter.Prepare(job.IR)
		if program == nil {
			return wire.Outcome{}
		}
	}
	rewriteStack := func(stack []wire.Frame) []wire.Frame {
		if program == nil {
			return stack
		}
		return program.RewriteStack(stack)
	}
	w.types.retrySkippedMaps()
	cell := cellruntime.NewCell(w.Context, w.displayResult)
	w.flags.begin(job.Args)
	defer w.flags.end()
	goroutineID := make(chan string, 1)
	loaded := make(chan time.Time, 1)
	ended := make(chan *wire.Failure, 1)
	go func() {
		defer func() {
			failure := newFailure(recover())
			if failure != nil {
				failure.Stack = rewriteStack(failure.Stack)
			}
			ended <- failure
		}()
		goroutineID <- currentGoroutineID()
		entry := program.Run
		if program == nil {
			symbol := cellruntime.Must(cellruntime.Must(plugin.Open(job.Plugin)).Lookup(cellruntime.EntryPoint))
			entry = symbol.(func(*cellruntime.Cell))
		}
		loaded <- time.Now()
		pprof.SetGoroutineLabels(pprof.WithLabels(w.Context, pprof.Labels("goroutine", "cell")))
		cell.Run(entry)
	}()

	defer watchStacks()()
	var outcome wire.Outcome
	select {
	case outcome.Failure = <-ended:
	case <-ctx.Done():
		stack := rewriteStack(captureStack(<-goroutineID)) // before the interrupt unblocks the call
		outcome.Failure = &wire.Failure{Name: "Interrupted", Message: w.interrupt(cell, ended), Stack: stack}
	}
	select {
	case start := <-loaded:
		outcome.Loaded = true
		outcome.DeclaredCount = cell.DeclaredCount()
		outcome.Elapsed = time.Since(start)
	default:
	}
	return outcome
}

// interrupt stops or abandons cell, and returns a message that says which.
func (w *worker) interrupt(cell *cellruntime.Cell, ended <-chan *wire.Failure) string {
	cell.Interrupt()
	w.input.close() // unblocks a read
	select {
	case <-ended:
		time.AfterFunc(interruptTimeout, cell.Abandon) // its other goroutines get the same timeout
		return "the cell was stopped, and the variables are kept"
	case <-time.After(interruptTimeout):
		cell.Abandon()
		return "the cell is blocked in a call that Go cannot stop, and was abandoned; the variables are kept"
	}
}

// newFailure converts a recovered value, and returns nil if it is not a failure. It must be called from
// the deferred function that recovered, so that it can record the panicking stack.
func newFailure(recovered any) *wire.Failure {
	failure := &wire.Failure{Name: "Panic"}
	switch recovered := recovered.(type) {
	case nil:
		return nil
	case cellruntime.ExitStatus:
		if recovered == 0 {
			return nil
		}
		failure.Name = wire.ExitFailure
	case cellruntime.Failure:
		failure.Name = "Error"
	}
	failure.Message = formatValue(recovered)
	failure.Stack = currentStack()
	return failure
}
