package cellruntime

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"
)

// Cell is one execution of a cell.
type Cell struct {
	ctx     context.Context
	cancel  context.CancelFunc
	display func(values []any)

	// labels are profiler labels, which new goroutines inherit. They distinguish this cell's
	// goroutines from those that earlier cells left running.
	labels        atomic.Pointer[byte]
	declaredCount atomic.Int64
	interrupted   atomic.Bool
	abandoned     atomic.Bool
	ended         atomic.Bool
}

var (
	current  atomic.Pointer[Cell]
	stopping atomic.Pointer[Cell]
	// interruptedCells were interrupted and have not returned yet. It is nil if there are none.
	interruptedCells atomic.Pointer[[]*Cell]
	interruptedMutex sync.Mutex
	// pendingFlags is the only word that Poll reads in the common case.
	pendingFlags atomic.Uint32
)

const (
	interruptFlag = 1 << iota
	stackOverflowFlag
)

//go:linkname getLabels runtime/pprof.runtime_getProfLabel
func getLabels() unsafe.Pointer

//go:linkname setLabels runtime/pprof.runtime_setProfLabel
func setLabels(unsafe.Pointer)

// NewCell creates the current cell. Only an interrupt cancels its context, because its goroutines
// may outlive it.
func NewCell(ctx context.Context, display func(values []any)) *Cell {
	c := &Cell{display: display}
	c.ctx, c.cancel = context.WithCancel(ctx)
	current.Store(c)
	return c
}

// Run runs entry. The goroutines that inherit the caller's profiler labels belong to the cell.
func (c *Cell) Run(entry func(*Cell)) {
	c.labels.Store((*byte)(getLabels()))
	defer func() {
		c.ended.Store(true)
		c.updateInterruptedCells()
	}()
	entry(c)
}

// updateInterruptedCells is correct whether the interrupt or the cell's return comes first.
func (c *Cell) updateInterruptedCells() {
	interruptedMutex.Lock()
	defer interruptedMutex.Unlock()
	var all []*Cell
	if previous := interruptedCells.Load(); previous != nil {
		all = slices.DeleteFunc(slices.Clone(*previous), func(other *Cell) bool { return other == c })
	}
	if c.interrupted.Load() && !c.ended.Load() {
		all = append(all, c)
	}
	if len(all) == 0 {
		interruptedCells.Store(nil)
	} else {
		interruptedCells.Store(&all)
	}
}

// CheckInterrupt is inserted after each statement that can block. It exits the goroutine if its cell
// was interrupted while it was blocked.
func CheckInterrupt() {
	if all := interruptedCells.Load(); all != nil {
		exitIfInterrupted(*all)
	}
}

func exitIfInterrupted(all []*Cell) {
	for _, c := range all {
		if labels := (*byte)(getLabels()); labels != nil && labels == c.labels.Load() && isCellGoroutine() {
			exitGoroutine()
		}
	}
}

// isCellGoroutine is false for goroutines that only inherited the cell's labels. A library may have
// started those to serve later cells too.
func isCellGoroutine() bool {
	counters := make([]uintptr, stackOverflowDepth)
	for frames := runtime.CallersFrames(counters[:runtime.Callers(0, counters)]); ; {
		if frame, more := frames.Next(); frame.Function == Path+".(*Cell).Run" || !more {
			return more
		}
	}
}

// Interrupt makes the cell's goroutines exit at their next poll, until Abandon is called.
func (c *Cell) Interrupt() {
	c.interrupted.Store(true)
	c.updateInterruptedCells()
	stopping.Store(c)
	pendingFlags.Or(interruptFlag)
	c.cancel()
}

// Abandon keeps a blocked cell from declaring or displaying anything if it is unblocked later.
func (c *Cell) Abandon() {
	c.abandoned.Store(true)
	if stopping.CompareAndSwap(c, nil) {
		pendingFlags.And(^uint32(interruptFlag))
	}
}

// DeclaredCount counts the variable declarations that have run.
func (c *Cell) DeclaredCount() int { return int(c.declaredCount.Load()) }

// MarkDeclared is called after a declaration's values are evaluated and before its variables are assigned.
func (c *Cell) MarkDeclared(declarations int) {
	if c.abandoned.Load() {
		exitGoroutine()
	}
	c.declaredCount.Store(int64(declarations))
}

// Poll is the interrupt check in the cell's top-level statements and loops.
func (c *Cell) Poll() {
	if c.interrupted.Load() {
		exitGoroutine()
	}
}

// Poll is the interrupt and stack overflow check at the start of functions and their loop bodies.
func Poll() {
	if pendingFlags.Load() != 0 {
		handlePendingFlags()
	}
}

// stackOverflowDepth is a frame count that only the overflowing goroutine reaches.
const stackOverflowDepth = 10_000

func handlePendingFlags() {
	labels := (*byte)(getLabels())
	if c := stopping.Load(); c != nil && labels != nil && labels == c.labels.Load() {
		exitGoroutine()
	}
	if pendingFlags.Load()&stackOverflowFlag != 0 && runtime.Callers(stackOverflowDepth, make([]uintptr, 1)) > 0 {
		SetStackOverflowFlag(false) // deferred calls run at the same depth
		panic("stack overflow")
	}
}

// SetStackOverflowFlag makes a goroutine in unbounded recursion panic at its next poll.
func SetStackOverflowFlag(on bool) {
	if on {
		pendingFlags.Or(stackOverflowFlag)
	} else {
		pendingFlags.And(^uint32(stackOverflowFlag))
	}
}

// exitGoroutine cannot be recovered from. It clears the labels, so that deferred calls run to completion.
func exitGoroutine() {
	setLabels(nil)
	runtime.Goexit()
}

// Result returns a function that takes the values of the cell's last expression. If fallible is set,
// the last value is an error, which fails the cell unless it is nil.
func (c *Cell) Result(show, fallible bool) func(values ...any) {
	return func(values ...any) {
		c.Poll()
		if fallible {
			last := len(values) - 1
			if err, failed := values[last].(error); failed {
				panic(Failure{err})
			}
			values = values[:last]
		}
		if show && len(values) > 0 {
			c.display(values)
		}
	}
}
