//go:build cgo

package main

import (
	"context"
	"fmt"
	"io/fs"
	"os/signal"
	"path"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/decodelab/decodelab"
	"github.com/decodelab/decodelab/internal/buildinfo"
	"github.com/decodelab/decodelab/kernel"
)

const (
	module = buildinfo.ModulePath + "/"
	gonbui = "github.com/janpfeifer/gonb/gonbui"
)

// noKernel is the reason why a build has no kernel. It is nil with cgo.
var noKernel error

var toolkit = kernel.Toolkit{
	Source:  decodelab.Source,
	Version: buildinfo.Version(),
	Worker:  module + "cmd/worker",
	Packages: append(listAnalysisPackages(),
		module+"engine", module+"engine/bench", module+"datasets",
		gonbui, "github.com/go-gota/gota/dataframe", "github.com/go-gota/gota/series",
		"gonum.org/v1/plot", "gonum.org/v1/plot/plotter", "gonum.org/v1/plot/vg",
	),
	Linked:   []string{"gonum.org/v1/plot/font", "gonum.org/v1/plot/vg/draw"},
	Optional: []string{gonbui + "/comms", gonbui + "/dom", gonbui + "/widgets", "golang.org/x/exp/constraints"},
}

// listAnalysisPackages returns the import paths of package analysis and its public subpackages.
func listAnalysisPackages() []string {
	importPaths := []string{module + "analysis"}
	goFiles, _ := fs.Glob(decodelab.Source, "analysis/*/*.go") // the pattern is valid
	for _, file := range goFiles {
		importPaths = append(importPaths, module+path.Dir(file))
	}
	return slices.Compact(importPaths)
}

func kernelCommands(self string) []*cobra.Command {
	serve := &cobra.Command{
		Use:    "kernel CONNECTION_FILE",
		Short:  "Run the kernel; Jupyter invokes this",
		Hidden: true,
		Args:   cobra.MinimumNArgs(1), // some clients append extra arguments
		RunE: func(command *cobra.Command, args []string) error {
			ctx, stop := signal.NotifyContext(command.Context(), syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			return kernel.Serve(ctx, args[0], toolkit)
		},
	}
	install := &cobra.Command{
		Use:   "install",
		Short: "Register the Jupyter kernel, and build what its cells need",
		Long: "Register the Jupyter kernel for this user, or in JUPYTER_DATA_DIR if that is set, " +
			"and build what its cells need.",
		Args: cobra.NoArgs,
		RunE: interruptible(func(ctx context.Context, command *cobra.Command) error {
			if err := kernel.Warm(ctx, toolkit); err != nil {
				return err
			}
			dir, err := kernel.Install(self, serve.Name())
			if err == nil {
				_, err = fmt.Fprintf(command.OutOrStdout(), "Registered the kernel %s in %s\n", kernel.Name, dir)
			}
			return err
		}),
	}
	return []*cobra.Command{install, serve}
}
