package bench

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/decodelab/decodelab/analysis"
	"github.com/decodelab/decodelab/engine/bench/internal/slurm"
	"github.com/decodelab/decodelab/engine/bench/internal/subprocess"
)

// Slurm runs an experiment as a job array. A task is one workload, so both of its arms run on one node.
type Slurm struct {
	// Options are sbatch's, such as "--gpus=1" or "--exclusive".
	Options []string
	// MaxRunning, unless it is 0, limits the tasks that run concurrently.
	MaxRunning int
	// Binary is the decodelab that the nodes run. The default is this one.
	Binary string
}

// TaskCommand is the subcommand of decodelab that calls ServeTask.
const TaskCommand = "bench-task"

// task is what one job of the array runs.
type task struct {
	Experiment experiment
	Trials     []trial
}

// ServeTask is a node's side of an experiment. It writes one JSON line for each process.
func ServeTask(ctx context.Context, in io.Reader, out io.Writer) error {
	var t task
	if err := json.NewDecoder(in).Decode(&t); err != nil {
		return fmt.Errorf("reading the task: %w", err)
	}
	record := func(p analysis.Process) error { return json.NewEncoder(out).Encode(p) }
	return t.Experiment.runLocally(ctx, t.Trials, record, func(string) {})
}

// cluster is an experiment on Slurm.
type cluster struct {
	experiment
	results *results
	jobs    slurm.Jobs
	taskDir string // has each task's input, output and log
}

func (e experiment) runOnSlurm(ctx context.Context, r *results) error {
	file, err := filepath.Abs(e.Plan.File)
	if err != nil {
		return err
	}
	// The digest keeps the jobs and files of another experiment from being mistaken for this one's.
	id := digestValue([]any{file, r.Protocol, r.journal.Inputs})
	c := cluster{experiment: e, results: r, jobs: slurm.Jobs{Name: "decodelab-" + id}, taskDir: file + "." + id + ".slurm"}
	if _, err := os.Stat(c.taskDir); err != nil && r.pendingCount == 0 {
		return nil
	}
	err = c.run(ctx)
	if ctx.Err() != nil {
		return errors.Join(ctx.Err(), c.jobs.Cancel(context.WithoutCancel(ctx)), c.collectResults())
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(c.taskDir)
}

func (c cluster) run(ctx context.Context) error {
	maxTasks, err := slurm.MaxTasks(ctx)
	if err != nil {
		return err
	}
	if err := c.waitForJobs(ctx); err != nil { // the jobs of a killed run continue
		return err
	}
	pending := map[int][]trial{}
	for _, t := range c.results.listPending() {
		pending[t.Workload] = append(pending[t.Workload], t)
	}
	var unfinished []string
	for workloads := range slices.Chunk(slices.Sorted(maps.Keys(pending)), maxTasks) {
		id, err := c.submit(ctx, workloads, pending)
		if err != nil {
			return err
		}
		if err := c.waitForJobs(ctx); err != nil {
			return err
		}
		states, _ := c.jobs.States(ctx, id) // they only explain a failure
		for i, workload := range workloads {
			switch {
			case c.results.pendingCounts[workload] == 0:
			case states[i] == slurm.OutOfMemory:
				if err := c.recordFailure(pending[workload], "its job ran out of memory"); err != nil {
					return err
				}
			default:
				message := fmt.Sprintf("{%s}: %s %s", c.Plan.Workloads[workload].profile(), cmp.Or(states[i], "ended"),
					subprocess.ReadLogExcerpt(c.taskPath(i, "log")))
				unfinished = append(unfinished, strings.TrimSpace(message))
			}
		}
	}
	if unfinished != nil {
		return fmt.Errorf("%d of the tasks did not finish, first %s; run the experiment again to resume it",
			len(unfinished), unfinished[0])
	}
	return nil
}

// recordFailure attributes the failure to the first of trials that is not done.
func (c cluster) recordFailure(trials []trial, reason string) error {
	t := trials[slices.IndexFunc(trials, func(t trial) bool { return !c.results.isDone[t] })]
	p := c.Arms[t.Arm].newFailedProcess(c.Plan.Workloads[t.Workload], reason)
	return c.results.add(c.labelTrial(t, p, c.newRedactor()))
}

func (c cluster) taskPath(task int, extension string) string {
	return filepath.Join(c.taskDir, strconv.Itoa(task)+"."+extension)
}

func (c cluster) submit(ctx context.Context, workloads []int, pending map[int][]trial) (id string, err error) {
	binary, err := findDecodelabBinary(c.Plan)
	if err := cmp.Or(err, os.RemoveAll(c.taskDir), os.Mkdir(c.taskDir, 0o700)); err != nil {
		return "", err
	}
	for i, workload := range workloads {
		t := task{c.experiment, slices.Clone(pending[workload])}
		t.Experiment.Plan.Workloads = c.Plan.Workloads[workload:][:1]
		for j := range t.Trials {
			t.Trials[j].Workload = 0
		}
		text, err := json.Marshal(t)
		if err := cmp.Or(err, os.WriteFile(c.taskPath(i, "task"), text, 0o600)); err != nil {
			return "", err
		}
	}
	const scriptFormat = `#!/bin/sh
task=%s/$SLURM_ARRAY_TASK_ID
exec %s 2>"$task.log" <"$task.task" >"$task.jsonl"
`
	script := fmt.Sprintf(scriptFormat, shellquote.Join(c.taskDir), shellquote.Join(binary, TaskCommand))
	options := c.Plan.Slurm.Options
	if cpuCount := c.countCPUs(ctx); cpuCount > 0 && !slurm.SetsCPUs(options) {
		options = append(slices.Clip(options), fmt.Sprint("--cpus-per-task=", cpuCount))
	}
	return c.jobs.Submit(ctx, script, len(workloads), c.Plan.Slurm.MaxRunning, options)
}

// countCPUs returns the most threads that an engine arm runs on the CPU back end, or 0 if none does.
// Slurm's default of one CPU would make them share a core.
func (c cluster) countCPUs(ctx context.Context) int {
	threadCount := 0
	usesDefaultThreads := false
	hasGPUs := slurm.RequestsGPUs(c.Plan.Slurm.Options)
	for _, a := range c.Arms {
		for _, w := range c.Plan.Workloads {
			config := w.configure(a.Config)
			if a.isEngine() && (strings.EqualFold(config.Device, "cpu") || config.ChoosesDevice() && !hasGPUs) {
				threadCount = max(threadCount, config.Threads)
				usesDefaultThreads = usesDefaultThreads || config.Threads == 0
			}
		}
	}
	if usesDefaultThreads {
		threadCount = max(threadCount, min(runtime.GOMAXPROCS(0), slurm.MinNodeCPUs(ctx)))
	}
	return threadCount
}

const (
	minPollInterval = 250 * time.Millisecond
	maxPollInterval = 15 * time.Second
	// A busy controller drops some requests.
	maxPollFailures = 10
)

// waitForJobs collects results until no job is active. It backs off, since the controller is shared.
func (c cluster) waitForJobs(ctx context.Context) error {
	failureCount := 0
	for pollInterval := minPollInterval; ; pollInterval = min(pollInterval*5/4, maxPollInterval) {
		isActive, pollErr := c.jobs.Active(ctx)
		if err := c.collectResults(); err != nil {
			return err
		}
		if pollErr == nil && !isActive {
			return nil
		}
		if pollErr == nil {
			failureCount = 0
		} else {
			failureCount++
		}
		if failureCount == maxPollFailures {
			return fmt.Errorf("%w; any jobs continue, and running the experiment again collects them", pollErr)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollInterval):
		}
	}
}

// collectResults takes only complete pairs, since the other half of one would run on another node.
func (c cluster) collectResults() error {
	entries, _ := os.ReadDir(c.taskDir) // it does not exist before the first job
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".jsonl" {
			continue
		}
		text, err := os.ReadFile(filepath.Join(c.taskDir, entry.Name()))
		if err != nil {
			return err
		}
		var pair []analysis.Process
		for line := range strings.Lines(string(text)) {
			var p analysis.Process
			if json.Unmarshal([]byte(line), &p) != nil { // it is still being written
				break
			}
			pair = append(pair, p)
			if p.Error == "" && !c.endsPair(p) {
				continue
			}
			for _, p := range pair {
				if err := c.results.add(p); err != nil {
					return err
				}
			}
			pair = nil
		}
	}
	return nil
}

func (c cluster) endsPair(p analysis.Process) bool {
	order := c.armOrder(c.results.findTrial(p).Round)
	return p.Arm == order[len(order)-1]
}
