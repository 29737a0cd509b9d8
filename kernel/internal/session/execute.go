package session

import (
	"cmp"
	"context"
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/decodelab/decodelab/kernel/internal/cells"
	"github.com/decodelab/decodelab/kernel/internal/magics"
	"github.com/decodelab/decodelab/kernel/internal/process"
	"github.com/decodelab/decodelab/kernel/internal/toolchain"
	"github.com/decodelab/decodelab/kernel/internal/wire"
)

// Cell is a request to execute a cell.
type Cell struct {
	// Label names the cell in errors.
	Label, Text string
	// ID identifies the cell across edits. It is empty if the front end sends none.
	ID string
	// AllowStdin is set if the user can answer a prompt.
	AllowStdin bool
}

// execution is the state of one running cell, including what its magic commands have set.
type execution struct {
	*Session
	ctx        context.Context
	cell       cells.Cell
	allowStdin bool

	args        []string
	test, timed bool
	compiled    bool
	nextShell   process.Options
	elapsed     time.Duration // in the worker
}

// helpQueryPattern matches a name with a question mark before or after it.
var helpQueryPattern = regexp.MustCompile(`^\s*(?:\?\s*([\pL\pN_.]+)|([\pL\pN_.]+)\?)\s*$`)

// MarkCellsDeleted makes the next cell remove what the cells with these ids declared.
func (s *Session) MarkCellsDeleted(ids []string) { s.deletedIDs = append(s.deletedIDs, ids...) }

// Execute runs a cell, and interrupts it if ctx is canceled. For a help query it returns a pager page.
func (s *Session) Execute(ctx context.Context, cell Cell) (page string, failure *Error) {
	defer func() {
		if recovered := recover(); recovered != nil {
			failure = NewInternalError(recovered)
		}
	}()
	if match := helpQueryPattern.FindStringSubmatch(cell.Text); match != nil {
		name := match[1] + match[2]
		page = s.Inspect(ctx, name, len(name))
		if page == "" {
			return "", &Error{Name: "NotFound", Message: "undefined: " + name}
		}
		return page, nil
	}
	s.running.Lock()
	defer s.running.Unlock()
	code, commands := magics.Split(cell.Text)
	e := &execution{
		Session:    s,
		ctx:        ctx,
		cell:       cells.Cell{Label: cell.Label, Text: cell.Text, Code: code, ID: cell.ID},
		allowStdin: cell.AllowStdin,
	}
	start := time.Now()
	err := e.execute(commands)
	if e.timed {
		e.printTiming(time.Since(start))
	}
	return "", s.toError(ctx, errors.Join(err, s.output.captureTo(nil)))
}

func (e *execution) printTiming(total time.Duration) {
	overhead := "prepare"
	if e.compiled {
		overhead = "build and load"
	}
	e.printLine("took %s, and %s to %s", roundDuration(e.elapsed), roundDuration(total-e.elapsed), overhead)
}

// roundDuration rounds d to three significant digits.
func roundDuration(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d >= 1000*unit {
		unit *= 10
	}
	return d.Round(unit)
}

func (e *execution) execute(commands []magics.Command) error {
	if len(commands) == 0 && cells.IsEmpty(e.cell.Code) && e.cell.ID == "" {
		return nil
	}
	if err := e.ensureWorker(e.ctx); err != nil {
		return err
	}
	for i, command := range commands {
		if magics.TakesCell(command.Name) && (i > 0 || !cells.IsEmpty(e.cell.Code)) {
			return &Error{Name: "CommandError", Message: command.Name + " must be the first line of its cell"}
		}
	}
	if err := e.removeDeletedCells(); err != nil {
		return err
	}
	for _, command := range commands {
		if err := e.runCommand(command); err != nil {
			return err
		}
	}
	if cells.IsEmpty(e.cell.Code) && !e.test {
		if !e.cells.HasDeclarationsFrom([]string{e.cell.ID}) {
			return nil
		}
		return e.runInWorker(e.compileCell) // removes what the cell used to declare
	}
	if err := e.tools.Refresh(e.ctx); err != nil {
		return err
	}
	if e.test || len(e.goFlags) > 0 {
		return e.runStandalone()
	}
	if err := e.installDeferred(); err != nil {
		return err
	}
	return e.runInWorker(e.compileCell)
}

func (e *execution) compileCell() (*cells.Program, error) { return e.cells.Compile(e.ctx, e.cell) }

// removeDeletedCells runs separately from the cell, so that a deletion takes effect even if the cell fails.
func (e *execution) removeDeletedCells() error {
	// The front end reports a cell that was cut and pasted as deleted, and may keep its id.
	ids := slices.DeleteFunc(e.deletedIDs, func(id string) bool { return id == e.cell.ID })
	e.deletedIDs = ids
	if e.cells.HasDeclarationsFrom(ids) {
		deletion := cells.Cell{Label: "deleted cells", DeletedIDs: ids}
		if err := e.runInWorker(func() (*cells.Program, error) { return e.cells.Compile(e.ctx, deletion) }); err != nil {
			return err
		}
	}
	e.deletedIDs = nil
	return nil
}

// installDeferred loads the declarations of earlier standalone programs into the worker.
func (e *execution) installDeferred() error {
	if !e.cells.HasDeferred() {
		return nil
	}
	err := e.runInWorker(func() (*cells.Program, error) { return e.cells.CompileDeferred(e.ctx) })
	if e.ctx.Err() != nil {
		return cmp.Or(err, e.ctx.Err())
	}
	e.cells.DropDeferred()
	if err != nil {
		e.printNote("some declarations of earlier standalone programs were dropped: " + e.toError(e.ctx, err).Error())
	}
	return nil
}

func (e *execution) runJob(job wire.Job, options process.Options) (wire.Outcome, error) {
	job.AllowStdin = e.allowStdin
	outcome, err := e.run(e.ctx, job, options)
	e.elapsed += outcome.Elapsed
	return outcome, err
}

// compileAllVariable, if it is set in the environment, disables the interpreter.
const compileAllVariable = "DECODELAB_COMPILE_ALL"

// runInWorker restarts the worker if a loaded package is stale and no variable would be lost.
func (e *execution) runInWorker(compile func() (*cells.Program, error)) error {
	err := e.compileAndRun(compile)
	stale, isStale := errors.AsType[toolchain.StalePackagesError](err)
	if !isStale || e.cells.HasVariables() {
		return err
	}
	wasUsed := e.workerUsed
	message := e.discardWorker(stale)
	if wasUsed {
		e.printNote("restarted, since " + message)
	}
	return e.compileAndRun(compile)
}

func (e *execution) compileAndRun(compile func() (*cells.Program, error)) error {
	if err := e.ensureWorker(e.ctx); err != nil {
		return err
	}
	program, err := compile()
	if err != nil {
		return err
	}
	printNotes := sync.OnceFunc(func() {
		for _, note := range program.Notes {
			e.printNote(note)
		}
	})
	run := func(job wire.Job) (loaded bool, err error) {
		printNotes()
		e.workerUsed = true
		job.Args = e.args
		outcome, err := e.runJob(job, process.Options{})
		if outcome.Loaded {
			e.cells.Commit(program, outcome.DeclaredCount)
		}
		return outcome.Loaded, err
	}
	if program.IR != nil && os.Getenv(compileAllVariable) == "" && e.tools.IsCurrent(program.Imports) {
		if loaded, err := run(wire.Job{IR: program.IR}); loaded || err != nil {
			return err
		}
	}

	e.compiled = true
	plugin, err := e.tools.BuildPlugin(e.ctx, program.Source, program.Imports)
	if err != nil {
		return err
	}
	defer os.Remove(plugin)
	_, err = run(wire.Job{Plugin: plugin})
	return err
}

// runStandalone runs the cell as a separate program, because a plugin must use the worker's build flags.
func (e *execution) runStandalone() error {
	program, err := e.cells.Standalone(e.ctx, e.cell, e.test)
	if err != nil {
		return err
	}
	executable, err := e.tools.BuildProgram(e.ctx, program.Source, e.test, e.goFlags)
	if err != nil {
		return err
	}
	e.cells.DeferDeclarations(program)
	e.compiled = true
	if e.test && len(e.args) == 0 {
		e.args = testArgs(program.Tests)
	}
	_, err = e.runJob(wire.Job{Args: append([]string{executable}, e.args...)}, process.Options{Displays: true})
	return err
}

// testArgs selects the named tests and benchmarks, or all tests if names is empty.
func testArgs(names []string) []string {
	args := []string{"-test.v"}
	pattern := "^(" + strings.Join(names, "|") + ")$"
	if len(names) > 0 {
		args = append(args, "-test.run="+pattern)
	}
	if slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, "Benchmark") }) {
		args = append(args, "-test.bench="+pattern)
	}
	return args
}
