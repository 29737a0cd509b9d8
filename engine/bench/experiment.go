package bench

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/decodelab/decodelab/analysis"
	"github.com/decodelab/decodelab/engine"
	"github.com/decodelab/decodelab/engine/bench/internal/hostinfo"
	"github.com/decodelab/decodelab/engine/bench/internal/redact"
	"github.com/decodelab/decodelab/engine/progress"
)

// Paired times two arms against each other. Each measurement is a subprocess, or for a Server
// a round of requests. The arms are interleaved in the order AB, BA, BA, AB, and the workloads
// rotate each round, so that drift favors neither arm.
//
// A workload that fails is recorded and the others continue; it is an error if all fail.
// With an error it also returns what was measured.
func Paired(ctx context.Context, baseline, candidate Arm, plan Plan) (*analysis.Runs, error) {
	return runExperiment(ctx, plan, map[analysis.Arm]Arm{analysis.Baseline: baseline, analysis.Candidate: candidate})
}

// Sweep times each workload in one subprocess, or for a Server in one round of requests.
// Failures are handled as in Paired.
func Sweep(ctx context.Context, arm Arm, plan Plan) (*analysis.Runs, error) {
	return runExperiment(ctx, plan, map[analysis.Arm]Arm{"": arm})
}

// experiment is plain data, so that a cluster node can run a part of it.
type experiment struct {
	Arms map[analysis.Arm]arm
	Plan Plan
}

// trial is one process of an experiment.
type trial struct {
	Workload, Round int
	Arm             analysis.Arm
}

func runExperiment(ctx context.Context, plan Plan, arms map[analysis.Arm]Arm) (*analysis.Runs, error) {
	e, err := newExperiment(ctx, plan, arms)
	if err != nil {
		return nil, err
	}
	log, err := e.openRunLog(ctx, nil)
	if err != nil {
		return nil, err
	}
	results := newResults(e, log)
	pending := results.listPending()
	log.reportReuse(ctx, fmt.Sprintf("%d left to run", len(pending)))
	task := "processes"
	if e.hasServer() {
		task = "rounds"
	}
	report := progress.StartWithDetail(ctx, task, int64(len(pending)), "")
	showProgress := func(detail string) { report(int64(len(pending)-results.pendingCount), detail) }
	results.onChange = func() { showProgress("") }
	if plan.Slurm != nil {
		err = e.runOnSlurm(ctx, results)
	} else {
		err = e.runLocally(ctx, pending, results.add, showProgress)
	}
	if err == nil {
		err = results.checkNotAllFailed()
	}
	return log.Runs, log.close(ctx, err)
}

func newExperiment(ctx context.Context, plan Plan, arms map[analysis.Arm]Arm) (e experiment, err error) {
	e.Plan, err = plan.withDefaults()
	if err != nil {
		return e, err
	}
	if plan.Slurm != nil && plan.File == "" {
		return e, errors.New("an experiment on Slurm requires a run file, in a directory that the nodes share")
	}
	if plan.Rounds > 1 && (plan.Slurm != nil || len(arms) == 2) {
		return e, fmt.Errorf("the plan has %d Rounds, which apply only to a Sweep without Slurm", plan.Rounds)
	}
	e.Arms = map[analysis.Arm]arm{}
	for _, name := range slices.Sorted(maps.Keys(arms)) {
		e.Arms[name], err = newArm(ctx, arms[name], e.Plan)
		if err != nil {
			return e, prefixWithArm(name, err)
		}
	}
	if !e.isPaired() {
		e.Plan.Pairs = 0
		return e, nil
	}
	a, b := e.Arms[analysis.Baseline], e.Arms[analysis.Candidate]
	armsDiffer := func(w Workload) bool { return w.configure(a.Config) != w.configure(b.Config) }
	if a.isEngine() && b.isEngine() && a.Config != b.Config && !slices.ContainsFunc(plan.Workloads, armsDiffer) {
		return e, fmt.Errorf("every workload overrides the difference between %s and %s", a.describe(nil), b.describe(nil))
	}
	return e, nil
}

func prefixWithArm(name analysis.Arm, err error) error {
	if name == "" {
		return err
	}
	return fmt.Errorf("%s: %w", name, err)
}

func (e experiment) isPaired() bool { return len(e.Arms) == 2 }

func (e experiment) hasServer() bool {
	return slices.ContainsFunc(e.armOrder(0), func(name analysis.Arm) bool { return e.Arms[name].server != nil })
}

func (e experiment) armOrder(round int) []analysis.Arm {
	switch {
	case !e.isPaired():
		return []analysis.Arm{""}
	case round%4 == 1 || round%4 == 2:
		return []analysis.Arm{analysis.Candidate, analysis.Baseline}
	}
	return []analysis.Arm{analysis.Baseline, analysis.Candidate}
}

func (e experiment) listTrials() (trials []trial) {
	for round := range cmp.Or(e.Plan.Pairs, e.Plan.Rounds) {
		for i := range e.Plan.Workloads {
			for _, name := range e.armOrder(round) {
				trials = append(trials, trial{(i + round) % len(e.Plan.Workloads), round, name})
			}
		}
	}
	return trials
}

func (e experiment) newRedactor() *redact.Redactor {
	models := map[string]bool{}
	var commands [][]string
	for _, a := range e.Arms {
		commands = append(commands, a.Command)
		models[a.Config.Draft] = true
		if a.server != nil {
			models[a.server.Model] = true
		}
		for _, w := range e.Plan.Workloads {
			models[w.configure(a.Config).Model] = true
		}
	}
	return redact.New(slices.Collect(maps.Keys(models)), commands...)
}

// makeProtocol describes the experiment. Its digest also covers extraSettings, unless that is nil.
func (e experiment) makeProtocol(ctx context.Context, extraSettings any) (p analysis.Protocol, err error) {
	p = analysis.Protocol{
		Pairs: e.Plan.Pairs, Warmups: e.Plan.Warmups, Calls: e.Plan.Calls, Place: hostinfo.Machine().Processor,
	}
	if e.isPaired() {
		p.Order = "AB BA BA AB"
	}
	if e.Plan.Slurm != nil {
		p.Place = "Slurm"
	}
	redactor := e.newRedactor()
	var descriptions, programDigests []string
	settings := []any{e.Plan.Workloads}
	for _, name := range e.armOrder(0) {
		a := e.Arms[name]
		descriptions = append(descriptions, a.describe(redactor))
		if a.server != nil {
			settings = append(settings, a.server.listSettings())
			continue
		}
		// A digest of a weak password could be reversed, and a new key should not prevent a resume.
		settings = append(settings, a.Config, redact.MaskSecrets(a.Command))
		digest, err := digestFile(ctx, a.Program)
		if err != nil {
			return p, prefixWithArm(name, err)
		}
		programDigests = append(programDigests, digest)
	}
	if e.Plan.Rounds > 1 || extraSettings != nil {
		settings = append(settings, e.Plan.Rounds, extraSettings)
	}
	text, err := json.Marshal(settings)
	p.Arms = strings.Join(descriptions, " against ")
	p.Programs = strings.Join(programDigests, " and ")
	p.Digest = fmt.Sprintf("%x", sha256.Sum256(text))
	return p, err
}

// runLocally skips the remaining trials of a workload after its first failure.
func (e experiment) runLocally(
	ctx context.Context, trials []trial, record func(analysis.Process) error, showDetail func(string),
) error {
	gpuBytes := engine.HeldGPUBytes()
	if gpuBytes > 0 && len(trials) > 0 {
		progress.Notify(ctx, fmt.Sprintf(
			"this process has %.4g MB of GPU memory allocated, which the arms cannot use; Close its models to free it",
			float64(gpuBytes)/1e6))
	}
	redactor := e.newRedactor()
	failedWorkloads := map[int]bool{}
	for _, t := range trials {
		if failedWorkloads[t.Workload] {
			continue
		}
		p, err := e.runTrial(ctx, t, showDetail)
		if err != nil {
			return err
		}
		failedWorkloads[t.Workload] = p.Error != ""
		if p.Counters != nil && gpuBytes > 0 {
			p.Counters["caller_gpu_bytes"] = int(gpuBytes)
		}
		if err := record(e.labelTrial(t, p, redactor)); err != nil {
			return err
		}
	}
	return nil
}

func (e experiment) runTrial(ctx context.Context, t trial, showDetail func(string)) (analysis.Process, error) {
	a := e.Arms[t.Arm]
	workload := e.Plan.Workloads[t.Workload]
	if a.server != nil {
		return a.server.runRound(ctx, workload, e.Plan, t.Round, showDetail)
	}
	return a.runSubprocess(ctx, job{
		Plan:           Plan{Workloads: []Workload{workload}, Warmups: e.Plan.Warmups, Calls: e.Plan.Calls},
		DigestWeights:  t.Round == 0,
		MeasuresEnergy: !e.isPaired(),
	})
}

// labelTrial gives a process its identity in the experiment, and redacts it for the run file.
func (e experiment) labelTrial(t trial, p analysis.Process, redactor *redact.Redactor) analysis.Process {
	p.Profile = e.Plan.Workloads[t.Workload].profile()
	p.Arm = t.Arm
	p.Pair = ""
	if e.isPaired() {
		p.Pair = strconv.Itoa(t.Round)
	}
	p.Origin = analysis.Process{}.Origin
	p.Setup.Model = redact.ModelPath(p.Setup.Model)
	p.Error = redactor.Text(p.Error)
	p.Note = redactor.Text(p.Note)
	p.Settings = maps.Clone(p.Settings)
	for name, value := range p.Settings {
		p.Settings[name] = redactor.Setting(name, value)
	}
	return p
}
