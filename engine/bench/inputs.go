package bench

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/decodelab/decodelab/engine"
)

// input is something that an arm reads, and that must not change before the experiment is resumed.
type input struct {
	name   string // without a directory
	path   string // empty unless it is a file
	digest string
}

// digestInputs returns the digests of the arms' models and files, by name.
func (e experiment) digestInputs(ctx context.Context) (map[string]string, error) {
	var inputs []input
	for _, name := range e.armOrder(0) {
		inputs = append(inputs, e.Arms[name].listInputs(ctx, e.Plan)...)
	}
	for _, w := range e.Plan.Workloads {
		if w.Load != nil && w.Load.PromptFile != "" {
			inputs = append(inputs, input{name: filepath.Base(w.Load.PromptFile), path: w.Load.PromptFile})
		}
	}
	runFile, _ := os.Stat(e.Plan.File) // nil if there is none yet
	seen := map[input]bool{}
	inputs = slices.DeleteFunc(inputs, func(in input) bool {
		isDuplicate := seen[in]
		seen[in] = true
		info, _ := os.Stat(in.path)
		return isDuplicate || os.SameFile(info, runFile)
	})

	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range inputs {
		if inputs[i].path != "" {
			group.Go(func() error {
				inputs[i].digest, _ = digestFile(ctx, inputs[i].path) // the arm reports an unreadable file
				return ctx.Err()
			})
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	digests := map[string]string{}
	counts := map[string]int{}
	for _, in := range inputs {
		name := in.name
		counts[name]++
		if counts[name] > 1 {
			name = fmt.Sprintf("%s #%d", name, counts[name])
		}
		digests[name] = in.digest
	}
	return digests, nil
}

// findChangedInput returns the name of a recorded input that has changed or is missing, or "".
// A file that did not exist when it was recorded is ignored, since it may be the command's own log.
func findChangedInput(recorded, current map[string]string) string {
	for _, name := range slices.Sorted(maps.Keys(recorded)) {
		if current[name] != recorded[name] {
			return name
		}
	}
	return ""
}

func (a arm) listInputs(ctx context.Context, plan Plan) (inputs []input) {
	if a.server != nil {
		return []input{{name: "the model of " + a.server.Name, digest: digestValue(a.server.model)}}
	}
	seen := map[string]bool{}
	for _, w := range plan.Workloads {
		config := w.configure(a.Config)
		names := []string{config.Model, config.Draft}
		if a.Command != nil {
			args, _ := a.Command.expandArgs(w, plan, "") // it has been validated
			names = listWords(args)
		}
		for _, name := range names {
			if name == "" || seen[name] {
				continue
			}
			seen[name] = true
			if a.Command != nil {
				inputs = appendFiles(inputs, findNamedFiles(name))
			} else if !strings.EqualFold(name, "lookup") {
				// The subprocess reports a model that cannot be opened.
				revision, paths, _ := engine.Config{Model: name, NoWeights: config.NoWeights}.ModelSource(ctx)
				inputs = appendFiles(inputs, paths)
				if revision != "" {
					inputs = append(inputs, input{name: name, digest: revision})
				}
			}
		}
	}
	return inputs
}

func appendFiles(inputs []input, paths []string) []input {
	for _, path := range paths {
		inputs = append(inputs, input{name: filepath.Base(path), path: path})
	}
	return inputs
}

var (
	// wordPattern finds the words of a shell script, a list or an assignment.
	wordPattern      = regexp.MustCompile(`"([^"]*)"|'([^']*)'|([^\s"'=,:;<>|&()@]+)`)
	splitGGUFPattern = regexp.MustCompile(`-\d{5}(-of-\d{5}\.gguf)$`)
)

// listWords returns each part of args that could be a path.
func listWords(args []string) (words []string) {
	for _, arg := range args {
		_, value, _ := strings.Cut(arg, "=")
		words = append(words, arg, value)
		for _, match := range wordPattern.FindAllStringSubmatch(arg, -1) {
			word := os.ExpandEnv(cmp.Or(match[1], match[2], match[3]))
			if rest, isInHome := strings.CutPrefix(word, "~/"); isInHome {
				word = filepath.Join(os.Getenv("HOME"), rest)
			}
			words = append(words, word)
		}
	}
	return words
}

// findNamedFiles returns the non-empty files that path stands for: itself, the files of a model
// directory, or all parts of a split GGUF.
func findNamedFiles(path string) []string {
	paths := []string{path}
	dir, suffix := "", ""
	if _, err := os.Stat(filepath.Join(path, "config.json")); err == nil {
		dir = path
	} else if match := splitGGUFPattern.FindStringSubmatch(path); match != nil {
		dir, suffix = filepath.Dir(path), match[1]
	}
	entries, _ := os.ReadDir(dir) // none if dir is empty
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), suffix) && entry.Name() != filepath.Base(path) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool {
		info, err := os.Stat(path)
		// The files of /proc have size 0, and those of /sys change on their own.
		return err != nil || !info.Mode().IsRegular() || info.Size() == 0 || strings.HasPrefix(path, "/sys/")
	})
}

func digestValue(value any) string {
	return fmt.Sprintf("%.6x", sha256.Sum256(fmt.Append(nil, value)))
}

func digestFile(ctx context.Context, path string) (string, error) {
	const bytesPerCancelCheck = 64 << 20
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	for {
		count, err := io.Copy(hash, io.LimitReader(file, bytesPerCancelCheck))
		if err != nil || count < bytesPerCancelCheck {
			return fmt.Sprintf("%.6x", hash.Sum(nil)), err
		}
		if err := ctx.Err(); err != nil {
			return "", err
		}
	}
}
