package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/decodelab/decodelab/analysis"
)

func exportCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "export go|leaderboard|optimum FILE [DIRECTORY]",
		Short: "Write a file's timings for benchstat, the LLM-Perf leaderboard or optimum-benchmark",
		Long: "Print a file's timings as Go benchmark text or as the LLM-Perf leaderboard's CSV, or write\n" +
			"optimum-benchmark's JSON for each configuration into a new directory.",
		Example: "  decodelab export go runs.jsonl | benchstat -col arm -\n" +
			"  decodelab export optimum runs.jsonl reports",
		Args:      cobra.RangeArgs(2, 3),
		ValidArgs: []string{"go", "leaderboard", "optimum"},
		RunE: func(command *cobra.Command, args []string) error {
			file, err := analysis.Open(args[1])
			if err != nil {
				return err
			}
			runs, err := file.Runs()
			if err != nil {
				return err
			}
			format := args[0]
			hasDirectory := len(args) == 3
			switch {
			case format == "go" && !hasDirectory:
				return runs.WriteGoBenchmarks(command.OutOrStdout())
			case format == "leaderboard" && !hasDirectory:
				return runs.WriteLeaderboard(command.OutOrStdout())
			case format == "optimum" && hasDirectory:
				return runs.SaveOptimum(args[2])
			}
			return fmt.Errorf("unknown export %q; expected go FILE, leaderboard FILE or optimum FILE DIRECTORY", args)
		},
	}
}
