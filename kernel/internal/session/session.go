// Package session evaluates cells: it compiles each, runs it in the worker, and keeps the compiler's
// state consistent with the worker's. It is independent of the Jupyter protocol.
package session

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/janpfeifer/gonb/gonbui/protocol"

	"github.com/decodelab/decodelab/kernel/internal/cells"
	"github.com/decodelab/decodelab/kernel/internal/process"
	"github.com/decodelab/decodelab/kernel/internal/scratch"
	"github.com/decodelab/decodelab/kernel/internal/toolchain"
	"github.com/decodelab/decodelab/kernel/internal/wire"
)

// FrontEnd receives what cells produce, from several goroutines, and also between cells.
type FrontEnd interface {
	process.FrontEnd
	// Clear removes the cell's output so far.
	Clear()
}

// Session runs one cell at a time.
type Session struct {
	version   string
	output    *output
	directory *scratch.Directory

	cancel  context.CancelFunc
	opened  chan struct{} // closed once the next three are set
	tools   *toolchain.Toolchain
	cells   *cells.Notebook
	openErr error

	running    sync.Mutex
	worker     atomic.Pointer[process.Process]
	workerUsed bool     // the worker has run Go code
	goFlags    []string // if set, cells are built as standalone programs with these flags
	deletedIDs []string // cells whose declarations are still to be removed
}

// New returns immediately, and opens the toolchain in the background.
func New(toolkit toolchain.Toolkit, kernelID string, frontEnd FrontEnd) (*Session, error) {
	directory, err := scratch.New()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(
		os.Setenv(protocol.GONB_TMP_DIR_ENV, toolchain.ModuleDirectory(directory.Path)),
		os.Setenv(protocol.GONB_JUPYTER_KERNEL_ID_ENV, kernelID),
	); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &Session{version: toolkit.Version, directory: directory, cancel: cancel, opened: make(chan struct{})}
	s.output = &output{FrontEnd: frontEnd, session: s}
	go func() {
		defer close(s.opened)
		s.tools, s.openErr = toolchain.Open(ctx, toolkit, directory.Path)
		s.cells = cells.NewNotebook(s.tools)
	}()
	return s, nil
}

// Close waits for the running cell, and terminates the worker.
func (s *Session) Close() error {
	s.cancel()
	<-s.opened
	s.running.Lock() // never unlocked, so that no further cell runs
	s.closeWorker()
	return s.directory.Close()
}

// Deliver passes a widget's value to the cells that listen for it.
func (s *Session) Deliver(address string, value any) {
	if worker := s.worker.Load(); worker != nil {
		worker.Deliver(address, value)
	}
}

// slowStart is far longer than a start with warm caches.
const slowStart = 10 * time.Second

func (s *Session) waitForToolchain(ctx context.Context) error {
	select {
	case <-s.opened:
		return s.openErr
	case <-ctx.Done():
		return ctx.Err()
	}
}

// ensureWorker starts a worker unless one is running.
func (s *Session) ensureWorker(ctx context.Context) error {
	const slowStartNote = "building the toolkit, which happens once and takes a minute or two"
	defer time.AfterFunc(slowStart, func() { s.printNote(slowStartNote) }).Stop()
	if err := s.waitForToolchain(ctx); err != nil {
		return err
	}
	if worker := s.worker.Load(); worker != nil {
		if worker.ExitError() == nil {
			return nil
		}
		s.printNote(s.discardWorker(worker.ExitError()))
	}
	if err := s.tools.PrepareWorker(ctx); err != nil {
		return err
	}
	worker, err := process.Start(s.tools.Worker, s.directory.Path, s.output)
	s.worker.Store(worker)
	return err
}

// run returns a failure of the job as an *Error.
func (s *Session) run(ctx context.Context, job wire.Job, options process.Options) (wire.Outcome, error) {
	if err := s.ensureWorker(ctx); err != nil {
		return wire.Outcome{}, err
	}
	outcome, err := s.worker.Load().Run(ctx, job, options)
	if err != nil {
		return outcome, &Error{Name: "Crash", Message: s.discardWorker(err)}
	}
	_ = os.Chdir(outcome.Dir) // the cell may have removed it
	if outcome.Failure != nil {
		return outcome, s.formatFailure(*outcome.Failure)
	}
	return outcome, nil
}

func (s *Session) closeWorker() {
	if worker := s.worker.Swap(nil); worker != nil {
		worker.Close()
	}
	s.workerUsed = false
}

// discardWorker terminates the worker, and returns a message that lists the lost variables.
func (s *Session) discardWorker(cause error) string {
	s.closeWorker()
	lost := "no variables were lost"
	if variables := s.cells.DropVariables(); len(variables) > 0 {
		lost = "these variables were lost: " + strings.Join(variables, ", ")
	}
	return fmt.Sprintf("%v; types and functions are kept, and %s", cause, lost)
}

func (s *Session) printNote(text string) { s.output.Stream(process.Stderr, "note: "+text+"\n") }
