package cpu

import (
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"
)

const (
	// minParallelWork is the number of multiply-adds below which handing work to
	// another core costs more than it saves.
	minParallelWork = 200_000
	// workerIdleTimeout exceeds the gaps within a request, so that workers keep spinning
	// during a request and exit soon after it.
	workerIdleTimeout = 500 * time.Microsecond
	spinsPerYield     = 1 << 14
)

// threadPool spreads tasks over spinning goroutines, since a decode step has about a
// hundred parallel regions and waking a thread takes as long as one of them. Each thread starts
// on its own range of tasks, so that it reads weights sequentially, and then steals from
// the other ranges. A descheduled worker therefore delays at most one task.
type threadPool struct {
	ranges []taskRange // by thread; the caller is thread 0
	task   func(index, thread int)

	_          cpu.CacheLinePad
	unfinished atomic.Int64
	_          cpu.CacheLinePad
}

// taskRange is the tasks from end-unclaimed up to end.
type taskRange struct {
	unclaimed atomic.Int64
	end       int
	running   atomic.Bool
	_         cpu.CacheLinePad
}

func newThreadPool(threads int) *threadPool { return &threadPool{ranges: make([]taskRange, threads)} }

func (p *threadPool) threadCount() int { return len(p.ranges) }

// run calls task for each index below tasks, and waits. work estimates the
// multiply-adds in all of them. Calls to run must not overlap.
func (p *threadPool) run(tasks, work int, task func(index, thread int)) {
	if tasks == 1 || work < minParallelWork || p.threadCount() == 1 {
		for index := range tasks {
			task(index, 0)
		}
		return
	}
	p.task = task
	p.unfinished.Store(int64(tasks))
	threads := min(tasks, p.threadCount())
	for thread, end := threads-1, tasks; thread >= 0; thread-- {
		s := &p.ranges[thread]
		start := (thread*tasks + threads - 1) / threads
		s.end = end
		s.unclaimed.Store(int64(end - start))
		end = start
		if thread > 0 && !s.running.Load() {
			s.running.Store(true)
			go p.runWorker(thread)
		}
	}
	p.drain(0)
	for spins := 1; p.unfinished.Load() > 0; spins++ {
		if spins%spinsPerYield == 0 {
			runtime.Gosched()
		}
	}
	p.task = nil // it would keep the last batch alive
}

// drain runs tasks until all are claimed.
func (p *threadPool) drain(thread int) {
	var finished int64
	for i := range p.ranges {
		s := &p.ranges[(thread+i)%len(p.ranges)]
		for remaining := s.unclaimed.Load(); remaining > 0; remaining = s.unclaimed.Load() {
			if s.unclaimed.CompareAndSwap(remaining, remaining-1) {
				p.task(s.end-int(remaining), thread)
				finished++
			}
		}
	}
	p.unfinished.Add(-finished)
}

func (p *threadPool) runWorker(thread int) {
	defer p.ranges[thread].running.Store(false)
	var idleSince time.Time
	for spins := 1; ; spins++ {
		switch {
		case p.ranges[thread].unclaimed.Load() > 0:
			p.drain(thread)
			spins = 0
		case spins == spinsPerYield:
			idleSince = time.Now()
		case spins%spinsPerYield == 0:
			if time.Since(idleSince) > workerIdleTimeout {
				return
			}
			runtime.Gosched()
		}
	}
}
