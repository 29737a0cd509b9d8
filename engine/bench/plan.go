// Package bench times the engine, other programs and running servers: in this process, in
// subprocesses, or on a Slurm cluster. It returns the raw runs that package analysis works on.
package bench

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/decodelab/decodelab/engine/bench/internal/redact"
)

// Plan is what to time, and how often.
type Plan struct {
	Workloads []Workload
	// Pairs is the number of matched processes in Paired. The default is 12.
	Pairs int
	// Rounds is the number of processes for each workload in Sweep. The default is 1.
	Rounds int `json:",omitempty"`
	// Each process makes Warmups untimed calls (default 2), then Calls timed ones (default 3).
	Warmups, Calls int
	// File, for Paired and Sweep, is a run file to which each process is appended as it ends. If it
	// has a part of the same experiment, only the remaining and the failed processes are run.
	// Without File, an interrupted experiment is resumed from a checkpoint in the user's cache directory.
	File string
	// Slurm, if set, runs the experiment on a cluster.
	Slurm *Slurm
}

// maxTrials would take weeks to run.
const maxTrials = 1_000_000

// withDefaults validates the plan, and returns it with its defaults filled in.
func (p Plan) withDefaults() (Plan, error) {
	p.Pairs = cmp.Or(p.Pairs, 12)
	p.Rounds = cmp.Or(p.Rounds, 1)
	p.Warmups = cmp.Or(p.Warmups, 2)
	p.Calls = cmp.Or(p.Calls, 3)
	for _, count := range []struct {
		name       string
		value, min int
	}{
		{"the number of workloads", len(p.Workloads), 1},
		{"Pairs", p.Pairs, 2}, {"Rounds", p.Rounds, 1}, {"Warmups", p.Warmups, 1}, {"Calls", p.Calls, 1},
	} {
		if count.value < count.min {
			return p, fmt.Errorf("%s is %d; expected at least %d", count.name, count.value, count.min)
		}
	}
	if rounds := max(p.Pairs, p.Rounds); rounds > maxTrials/len(p.Workloads) {
		return p, fmt.Errorf("%d workloads in %d rounds exceed the limit of %d", len(p.Workloads), rounds, maxTrials)
	}
	p.Workloads = nameModels(p.Workloads)
	seen := map[string]bool{}
	for _, w := range p.Workloads {
		name := w.profile().String()
		if err := w.validate(); err != nil {
			return p, fmt.Errorf("workload {%s}: %w", name, err)
		}
		if seen[name] {
			return p, fmt.Errorf("two workloads are both {%s}; give them different names", name)
		}
		seen[name] = true
	}
	return p, nil
}

// nameModels numbers the models whose paths differ only in their directories, which are not stored.
func nameModels(workloads []Workload) []Workload {
	workloads = slices.Clone(workloads)
	names := map[string]string{}
	counts := map[string]int{}
	for i, w := range workloads {
		if w.ModelName != "" {
			continue
		}
		if _, found := names[w.Model]; !found {
			name := redact.ModelPath(w.Model)
			counts[name]++
			names[w.Model] = ""
			if counts[name] > 1 {
				names[w.Model] = fmt.Sprintf("%s #%d", name, counts[name])
			}
		}
		workloads[i].ModelName = names[w.Model]
	}
	return workloads
}
