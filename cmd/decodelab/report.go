package main

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/decodelab/decodelab/analysis/report"
)

func reportCommand() *cobra.Command {
	var outputPath, title string
	command := &cobra.Command{
		Use:   "report PATH... [--out FILE]",
		Short: "Write results, or a comparison, as one HTML page or as Markdown",
		Long: "Write the conclusion, plots, tables, differences in setup, caveats and the machine.\n\n" +
			"Two paths are a baseline and a candidate, and a file with both arms is compared within itself.\n" +
			"Other results are ranked. Without --out, print Markdown for a pull request.",
		Example: "  decodelab report old/ new/ --out report.html\n  decodelab report old.txt new.txt > comment.md",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, paths []string) error {
			results, err := readResults(command, paths)
			if err != nil {
				return err
			}
			r, err := report.New(results)
			if err != nil {
				return err
			}
			r.Title = cmp.Or(title, r.Title)
			if outputPath == "" {
				return r.WriteMarkdown(command.OutOrStdout())
			}
			if err := refuseOverwritingInput(outputPath, paths); err != nil {
				return err
			}
			return r.Save(outputPath)
		},
	}
	command.Flags().StringVar(&outputPath, "out", "", "the .html or .md `file` to write")
	command.Flags().StringVar(&title, "title", "", "the title")
	return command
}

// refuseOverwritingInput matters because Markdown is also an input format.
func refuseOverwritingInput(outputPath string, inputPaths []string) error {
	output, err := os.Stat(outputPath)
	if err != nil {
		return nil
	}
	for _, path := range inputPaths {
		if input, err := os.Stat(path); err == nil && os.SameFile(input, output) {
			return fmt.Errorf("--out %s is one of the inputs", outputPath)
		}
	}
	return nil
}
