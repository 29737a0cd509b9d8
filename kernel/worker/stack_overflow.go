package worker

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/decodelab/decodelab/kernel/internal/cellruntime"
)

const (
	// stackBytesThreshold is crossed when a stack doubles to 512 MiB. The runtime terminates the process two
	// doublings later, at maxStackBytes, which takes many times stackPollInterval.
	stackBytesThreshold = 512 << 20
	maxStackBytes       = 1 << 30
	stackPollInterval   = 40 * time.Millisecond
	// stackBytesPerGoroutine is added to the threshold, since many small stacks are not an overflow.
	stackBytesPerGoroutine = 64 << 10
)

// watchStacks turns unbounded recursion into a panic, which preserves the variables.
func watchStacks() (stop func()) {
	debug.SetMaxStack(maxStackBytes)
	stopped := make(chan struct{})
	go func() {
		defer cellruntime.SetStackOverflowFlag(false)
		sample := []metrics.Sample{{Name: "/memory/classes/heap/stacks:bytes"}}
		ticks := time.Tick(stackPollInterval)
		wasExceeded := false
		for {
			select {
			case <-stopped:
				return
			case <-ticks:
			}
			metrics.Read(sample)
			threshold := stackBytesThreshold + stackBytesPerGoroutine*runtime.NumGoroutine()
			exceeded := sample[0].Value.Uint64() > uint64(threshold)
			if exceeded != wasExceeded {
				cellruntime.SetStackOverflowFlag(exceeded)
				wasExceeded = exceeded
			}
		}
	}()
	return func() { close(stopped) }
}
