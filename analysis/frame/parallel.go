package frame

import (
	"runtime"
	"sync"
)

// minParallelRows is the least number of rows that is worth a goroutine.
const minParallelRows = 1 << 15

// parallelFor splits [0, count) into ranges and processes them in parallel. rowCount is the
// total work in rows.
func parallelFor(count, rowCount int, process func(start, end int)) {
	workerCount := min(runtime.GOMAXPROCS(0), rowCount/minParallelRows, count)
	if workerCount <= 1 {
		process(0, count)
		return
	}
	var group sync.WaitGroup
	for worker := range workerCount {
		group.Go(func() { process(count*worker/workerCount, count*(worker+1)/workerCount) })
	}
	group.Wait()
}

func parallelRows(rowCount int, process func(start, end int)) {
	parallelFor(rowCount, rowCount, process)
}
