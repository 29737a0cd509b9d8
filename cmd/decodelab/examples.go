package main

import (
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/decodelab/decodelab"
)

func examplesCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "examples DIRECTORY",
		Short:   "Copy the example notebooks into a new directory",
		Args:    cobra.ExactArgs(1),
		Example: "  decodelab examples notebooks && jupyter lab notebooks",
		RunE: func(command *cobra.Command, args []string) error {
			if entries, _ := os.ReadDir(args[0]); len(entries) > 0 {
				return fmt.Errorf("%s is not empty; expected a new or empty directory", args[0])
			}
			notebooks, err := fs.Sub(decodelab.Examples, "notebooks")
			if err == nil {
				err = os.CopyFS(args[0], notebooks)
			}
			if err == nil {
				_, err = fmt.Fprintln(command.OutOrStdout(), "Wrote the notebooks to", args[0])
			}
			return err
		},
	}
}
