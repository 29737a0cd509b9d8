// Package progress lets downloads and benchmarks report their progress to
// the Display in their context.
package progress

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"
)

// Status is the progress of a task. If Total is 0, Task is a log message.
type Status struct {
	Task        string
	Done, Total int64
	Unit        string // "MB", or empty for steps
	Elapsed     time.Duration
	// Detail describes the current step.
	Detail string
	// Important marks a message from Notify.
	Important bool
}

func (s Status) String() string {
	if s.Total == 0 {
		return s.Task
	}
	unit := strings.TrimRight(" "+s.Unit, " ")
	text := fmt.Sprintf("%s: %d of %d%s in %s", s.Task, s.Done, s.Total, unit, s.Elapsed.Round(100*time.Millisecond))
	if s.Done > 0 && s.Done < s.Total {
		left := time.Duration(float64(s.Elapsed) * float64(s.Total-s.Done) / float64(s.Done))
		text += fmt.Sprintf(", about %s left", max(left.Round(time.Second), time.Second))
	}
	if s.Detail != "" {
		text += "; " + s.Detail
	}
	return text
}

// Display is called once for each task. What it returns is called at the task's
// start and end, and between them at most twice a second, since drawing may compete
// for cores with a benchmark.
type Display func() func(Status)

const minUpdateInterval = 500 * time.Millisecond

type displayKey struct{}

// With returns a context whose tasks report to display.
func With(ctx context.Context, display Display) context.Context {
	return context.WithValue(ctx, displayKey{}, display)
}

// Log shows a message.
func Log(ctx context.Context, message string) {
	if display, _ := ctx.Value(displayKey{}).(Display); display != nil {
		display()(Status{Task: message})
	}
}

// Notify shows a message that must not be missed. Without a Display, it goes to standard error.
func Notify(ctx context.Context, message string) {
	if display, _ := ctx.Value(displayKey{}).(Display); display != nil {
		display()(Status{Task: message, Important: true})
	} else {
		fmt.Fprintln(os.Stderr, message)
	}
}

// Start begins a task, and returns the function that reports its progress.
func Start(ctx context.Context, task string, total int64, unit string) (report func(done int64)) {
	reportWithDetail := StartWithDetail(ctx, task, total, unit)
	return func(done int64) { reportWithDetail(done, "") }
}

// StartWithDetail is Start for a task that also describes its current step.
func StartWithDetail(ctx context.Context, task string, total int64, unit string) (report func(done int64, detail string)) {
	display, _ := ctx.Value(displayKey{}).(Display)
	if display == nil || total <= 0 {
		return func(int64, string) {}
	}
	show := display()
	status := Status{Task: task, Total: total, Unit: unit}
	start := time.Now()
	show(status)
	return func(done int64, detail string) {
		elapsed := time.Since(start)
		hasChanged := done != status.Done || detail != status.Detail
		if hasChanged && (done == total || elapsed-status.Elapsed >= minUpdateInterval) {
			status.Done = done
			status.Detail = detail
			status.Elapsed = elapsed
			show(status)
		}
	}
}
