package bench

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/decodelab/decodelab/analysis"
)

// Command is a program and its arguments. It prints one result in a format that
// package analysis reads, or writes it to {out}. These placeholders are replaced by the
// workload's values: {model}, {dtype}, {device}, {batch}, {prompt_tokens}, {new_tokens},
// {decode_steps} (new_tokens - 1), {warmups} and {calls}.
type Command []string

func (c Command) validate(plan Plan) error {
	if len(c) == 0 {
		return errors.New("the command is empty")
	}
	for _, workload := range plan.Workloads {
		if _, err := c.expandArgs(workload, plan, "out"); err != nil {
			return err
		}
	}
	return nil
}

// expandArgs returns the arguments, without the program, with their placeholders replaced.
func (c Command) expandArgs(w Workload, plan Plan, outputPath string) ([]string, error) {
	formatUniform := func(values []int, offset int) string {
		if slices.Min(values) != slices.Max(values) {
			return ""
		}
		return strconv.Itoa(max(values[0]+offset, 0))
	}
	replacements := []string{
		"{model}", w.Model,
		"{dtype}", w.DType,
		"{device}", w.Device,
		"{out}", outputPath,
		"{batch}", strconv.Itoa(len(w.PromptTokens)),
		"{prompt_tokens}", formatUniform(w.PromptTokens, 0),
		"{new_tokens}", formatUniform(w.NewTokens, 0),
		"{decode_steps}", formatUniform(w.NewTokens, -1),
		"{warmups}", strconv.Itoa(plan.Warmups),
		"{calls}", strconv.Itoa(plan.Calls),
	}
	for pair := range slices.Chunk(replacements, 2) {
		if placeholder, value := pair[0], pair[1]; value == "" && c.contains(placeholder) {
			return nil, fmt.Errorf("the command uses %s, and workload {%s} has no single value for it",
				placeholder, w.profile())
		}
	}
	replacer := strings.NewReplacer(replacements...)
	args := slices.Clone(c[1:])
	for i, arg := range args {
		args[i] = replacer.Replace(arg)
	}
	return args, nil
}

func (c Command) contains(placeholder string) bool {
	return slices.ContainsFunc(c, func(arg string) bool { return strings.Contains(arg, placeholder) })
}

// readResult treats all the timings in a file as one process's.
func readResult(path string) (analysis.Process, error) {
	file, err := analysis.Open(path)
	if err != nil {
		return analysis.Process{}, err
	}
	file.Name = "its output"
	runs, err := file.Runs()
	if err != nil {
		return analysis.Process{}, err
	}
	p := runs.Processes[0]
	for _, next := range runs.Processes[1:] {
		if next.Profile.String() != p.Profile.String() || next.Arm != p.Arm {
			return p, fmt.Errorf("it must give one result, and gave both {%s} and {%s}", p.Profile, next.Profile)
		}
		if next.Error != "" {
			return p, errors.New(next.Error)
		}
		p.Calls = append(p.Calls, next.Calls...)
		for _, measurement := range next.Reported {
			addReportedSample(&p, measurement)
		}
	}
	return p, p.Validate()
}

// addReportedSample pools a repeated summary with the process's own.
func addReportedSample(p *analysis.Process, added analysis.Measurement) {
	for i, own := range p.Reported {
		if own.Metric == added.Metric {
			samples := slices.Concat(orDefault(own.Samples, own.Value), orDefault(added.Samples, added.Value))
			p.Reported[i] = analysis.Measurement{Metric: own.Metric, Samples: samples}
		}
	}
}
