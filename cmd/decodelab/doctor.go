package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/decodelab/decodelab/engine"
)

// check reports what it found. Its error states the remedy.
type check struct {
	name string
	run  func(context.Context) (found string, err error)
}

func doctorCommand(self string) *cobra.Command {
	checks := []check{
		{"cpu", checkDevice(self, "cpu")}, {"cuda", checkDevice(self, "cuda")}, {"opencl", checkDevice(self, "opencl")},
		{"go", checkProgram("cells are built by Go; install it from go.dev/dl", "go", "version")},
		{"cc", checkCompiler},
		{"jupyter", checkProgram("install it with: pip install jupyterlab", findJupyter(self), "lab", "--version")},
		{"kernel", func(ctx context.Context) (string, error) { return checkKernel(ctx, self) }},
		{"slurm", checkProgram("only --slurm needs it; use a cluster's login node", "sbatch", "--version")},
	}
	command := &cobra.Command{
		Use: "doctor", Args: cobra.NoArgs,
		Short:   "List the devices and tools that were found, and how to install what is missing",
		Example: "  decodelab doctor",
		RunE: interruptible(func(ctx context.Context, command *cobra.Command) error {
			for _, c := range checks {
				status := "ok"
				found, err := c.run(ctx)
				if err != nil {
					status = "missing"
					found = err.Error()
				}
				if _, err := fmt.Fprintf(command.OutOrStdout(), "%-8s %-8s %s\n", c.name, status, found); err != nil {
					return err
				}
			}
			return ctx.Err()
		}),
	}
	command.AddCommand(&cobra.Command{
		Use: "open DEVICE", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			opened, err := engine.Config{Device: args[0]}.OpenDevice(command.Context())
			if err != nil {
				return err
			}
			// Every feature applies to bf16. Other dtypes have their own self-test at first use.
			features, err := opened.CheckFeatures(command.Context(), "bf16")
			if err != nil {
				return err
			}
			description := fmt.Sprint(opened, " ", opened.Software)
			for _, feature := range features {
				description += fmt.Sprintf("\n%-17s %s", "", feature)
			}
			_, err = fmt.Fprintln(command.OutOrStdout(), description)
			return err
		},
	})
	return command
}

// checkDevice opens the device in a subprocess, since a broken driver may crash it.
func checkDevice(self, name string) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) {
		output, err := exec.CommandContext(ctx, self, "doctor", "open", name).Output()
		if exit, exited := errors.AsType[*exec.ExitError](err); exited {
			reason, _, _ := strings.Cut(strings.TrimPrefix(string(exit.Stderr), "decodelab: "), "\n")
			err = errors.New(reason)
			if exit.ExitCode() != exitFailure {
				err = fmt.Errorf("its driver crashed (%s); install the driver again", reason)
			}
		}
		return strings.TrimSpace(string(output)), err
	}
}

// checkProgram reports the first line that the program prints.
func checkProgram(remedy, name string, args ...string) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) {
		output, err := exec.CommandContext(ctx, name, args...).Output()
		if err != nil {
			return "", fmt.Errorf("%s did not run: %s", filepath.Base(name), remedy)
		}
		line, _, _ := strings.Cut(string(output), "\n")
		return line, nil
	}
}

func checkCompiler(ctx context.Context) (string, error) {
	name := []string{"cc"}
	chosen, _ := exec.CommandContext(ctx, "go", "env", "CC").Output()
	if len(strings.Fields(string(chosen))) > 0 {
		name = strings.Fields(string(chosen))
	}
	return checkProgram("cells are linked by a C compiler; install gcc or clang", name[0], "--version")(ctx)
}

// findJupyter prefers the virtual environment of the checkout that contains the binary.
func findJupyter(self string) string {
	path := filepath.Join(filepath.Dir(self), "..", ".venv", "bin", "jupyter")
	if _, err := os.Stat(path); err == nil {
		return path
	}
	return "jupyter"
}

func checkKernel(ctx context.Context, self string) (string, error) {
	if noKernel != nil {
		return "", noKernel
	}
	var listing struct {
		Kernelspecs map[string]struct{ Spec struct{ Argv []string } }
	}
	output, _ := exec.CommandContext(ctx, findJupyter(self), "kernelspec", "list", "--json").Output()
	_ = json.Unmarshal(output, &listing) // without Jupyter, none is listed
	switch argv := listing.Kernelspecs["decodelab"].Spec.Argv; {
	case len(argv) == 0:
		return "", errors.New("no Jupyter lists it; register it with: decodelab install")
	case argv[0] != self:
		return "", fmt.Errorf("it is registered for %s; to use this binary, run: decodelab install", argv[0])
	}
	return "registered, and built by " + runtime.Version(), nil
}
