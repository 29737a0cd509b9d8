package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/decodelab/decodelab/analysis"
	"github.com/decodelab/decodelab/engine/bench/internal/loadgen"
	"github.com/decodelab/decodelab/engine/progress"
)

// MaxLoad is the result of FindMaxLoad.
type MaxLoad struct {
	// Kind is "concurrency" or "request_rate".
	Kind string
	// Highest is the highest level that met the limits, and Exceeded the lowest that did not.
	// Each is 0 if there was no such level.
	Highest, Exceeded float64
	// Runs has a round for each level, in the order of the search.
	Runs *analysis.Runs
}

func (m *MaxLoad) String() string {
	switch {
	case m.Highest == 0:
		return fmt.Sprintf("no load meets the limits, not even %s %g", m.Kind, m.Exceeded)
	case m.Exceeded == 0:
		return fmt.Sprintf("%s %g, the top of the search range, meets the limits", m.Kind, m.Highest)
	}
	return fmt.Sprintf("%s %g meets the limits, and %g does not", m.Kind, m.Highest, m.Exceeded)
}

// FindMaxLoad searches for the highest concurrency or rate at which Load.Attainment of the requests
// meet Load.Limits. The plan comes from Load.Plan: its first level is the bottom of the search range,
// and a second level is the top (default: 1024 times the first). The search doubles the load until it
// exceeds the limits, then bisects to within 5%. It resumes as Sweep does.
func FindMaxLoad(ctx context.Context, server Server, plan Plan) (*MaxLoad, error) {
	e, err := newExperiment(ctx, plan, map[analysis.Arm]Arm{"": server})
	if err != nil {
		return nil, err
	}
	s, err := newLoadSearch(e)
	if err != nil {
		return nil, err
	}
	s.log, err = e.openRunLog(ctx, "search")
	if err != nil {
		return nil, err
	}
	s.Runs = s.log.Runs
	s.log.reportReuse(ctx, "the search continues from them")
	return &s.MaxLoad, s.log.close(ctx, s.run(ctx))
}

type loadSearch struct {
	MaxLoad
	experiment  experiment
	template    Workload
	bottom, top float64
	log         *runLog
}

func newLoadSearch(e experiment) (*loadSearch, error) {
	first, last := e.Plan.Workloads[0], e.Plan.Workloads[len(e.Plan.Workloads)-1]
	switch {
	case first.Load == nil || last.Load == nil:
		return nil, errors.New("a search requires a plan from Load.Plan")
	case first.Load.Limits == analysis.Limits{}:
		return nil, errors.New("a search requires a limit on TTFT, TPOT or end-to-end latency")
	case len(e.Plan.Workloads) > 2 || len(first.Load.Rates) != len(last.Load.Rates):
		return nil, errors.New("a search takes one or two concurrencies, or one or two rates")
	case e.Plan.Rounds > 1:
		return nil, fmt.Errorf("the plan has %d Rounds; a search runs one at each level", e.Plan.Rounds)
	}
	s := &loadSearch{experiment: e, template: first}
	var limit float64
	if first.Load.Rates != nil {
		s.Kind = "request_rate"
		s.bottom, s.top = first.Load.Rates[0], last.Load.Rates[0]
		limit = maxRate
	} else {
		s.Kind = "concurrency"
		s.bottom, s.top = float64(first.Load.Concurrency[0]), float64(last.Load.Concurrency[0])
		limit = loadgen.MaxConcurrency
	}
	s.bottom, s.top = min(s.bottom, s.top), max(s.bottom, s.top)
	if s.bottom == s.top {
		s.top = min(1024*s.bottom, limit)
	}
	return s, nil
}

func (s *loadSearch) run(ctx context.Context) error {
	const maxBisections = 5
	maxSteps := int64(math.Ceil(math.Log2(s.top/s.bottom))) + 1 + maxBisections
	report := progress.StartWithDetail(ctx, "search", maxSteps, "")
	defer report(maxSteps, "")
	level := s.bottom
	for step := int64(0); level > 0; step++ {
		p, err := s.measureLevel(ctx, level, func(detail string) {
			report(step, fmt.Sprintf("%s %g on %s", s.Kind, level, detail))
		})
		if err != nil {
			return err
		}
		if p.Error != "" && s.Highest == 0 {
			return fmt.Errorf("%w, first {%s}: %s", errAllFailed, p.Profile, p.Error)
		}
		if p.Round != nil && p.Round.Attainment() >= cmp.Or(s.template.Load.Attainment, 0.9) {
			s.Highest = level
		} else {
			s.Exceeded = level
		}
		level = s.nextLevel()
	}
	return nil
}

// nextLevel returns 0 when the search has finished.
func (s *loadSearch) nextLevel() float64 {
	const tolerance = 0.05
	switch {
	case s.Highest == 0 || s.Highest == s.top:
		return 0
	case s.Exceeded == 0:
		return min(2*s.Highest, s.top)
	}
	middle := (s.Highest + s.Exceeded) / 2
	if s.Kind == "concurrency" {
		middle = math.Floor(middle)
	}
	if middle == s.Highest || s.Exceeded <= s.Highest*(1+tolerance) {
		return 0
	}
	return middle
}

// measureLevel returns the run file's round for level, if it has one, and otherwise runs it.
func (s *loadSearch) measureLevel(
	ctx context.Context, level float64, showDetail func(string),
) (p analysis.Process, err error) {
	leveled := s.template.Load.withLevel(nil, []float64{level})
	if s.Kind == "concurrency" {
		leveled = s.template.Load.withLevel([]int{int(level)}, nil)
	}
	w := s.template
	w.Load, w.PromptTokens, w.NewTokens = leveled.Load, leveled.PromptTokens, leveled.NewTokens
	if err := w.validate(); err != nil {
		return p, fmt.Errorf("workload {%s}: %w", w.profile(), err)
	}
	hasProfile := func(p analysis.Process) bool { return p.Profile.String() == w.profile().String() }
	if !slices.ContainsFunc(s.log.Processes, hasProfile) {
		e := s.experiment
		e.Plan.Workloads = []Workload{w}
		if err := e.runLocally(ctx, []trial{{}}, s.log.append, showDetail); err != nil {
			return p, err
		}
	}
	return s.log.Processes[slices.IndexFunc(s.log.Processes, hasProfile)], nil
}
