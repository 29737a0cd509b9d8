// Package slurm submits and monitors job arrays through Slurm's own commands.
package slurm

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Jobs are this user's jobs of one name. A name outlives the process that submitted them.
type Jobs struct{ Name string }

func runCommand(ctx context.Context, input, program string, args ...string) (string, error) {
	command := exec.CommandContext(ctx, program, args...)
	// A user's defaults for squeue and scancel could hide jobs, or prompt for confirmation.
	command.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "SQUEUE_") || strings.HasPrefix(v, "SCANCEL_")
	})
	var stderr bytes.Buffer
	command.Stdin = strings.NewReader(input)
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", program, err, strings.TrimSpace(stderr.String()))
	}
	return strings.TrimSpace(string(output)), nil
}

var arraySize = regexp.MustCompile(`(?m)^MaxArraySize\s*=\s*(\d+)|\bmax_array_tasks=(\d+)`)

// MaxTasks is the size of the largest array that the cluster accepts.
func MaxTasks(ctx context.Context) (int, error) {
	config, err := runCommand(ctx, "", "scontrol", "show", "config")
	var limits []int
	for _, match := range arraySize.FindAllStringSubmatch(config, -1) {
		limit, _ := strconv.Atoi(match[1] + match[2]) // the pattern matches only digits
		limits = append(limits, limit)
	}
	if err == nil && (limits == nil || slices.Min(limits) == 0) {
		err = fmt.Errorf("this cluster accepts no job arrays: its MaxArraySize is %v", limits)
	}
	if err != nil {
		return 0, err
	}
	return slices.Min(limits), nil
}

// MinNodeCPUs is the CPU count of the smallest node, or math.MaxInt if it is unknown.
func MinNodeCPUs(ctx context.Context) int {
	listing, _ := runCommand(ctx, "", "sinfo", "--noheader", "--exact", "--format=%c") // empty after an error
	minimum := math.MaxInt
	for field := range strings.FieldsSeq(listing) {
		if count, err := strconv.Atoi(field); err == nil && count > 0 {
			minimum = min(minimum, count)
		}
	}
	return minimum
}

// Submit starts a script once for each task, on one node each. No task is run twice.
// maxRunning, unless it is 0, limits how many run concurrently.
func (j Jobs) Submit(
	ctx context.Context, script string, taskCount, maxRunning int, options []string,
) (id string, err error) {
	if err := checkSameCluster(options); err != nil {
		return "", err
	}
	array := fmt.Sprint("--array=0-", taskCount-1)
	if maxRunning > 0 {
		array += fmt.Sprint("%", maxRunning)
	}
	// sbatch is not interrupted, since its job could then appear after Cancel.
	output, err := runCommand(context.WithoutCancel(ctx), script, "sbatch", slices.Concat(
		[]string{"--output=/dev/null"}, options,
		[]string{"--parsable", "--job-name=" + j.Name, array, "--nodes=1", "--ntasks=1", "--no-requeue"},
	)...)
	id, _, _ = strings.Cut(output[strings.LastIndexByte(output, '\n')+1:], ";") // a cluster's name may follow
	return id, err
}

func (j Jobs) list(ctx context.Context, options ...string) (string, error) {
	options = append(options, "--noheader", "--all", "--user="+strconv.Itoa(os.Getuid()), "--name="+j.Name)
	return runCommand(ctx, "", "squeue", options...)
}

// Active reports whether any job has not ended.
func (j Jobs) Active(ctx context.Context) (bool, error) {
	states, err := j.list(ctx, "--states=all", "--format=%T")
	isActive := func(state string) bool { return !slices.Contains(endStates, state) }
	return slices.ContainsFunc(strings.Fields(states), isActive), err
}

// OutOfMemory is the state of a task that exceeded its memory limit.
const OutOfMemory = "OUT_OF_MEMORY"

var endStates = []string{
	"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL",
	OutOfMemory, "PREEMPTED", "REVOKED", "TIMEOUT",
}

// States returns the states of an array's tasks that Slurm still lists.
func (j Jobs) States(ctx context.Context, id string) (map[int]string, error) {
	listing, err := j.list(ctx, "--states=all", "--array", "--format=%F %K %T")
	states := map[int]string{}
	for line := range strings.Lines(listing) {
		var array, state string
		var task int
		if _, err := fmt.Sscan(line, &array, &task, &state); err == nil && array == id {
			states[task] = state
		}
	}
	return states, err
}

// Cancel cancels all the jobs.
func (j Jobs) Cancel(ctx context.Context) error {
	_, err := runCommand(ctx, "", "scancel", "--user="+strconv.Itoa(os.Getuid()), "--name="+j.Name)
	return err
}
