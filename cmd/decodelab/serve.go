package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/decodelab/decodelab/engine/bench"
)

// lengthFlag is a token count, or a range such as 128-512.
type lengthFlag struct{ min, max *int }

func (f lengthFlag) Type() string   { return "N[-M]" }
func (f lengthFlag) String() string { return strconv.Itoa(*f.min) }

func (f lengthFlag) Set(text string) (err error) {
	minText, maxText, isRange := strings.Cut(text, "-")
	*f.min, err = strconv.Atoi(minText)
	if err == nil && isRange {
		*f.max, err = strconv.Atoi(maxText)
	}
	if err != nil || *f.min < 1 || isRange && *f.max < *f.min {
		return errors.New("expected a positive token count, or a range such as 128-512")
	}
	return nil
}

// addServerFlags defines the flags that can differ between two servers. Each defaults to server's value.
func addServerFlags(flags *pflag.FlagSet, server *bench.Server) {
	flags.BoolVar(&server.Chat, "chat", server.Chat, "use /chat/completions instead of /completions")
	flags.StringVar(&server.APIKeyVariable, "api-key-env", server.APIKeyVariable,
		"the environment `variable` that has the API key (default "+bench.DefaultAPIKeyVariable+")")
	flags.DurationVar(&server.Timeout, "timeout", server.Timeout,
		fmt.Sprintf("the longest wait for a request's next output (default %v)", bench.DefaultServerTimeout))
	flags.Func("extra-body", "a `JSON` object to merge into each request; null removes a field", func(text string) error {
		server.ExtraBody = nil // the other arm may share the map
		return json.Unmarshal([]byte(text), &server.ExtraBody)
	})
}

const serverNameUsage = "the server's label in the results"

// addLoadFlags defines the flags of a Load, except --new-tokens.
func addLoadFlags(flags *pflag.FlagSet, load *bench.Load) {
	flags.IntSliceVar(&load.Concurrency, "concurrency", nil, "requests in flight; each value is a load level (default 1)")
	flags.Float64SliceVar(&load.Rates, "rate", nil,
		"requests per second, with Poisson arrivals; each value is a load level")
	flags.IntVar(&load.MaxInFlight, "max-in-flight", 0, "with --rate, queue requests beyond this number (default 4096)")
	flags.IntVar(&load.Requests, "requests", 0,
		"requests in each round (default: 4 times the concurrency or 10 s of arrivals, at least 16)")
	flags.Var(lengthFlag{&load.PromptTokens, &load.PromptTokensMax}, "prompt-tokens",
		"the prompt length, or a range (default 256)")
	flags.StringVar(&load.PromptFile, "prompts", "", "a JSON Lines `file` of prompts, instead of generated text")
	flags.IntVar(&load.SharedPrefixTokens, "shared-prefix", 0, "start every prompt with the same `N` tokens")
	flags.BoolVar(&load.AllowCacheHits, "allow-cache-hits", false, "do not start each prompt with unique words")
	flags.Uint64Var(&load.Seed, "seed", 0, "the seed of the prompts, the lengths and the arrivals")
	flags.DurationVar(&load.Limits.TTFT, "max-ttft", 0, "the TTFT limit for goodput, such as 500ms")
	flags.DurationVar(&load.Limits.TPOT, "max-tpot", 0, "the TPOT limit for goodput")
	flags.DurationVar(&load.Limits.EndToEnd, "max-latency", 0, "the end-to-end latency limit for goodput")
}

func addNewTokensFlag(flags *pflag.FlagSet, load *bench.Load) {
	flags.Var(lengthFlag{&load.NewTokens, &load.NewTokensMax}, "new-tokens",
		"tokens to generate for each row, or for a server a range (default 64)")
}

func serveCommand() *cobra.Command {
	var (
		server   bench.Server
		load     bench.Load
		plan     bench.Plan
		isSearch bool
	)
	command := &cobra.Command{
		Use:   "serve --url URL",
		Short: "Time a running OpenAI-compatible server",
		Long: "Time a running OpenAI-compatible server, such as vLLM, SGLang, llama-server or Ollama.\n" +
			"To compare two, pass their URLs to bench paired as --baseline and --candidate.",
		Example: "  decodelab bench serve --url http://localhost:8000/v1 --concurrency 1,8 --out serve.jsonl\n" +
			"  decodelab bench serve --url http://localhost:8000/v1 --rate 1 --search --max-ttft 500ms --max-tpot 40ms",
		Args: cobra.NoArgs,
		RunE: interruptible(func(ctx context.Context, command *cobra.Command) error {
			plan.Workloads = load.Plan().Workloads
			if !isSearch {
				runs, err := bench.Sweep(ctx, server, plan)
				if err != nil {
					return err
				}
				return printRuns(command.OutOrStdout(), runs)
			}
			maxLoad, err := bench.FindMaxLoad(ctx, server, plan)
			if err != nil {
				return err
			}
			if err := printRuns(command.OutOrStdout(), maxLoad.Runs); err != nil {
				return err
			}
			_, err = fmt.Fprintln(command.OutOrStdout(), maxLoad)
			return err
		}),
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&server.URL, "url", "", "the API's base `URL`, such as http://localhost:8000/v1")
	flags.StringVar(&server.Model, "model", "", "the model's name (default: the server's only model)")
	flags.StringVar(&server.Name, "name", "", serverNameUsage)
	addServerFlags(flags, &server)
	addLoadFlags(flags, &load)
	addNewTokensFlag(flags, &load)
	flags.BoolVar(&isSearch, "search", false,
		"find the highest load that meets the limits, from the first level up to a second")
	flags.Float64Var(&load.Attainment, "attainment", 0.9, "the fraction of requests that must meet the limits in a search")
	flags.IntVar(&plan.Rounds, "rounds", 1, "rounds at each load level; an interval needs several")
	flags.IntVar(&plan.Warmups, "warmups", 2, "untimed requests before each round; at least the concurrency")
	flags.StringVar(&plan.File, "out", "", resumableOutUsage)
	cobra.CheckErr(command.MarkFlagRequired("url"))
	return command
}
