package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/decodelab/decodelab/engine"
)

func generateCommand() *cobra.Command {
	var (
		config       engine.Config
		request      engine.Request
		maxNewTokens int
		seeds        []uint
		asJSON       bool
	)
	command := &cobra.Command{
		Use:     "generate",
		Short:   "Continue prompts",
		Example: `  decodelab generate --model openai-community/gpt2 --prompt "The fastest way to" --max-new-tokens 32`,
		Args:    cobra.NoArgs,
		RunE: interruptible(func(ctx context.Context, command *cobra.Command) error {
			if len(request.Rows) == 0 {
				return errors.New("--prompt or --prompt-ids is required")
			}
			if err := setLengthsAndSeeds(request.Rows, maxNewTokens, seeds); err != nil {
				return err
			}
			flags := command.Flags()
			if !flags.Changed("temperature") && (flags.Changed("top-k") || flags.Changed("top-p")) {
				request.Temperature = 1
			}
			return withModel(ctx, command, config, func(m *engine.Model) error {
				return generate(ctx, command, m, request, asJSON)
			})
		}),
	}
	addModelFlags(command, &config)
	flags := command.Flags()
	flags.Func("prompt", "a row's prompt as `text`; may repeat", func(text string) error {
		request.Rows = append(request.Rows, engine.Row{Prompt: text})
		return nil
	})
	flags.Func("prompt-ids", "a row's prompt as token `ids`, such as 1,2,3; may repeat", func(list string) error {
		ids, err := parseIDs(list)
		request.Rows = append(request.Rows, engine.Row{PromptIDs: ids})
		return err
	})
	flags.IntVar(&maxNewTokens, "max-new-tokens", 32, "the maximum of tokens to generate for each row")
	flags.Float64Var(&request.Temperature, "temperature", 0,
		"sample at this temperature (default: greedy, or 1 with --top-k or --top-p)")
	flags.IntVar(&request.TopK, "top-k", 0, "sample from this many of the most probable tokens")
	flags.Float64Var(&request.TopP, "top-p", 0, "sample from the smallest set of tokens with this probability mass")
	flags.UintSliceVar(&seeds, "seed", []uint{0}, "one seed, or one for each row")
	flags.BoolVar(&request.Logits, "logits", false, "with --json, add the logits from which each id was chosen")
	flags.BoolVar(&request.IgnoreEOS, "ignore-eos", false, "generate --max-new-tokens tokens for every row")
	flags.BoolVar(&asJSON, "json", false, "print the ids, the text and the counters as JSON")
	return command
}

func generate(ctx context.Context, command *cobra.Command, m *engine.Model, request engine.Request, asJSON bool) error {
	pendingPrompt := request.Rows[0].Prompt
	isStreaming := !asJSON && len(request.Rows) == 1 && request.Rows[0].PromptIDs == nil
	if isStreaming {
		request.OnText = func(_ int, text string) {
			_, _ = fmt.Fprint(command.OutOrStdout(), pendingPrompt, text) // the final write reports any error
			pendingPrompt = ""
		}
	}
	result, err := m.Generate(ctx, request)
	if err != nil {
		return err
	}
	if asJSON {
		return printJSON(command, result)
	}
	if isStreaming {
		_, err := fmt.Fprintln(command.OutOrStdout(), pendingPrompt)
		return err
	}
	return printRows(command, request, result)
}

// setLengthsAndSeeds gives a single seed to every row, so that a row does not depend on its index.
// It increments the seed for a repeated prompt, which would otherwise repeat its text.
func setLengthsAndSeeds(rows []engine.Row, maxNewTokens int, seeds []uint) error {
	if len(seeds) != 1 && len(seeds) != len(rows) {
		return fmt.Errorf("there are %d seeds for %d rows; give one, or one for each", len(seeds), len(rows))
	}
	repeats := map[string]uint{}
	for r := range rows {
		prompt := fmt.Sprint(rows[r].PromptIDs, rows[r].Prompt)
		rows[r].MaxNewTokens = maxNewTokens
		rows[r].Seed = uint64(seeds[r%len(seeds)] + repeats[prompt])
		if len(seeds) == 1 {
			repeats[prompt]++
		}
	}
	return nil
}

// parseIDs also reads a list as Go, Python or JSON prints it.
func parseIDs(list string) ([]int, error) {
	ids := []int{}
	isSeparator := func(r rune) bool { return r == ',' || unicode.IsSpace(r) }
	for _, field := range strings.FieldsFunc(strings.Trim(list, "[] "), isSeparator) {
		id, err := strconv.Atoi(field)
		if err != nil {
			return nil, fmt.Errorf("%q is not a token id", field)
		}
		ids = append(ids, id)
	}
	return ids, nil
}

// printRows prints text for a text prompt, and ids for a prompt of ids.
func printRows(command *cobra.Command, request engine.Request, result *engine.Result) error {
	for r, row := range result.Rows {
		line := request.Rows[r].Prompt + row.Text
		if request.Rows[r].PromptIDs != nil {
			line = strings.ReplaceAll(strings.Trim(fmt.Sprint(row.IDs), "[]"), " ", ",")
		}
		if _, err := fmt.Fprintln(command.OutOrStdout(), line); err != nil {
			return err
		}
	}
	return nil
}
