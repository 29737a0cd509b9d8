// Package worker is the process that holds a notebook's state and runs its cells.
package worker

import (
	"context"
	"encoding/gob"
	"encoding/json"
	"os"
	"reflect"
	"sync"
	"syscall"

	"github.com/janpfeifer/gonb/gonbui"
	"github.com/janpfeifer/gonb/gonbui/protocol"

	"github.com/decodelab/decodelab/kernel/internal/cellruntime"
	"github.com/decodelab/decodelab/kernel/internal/interpreter"
	"github.com/decodelab/decodelab/kernel/internal/scratch"
	"github.com/decodelab/decodelab/kernel/internal/wire"
)

// Options adapt the worker to a toolkit.
type Options struct {
	// Context is the parent of each cell's ctx.
	Context context.Context
	// Displayable may replace a value with one that has a richer representation.
	Displayable func(value any) any
	// ListColumns returns the column names of a table, for completion, and nil for any other value.
	ListColumns func(value any) []string
}

// Link makes a package available to interpreted cells. It must be called before Serve. symbols returns,
// by name, each function, the address of each variable, and a nil pointer to each type.
func Link(path string, symbols func() map[string]any) { interpreter.Link(path, symbols) }

type worker struct {
	Options
	sendMutex sync.Mutex
	events    *json.Encoder
	input     *input
	// The original files, since a cell may reassign os.Stdout.
	stdout, stderr *os.File
	flags          flags
	types          typeVersions
}

// Serve runs jobs until the kernel exits, and then kills every process that they started.
func Serve(options Options) {
	// One unregistered type would make gonbui close its pipe permanently.
	gob.Register(map[string]any{})
	gob.Register([]any{})
	syscall.CloseOnExec(wire.RequestFD)
	syscall.CloseOnExec(wire.EventFD)
	directory := os.Getenv(scratch.EnvironmentVariable)

	events := json.NewEncoder(os.NewFile(wire.EventFD, "events"))
	w := &worker{Options: options, stdout: os.Stdout, stderr: os.Stderr, events: events}
	requestInput := func(lineCount int) { _ = w.send(wire.Event{InputRequested: &lineCount}) }
	w.input = cellruntime.Must(newInput(directory, requestInput))
	cellruntime.Flush = gonbui.Sync
	cellruntime.StartMain = w.flags.startMain
	cellruntime.ParseFlags = w.flags.parse
	cellruntime.Relink = w.types.relink
	cellruntime.Report = func(recovered any) {
		if failure := newFailure(recovered); failure != nil {
			_ = w.send(wire.Event{GoroutinePanic: failure}) // fails only if the kernel has exited
		}
	}

	interrupt := func() {}
	requests := json.NewDecoder(os.NewFile(wire.RequestFD, "requests"))
	for {
		var request wire.Request
		if requests.Decode(&request) != nil {
			break
		}
		switch {
		case request.Run != nil:
			ctx, cancel := context.WithCancel(context.Background())
			interrupt = cancel
			go w.runJob(ctx, *request.Run)
		case request.Interrupt:
			interrupt()
		case request.Input != nil:
			w.input.write(*request.Input)
		case request.Setenv != nil:
			_ = os.Setenv(request.Setenv[0], request.Setenv[1]) // the same call succeeded in the kernel
		default:
			_ = os.Chdir(request.Chdir) // the same call succeeded in the kernel
		}
	}
	scratch.KillProcesses(directory)
	_ = os.RemoveAll(directory)
	_ = syscall.Kill(-os.Getpid(), syscall.SIGKILL) // includes children that cleared their environment
}

func (w *worker) send(event wire.Event) error {
	w.sendMutex.Lock()
	defer w.sendMutex.Unlock()
	return w.events.Encode(event)
}

// runJob interrupts the job if ctx is canceled.
func (w *worker) runJob(ctx context.Context, job wire.Job) {
	if dir, err := os.Getwd(); err == nil {
		_ = os.Setenv(protocol.GONB_DIR_ENV, dir)
	}
	if job.AllowStdin {
		w.input.open()
	}
	var outcome wire.Outcome
	switch {
	case job.Plugin != "" || job.IR != nil:
		outcome = w.runCell(ctx, job)
	case job.ColumnsOf != 0:
		if pointer := cellruntime.LookupPointer(job.ColumnsOf); pointer != nil {
			outcome.Columns = w.ListColumns(reflect.ValueOf(pointer).Elem().Interface())
		}
	default:
		outcome = w.runCommand(ctx, job)
	}
	w.input.close()
	gonbui.Sync()
	outcome.Dir, _ = os.Getwd()
	_ = w.send(wire.Event{Done: &outcome}) // fails only if the kernel has exited
}
