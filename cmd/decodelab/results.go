package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/decodelab/decodelab/analysis"
	"github.com/decodelab/decodelab/analysis/frame"
	"github.com/decodelab/decodelab/datasets"
)

func readResults(command *cobra.Command, paths []string) (*analysis.Results, error) {
	// Nearly all of the heap stays live here, so Go's default would double the peak for a large file.
	const gcPercent = 20
	debug.SetGCPercent(gcPercent)
	results, err := analysis.Read(paths...)
	if err != nil {
		return nil, err
	}
	for _, note := range results.Notes() {
		command.PrintErrln("decodelab:", frame.Printable(note))
	}
	return results, nil
}

// output is the choice among a command's formats.
type output struct{ csv, json, markdown bool }

func (o *output) addFlags(command *cobra.Command) {
	command.Flags().BoolVar(&o.csv, "csv", false, "print every column and digit as CSV")
	command.Flags().BoolVar(&o.json, "json", false, "print every column and digit as JSON")
	command.Flags().BoolVar(&o.markdown, "markdown", false, "print the summary as Markdown")
	command.MarkFlagsMutuallyExclusive("csv", "json", "markdown")
}

// print builds only the table that the format needs.
func (o output) print(command *cobra.Command, buildFull, buildSummary func() frame.Frame, notes ...string) error {
	out := command.OutOrStdout()
	var err error
	switch {
	case o.csv:
		return buildFull().WriteCSV(out)
	case o.json:
		return buildFull().WriteJSON(out)
	case o.markdown:
		err = buildSummary().WriteMarkdown(out)
	default:
		err = buildSummary().WriteText(out)
	}
	var footer strings.Builder
	for i, note := range notes {
		if o.markdown || i == 0 {
			footer.WriteString("\n")
		}
		if o.markdown {
			note = frame.MarkdownText(note)
		}
		footer.WriteString(frame.Printable(note) + "\n")
	}
	if err == nil {
		_, err = io.WriteString(out, footer.String())
	}
	return err
}

func tableCommand() *cobra.Command {
	var o output
	command := &cobra.Command{
		Use:     "table PATH...",
		Short:   "Print one row for each measured configuration in files, directories or patterns",
		Example: "  decodelab table results/ 'more/*.json' --csv",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, paths []string) error {
			results, err := readResults(command, paths)
			if err != nil {
				return err
			}
			return o.print(command, results.Table, results.Summary)
		},
	}
	o.addFlags(command)
	return command
}

func compareCommand() *cobra.Command {
	var o output
	var options analysis.CompareOptions
	var metricNames []string
	threshold := -1.
	command := &cobra.Command{
		Use:   "compare BASELINE CANDIDATE... | compare FILE...",
		Short: "Print the change of each case's metrics, with an interval and a verdict",
		Long: "Print the change of each case's metrics, with an interval and a verdict.\n\n" +
			"Each path is an arm: a file, a directory or a quoted pattern, in which each file is one\n" +
			"process. A file that has both arms, such as a run file or a CSV with the columns arm\n" +
			"(baseline or candidate), pair and seconds, is compared within itself.",
		Example: "  decodelab compare old.txt new.txt --threshold 5% --markdown\n" +
			"  decodelab compare old/ new/ --metric ttft,tpot",
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, paths []string) error {
			for _, name := range metricNames {
				metric, err := analysis.ParseMetric(name)
				if err != nil {
					return err
				}
				options.Metrics = append(options.Metrics, metric)
			}
			results, err := readResults(command, paths)
			if err != nil {
				return err
			}
			runs, err := results.Runs()
			if err != nil {
				return err
			}
			comparisons, err := options.Compare(runs...)
			if err != nil {
				return err
			}
			if threshold < 0 {
				return o.printComparisons(command, comparisons)
			}
			gate := comparisons.Gate(threshold)
			if err := o.printComparisons(command, gate.Comparisons, gate.String()); err != nil || gate.Passed() {
				return err
			}
			return errors.New(gate.String())
		},
	}
	o.addFlags(command)
	flags := command.Flags()
	flags.StringSliceVar(&metricNames, "metric", nil,
		"compare only these `metrics`, such as decode, prefill, ttft, tpot_p99 or throughput")
	flags.Func("threshold", "exit with 1 if a case takes over this `percent` longer, failed or is missing",
		func(text string) (err error) {
			threshold, err = parsePercent(text)
			return err
		})
	flags.Func("run-noise", "the least run-to-run noise, in `percent`, of an arm of one process (default 3%)",
		func(text string) error {
			noise, err := parsePercent(text)
			options.RunNoise = cmp.Or(noise, -1) // the option's zero value is the default
			return err
		})
	return command
}

// parsePercent returns 0.05 for "5%" or "5".
func parsePercent(text string) (float64, error) {
	percent, err := strconv.ParseFloat(strings.TrimSuffix(text, "%"), 64)
	if err != nil || !(percent >= 0) || math.IsInf(percent, 0) {
		return 0, fmt.Errorf("%q is not a percentage", text)
	}
	return percent / 100, nil
}

func (o output) printComparisons(command *cobra.Command, comparisons analysis.Comparisons, notes ...string) error {
	if o.json {
		return printJSON(command, comparisons)
	}
	return o.print(command, comparisons.Frame, comparisons.Summary, append(comparisons.Notes(), notes...)...)
}

func auditCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "audit [FILE]",
		Short: "Recompute a file's reported statistics from its raw timings",
		Long: "Recompute a file's reported statistics from its raw timings, and exit with 1 if one is not\n" +
			"reproduced. Without a file, audit the embedded Metal evidence.",
		Example: "  decodelab audit benchmark_report.json",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, paths []string) (err error) {
			file := datasets.MetalEvidence()
			if len(paths) > 0 {
				if file, err = analysis.Open(paths[0]); err != nil {
					return err
				}
			}
			audit, err := file.Audit()
			if err != nil {
				return err
			}
			if asJSON {
				err = printJSON(command, audit)
			} else {
				_, err = fmt.Fprintln(command.OutOrStdout(), audit)
			}
			if audit.Failed > 0 {
				return fmt.Errorf("%s: %d of %d summaries are not reproduced", file.Name, audit.Failed, audit.Checked)
			}
			return err
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print the counts and the findings as JSON")
	return command
}
