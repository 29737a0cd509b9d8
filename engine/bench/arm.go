package bench

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/decodelab/decodelab/analysis"
	"github.com/decodelab/decodelab/engine"
	"github.com/decodelab/decodelab/engine/bench/internal/hostinfo"
	"github.com/decodelab/decodelab/engine/bench/internal/redact"
	"github.com/decodelab/decodelab/engine/bench/internal/subprocess"
)

// BinaryVariable names the decodelab binary that runs each arm. Without it,
// the binary is found on PATH. It cannot be the caller's own executable,
// which in a notebook is the worker.
const BinaryVariable = "DECODELAB_BIN"

// Arm is what an experiment times: an engine.Config, a Build, a Command or a Server.
type Arm any

// Build is a configuration that another decodelab binary runs.
type Build struct {
	Binary string
	Config engine.Config
}

// arm is any Arm. Its exported fields are sent to Slurm nodes.
type arm struct {
	Config  engine.Config
	Command Command
	Program string // the path of the executable; empty for a server
	server  *serverArm
}

func (a arm) isEngine() bool { return a.Command == nil && a.server == nil }

func findDecodelabBinary(plan Plan) (string, error) {
	name := cmp.Or(os.Getenv(BinaryVariable), "decodelab")
	if plan.Slurm != nil {
		name = cmp.Or(plan.Slurm.Binary, name)
	}
	path, err := findProgram(name)
	if err != nil {
		return "", fmt.Errorf("subprocesses need the decodelab binary on PATH or in %s: %w", BinaryVariable, err)
	}
	return path, nil
}

func findProgram(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

func newArm(ctx context.Context, given Arm, plan Plan) (a arm, err error) {
	if server, isServer := given.(Server); isServer {
		a.server, err = newServerArm(ctx, server, plan)
		return a, err
	}
	for _, workload := range plan.Workloads {
		if err := workload.checkIsBatch(); err != nil {
			return a, err
		}
	}
	switch given := given.(type) {
	case engine.Config:
		a.Config = given
		a.Program, err = findDecodelabBinary(plan)
	case Build:
		a.Config = given.Config
		a.Program, err = findProgram(given.Binary)
	case Command:
		if err := given.validate(plan); err != nil {
			return a, err
		}
		a.Command = given
		a.Program, err = findProgram(given[0])
	default:
		err = fmt.Errorf("an arm is an engine.Config, a bench.Build, a bench.Command or a bench.Server, not a %T", given)
	}
	return a, err
}

// describe returns the arm as a run file stores it.
func (a arm) describe(redactor *redact.Redactor) string {
	switch {
	case a.server != nil:
		return a.server.describe()
	case a.Command != nil:
		return redactor.Command(a.Command)
	}
	a.Config.Model = redact.ModelPath(a.Config.Model)
	a.Config.Draft = redact.ModelPath(a.Config.Draft)
	text, _ := json.Marshal(a.Config) // plain data cannot fail
	return string(text)
}

// ArmCommand is the subcommand of decodelab that calls ServeArm.
const ArmCommand = "bench-arm"

// job is the input of a decodelab subprocess. Earlier builds read it too, so its JSON keys are fixed.
type job struct {
	Config         engine.Config
	Plan           Plan // with one workload
	DigestWeights  bool `json:"Digest"`
	MeasuresEnergy bool `json:"Energy"`
}

// ServeArm is the subprocess's side of an experiment. It writes a run file to out.
func ServeArm(ctx context.Context, in io.Reader, out io.Writer) error {
	var j job
	if err := json.NewDecoder(in).Decode(&j); err != nil {
		return fmt.Errorf("reading the job: %w", err)
	}
	m, err := j.Config.Load(ctx)
	if err != nil {
		return err
	}
	runs, err := measureAll(ctx, m, j.Plan, j.MeasuresEnergy)
	if err := errors.Join(err, m.Close()); err != nil {
		return err
	}
	if j.DigestWeights {
		runs.Processes[0].Weights, err = j.Config.WeightsDigest(ctx)
		if err != nil {
			return err
		}
	}
	return runs.Write(out)
}

// runSubprocess measures one workload. A failure of the subprocess is returned in Process.Error;
// err is for a condition that should stop the experiment.
func (a arm) runSubprocess(ctx context.Context, j job) (p analysis.Process, err error) {
	dir, err := os.MkdirTemp("", "decodelab-arm-")
	if err != nil {
		return p, err
	}
	defer os.RemoveAll(dir)
	workload := j.Plan.Workloads[0]
	command := subprocess.Command{Program: a.Program, OutputDir: dir}
	resultPath := command.StdoutPath()
	if a.Command == nil {
		j.Config = workload.configure(a.Config)
		command.Args = []string{ArmCommand}
		command.Stdin, err = json.Marshal(j)
	} else {
		if a.Command.contains("{out}") {
			resultPath = filepath.Join(dir, "result")
		}
		command.Args, err = a.Command.expandArgs(workload, j.Plan, resultPath)
	}
	if err != nil {
		return p, err
	}
	failure, err := command.Run(ctx)
	if err != nil {
		return p, err
	}
	if failure == nil {
		p, failure = readResult(resultPath)
	}
	if failure != nil {
		p = a.newFailedProcess(workload, failure.Error())
	}
	p.Machine = cmp.Or(p.Machine, hostinfo.Machine())
	return p, nil
}

func (a arm) newFailedProcess(w Workload, reason string) analysis.Process {
	config := w.configure(a.Config)
	setup := analysis.Setup{Model: config.Model, Device: config.Device, DType: config.DType}
	return analysis.Process{Error: reason, Setup: setup.WithRows(w.PromptTokens, w.NewTokens)}
}
