package bench

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/decodelab/decodelab/analysis"
)

// results tracks which trials of an experiment have run.
type results struct {
	*runLog
	trials          []trial
	workloadIndexes map[string]int // by profile
	isDone          map[trial]bool
	doneCounts      []int // by workload
	// pendingCounts has each workload's trials that are still to run, and pendingCount their sum.
	pendingCounts []int
	pendingCount  int
	onChange      func()
}

func newResults(e experiment, log *runLog) *results {
	trials := e.listTrials()
	workloadCount := len(e.Plan.Workloads)
	r := &results{
		runLog:          log,
		trials:          trials,
		workloadIndexes: map[string]int{},
		isDone:          map[trial]bool{},
		doneCounts:      make([]int, workloadCount),
		pendingCounts:   slices.Repeat([]int{len(trials) / workloadCount}, workloadCount),
		pendingCount:    len(trials),
	}
	for i, workload := range e.Plan.Workloads {
		r.workloadIndexes[workload.profile().String()] = i
	}
	for _, p := range log.Processes {
		r.markDone(p)
	}
	return r
}

// findTrial returns the trial that a new process belongs to. A sweep's rounds are in file order.
func (r *results) findTrial(p analysis.Process) trial {
	t := trial{Workload: r.workloadIndexes[p.Profile.String()], Arm: p.Arm}
	if p.Pair != "" {
		t.Round, _ = strconv.Atoi(p.Pair) // labelTrial wrote it
	} else {
		t.Round = min(r.doneCounts[t.Workload], r.trials[len(r.trials)-1].Round)
	}
	return t
}

func (r *results) markDone(p analysis.Process) {
	t := r.findTrial(p)
	r.isDone[t] = true
	r.doneCounts[t.Workload]++
	count := min(1, r.pendingCounts[t.Workload])
	if p.Error != "" {
		count = r.pendingCounts[t.Workload]
	}
	r.pendingCounts[t.Workload] -= count
	r.pendingCount -= count
}

// add ignores a process whose trial is already done.
func (r *results) add(p analysis.Process) error {
	if r.isDone[r.findTrial(p)] {
		return nil
	}
	if err := r.append(p); err != nil {
		return err
	}
	r.markDone(p)
	r.onChange()
	return nil
}

func (r *results) listPending() []trial {
	return slices.DeleteFunc(slices.Clone(r.trials), func(t trial) bool {
		return r.isDone[t] || r.pendingCounts[t.Workload] == 0
	})
}

func (r *results) checkNotAllFailed() error {
	failedProfiles := map[string]bool{}
	var firstFailure error
	for _, p := range r.Processes {
		if p.Error == "" {
			continue
		}
		failedProfiles[p.Profile.String()] = true
		if firstFailure == nil {
			firstFailure = fmt.Errorf("first {%s}: %w", p.Profile, prefixWithArm(p.Arm, errors.New(p.Error)))
		}
	}
	if len(failedProfiles) < len(r.pendingCounts) {
		return nil
	}
	return fmt.Errorf("%w, %w", errAllFailed, firstFailure)
}
