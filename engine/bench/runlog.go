package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/decodelab/decodelab/analysis"
	"github.com/decodelab/decodelab/engine/progress"
	"github.com/decodelab/decodelab/internal/diskcache"
)

// runLog has an experiment's processes in memory and on disk, from where the experiment can be resumed.
type runLog struct {
	*analysis.Runs
	path    string
	journal *analysis.Journal // nil if no checkpoint could be created
	// isCheckpoint means that the plan names no File. The checkpoint is deleted when the experiment
	// finishes, so that running it again measures again.
	isCheckpoint              bool
	reusedCount, retriedCount int
}

var errAllFailed = errors.New("every workload failed")

func (e experiment) openRunLog(ctx context.Context, extraSettings any) (*runLog, error) {
	protocol, err := e.makeProtocol(ctx, extraSettings)
	if err != nil {
		return nil, err
	}
	inputs, err := e.digestInputs(ctx)
	if err != nil {
		return nil, err
	}
	log := &runLog{Runs: &analysis.Runs{Source: source, Protocol: protocol}, path: e.Plan.File}
	if log.path != "" {
		if err := log.openJournal(ctx, inputs); err != nil {
			return nil, err
		}
		return log, nil
	}
	log.isCheckpoint = true
	log.path, err = makeCheckpointPath(protocol)
	if err == nil {
		err = log.openJournal(ctx, inputs)
	}
	if err != nil {
		progress.Notify(ctx, fmt.Sprintf("this experiment cannot be resumed after an interrupt: %v", err))
	}
	return log, nil
}

// performanceVariable matches the environment variables that change what an arm measures.
var performanceVariable = regexp.MustCompile(`^(CUDA_|OMP_|MKL_|GGML_|LLAMA_|VLLM_|DECODELAB_|GOMAXPROCS=|LD_)`)

// makeCheckpointPath names the checkpoint after everything that defines the experiment.
func makeCheckpointPath(protocol analysis.Protocol) (string, error) {
	const maxAge = 7 * 24 * time.Hour
	dir, err := diskcache.Directory("experiments")
	if err != nil {
		return "", err
	}
	diskcache.Prune(dir, maxAge)
	workingDir, err := os.Getwd()
	variables := slices.DeleteFunc(os.Environ(), func(v string) bool { return !performanceVariable.MatchString(v) })
	slices.Sort(variables)
	name := digestValue([]any{protocol, workingDir, variables}) + ".jsonl"
	return filepath.Join(dir, name), errors.Join(err, os.MkdirAll(dir, 0o700))
}

func (l *runLog) openJournal(ctx context.Context, inputs map[string]string) error {
	journal, err := analysis.OpenJournal(l.path, l.Protocol, inputs)
	if err != nil {
		return err
	}
	reusable := removeFailedPairs(journal.Processes)
	changedInput := findChangedInput(journal.Inputs, inputs)
	switch {
	case changedInput == "":
		l.retriedCount = len(journal.Processes) - len(reusable)
	case l.isCheckpoint:
		progress.Notify(ctx, changedInput+" has changed since the experiment was interrupted; starting again")
		reusable = nil
	case len(reusable) > 0:
		const format = "%s cannot be resumed: %s has changed since it was measured; name a new file"
		return errors.Join(fmt.Errorf(format, l.path, changedInput), journal.Close())
	}
	if changedInput != "" || l.retriedCount > 0 {
		if err := journal.Rewrite(inputs, reusable); err != nil {
			return errors.Join(err, journal.Close())
		}
	}
	l.journal = journal
	l.Processes = reusable
	l.reusedCount = len(reusable)
	return nil
}

// removeFailedPairs also removes the other half of each failed pair, so that the two are retried together.
func removeFailedPairs(processes []analysis.Process) []analysis.Process {
	failedPairs := map[[2]string]bool{}
	for _, p := range processes {
		if p.Error != "" && p.Pair != "" {
			failedPairs[[2]string{p.Profile.String(), p.Pair}] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(processes), func(p analysis.Process) bool {
		return p.Error != "" || failedPairs[[2]string{p.Profile.String(), p.Pair}]
	})
}

// reportReuse tells the user which results are not new.
func (l *runLog) reportReuse(ctx context.Context, remainder string) {
	if l.reusedCount == 0 && l.retriedCount == 0 {
		return
	}
	message := fmt.Sprintf("reusing %d earlier measurements from %s; %s", l.reusedCount, l.path, remainder)
	if l.retriedCount > 0 {
		message += ", including those that failed"
	}
	progress.Notify(ctx, message+". To measure everything again, remove that file.")
}

func (l *runLog) append(p analysis.Process) error {
	if l.journal != nil {
		if err := l.journal.Append(p); err != nil {
			return fmt.Errorf("%w; the file keeps the %d earlier processes, and can be resumed", err, len(l.Processes))
		}
	}
	l.Processes = append(l.Processes, p)
	return nil
}

// close takes the experiment's error, and returns it with any error of its own.
func (l *runLog) close(ctx context.Context, runErr error) error {
	if l.journal == nil {
		return runErr
	}
	defer l.journal.Close() // every line is already on disk
	hasMeasurements := len(removeFailedPairs(l.Processes)) > 0
	switch {
	case l.isCheckpoint && runErr != nil && hasMeasurements:
		progress.Notify(ctx, fmt.Sprintf("%d measurements are kept in %s; run the same experiment to resume it",
			len(l.Processes), l.path))
	case l.isCheckpoint, errors.Is(runErr, errAllFailed) && !hasMeasurements:
		// A run file with only failures would prevent a second attempt with corrected arms.
		if err := os.Remove(l.path); !errors.Is(err, os.ErrNotExist) {
			return errors.Join(runErr, err)
		}
	}
	return runErr
}
