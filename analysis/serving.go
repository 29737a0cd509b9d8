package analysis

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/decodelab/decodelab/analysis/frame"
	"github.com/decodelab/decodelab/analysis/internal/schema"
)

// Limits are the latencies that a request must not exceed to count toward goodput.
type Limits = schema.Limits

// setServingColumns adds what only raw serving rounds have.
func (b *tableBuilder) setServingColumns(group []*Process) {
	b.set("server", schema.NilIfZero(group[0].Settings["server"]))
	if group[0].Round == nil {
		return
	}
	var seconds, requestCount, completedCount, goodCount, clientDelay float64
	var promptTokens, cachedTokens, outputTokens float64
	failureCounts := map[string]int{}
	for _, process := range group {
		round := process.Round
		if round == nil {
			continue
		}
		b.set("note", schema.NilIfZero(process.Note))
		seconds += round.Seconds
		clientDelay = max(clientDelay, round.ClientDelaySeconds)
		for i := range round.Requests {
			request := &round.Requests[i]
			requestCount++
			if request.Error != "" {
				failureCounts[request.Error]++
				continue
			}
			completedCount++
			promptTokens += float64(request.PromptTokens)
			cachedTokens += float64(request.CachedTokens)
			outputTokens += float64(request.OutputTokens)
			if request.Meets(round.Limits) {
				goodCount++
			}
		}
	}
	var causes []string
	for _, cause := range slices.Sorted(maps.Keys(failureCounts)) {
		causes = append(causes, fmt.Sprintf("%s: %d", cause, failureCounts[cause]))
	}
	b.set("failure_causes", schema.NilIfZero(strings.Join(causes, "; ")))
	b.set("requests_per_s", completedCount/seconds)
	b.set("client_delay_p99_s", clientDelay)
	if group[0].Round.Limits != (Limits{}) && requestCount > 0 {
		b.set("goodput_per_s", goodCount/seconds)
		b.set("attainment", goodCount/requestCount)
	}
	if completedCount > 0 {
		b.set("mean_prompt_tokens", schema.NilIfZero(promptTokens/completedCount))
		b.set("mean_cached_tokens", schema.NilIfZero(cachedTokens/completedCount))
		b.set("mean_output_tokens", outputTokens/completedCount)
	}
}

// summarizeServing selects the main columns of a table of serving rounds.
func summarizeServing(table frame.Frame) frame.Frame {
	columns := []string{
		"arm", "concurrency", "request_rate", "ttft_s", "ttft_p99_s", "tpot_s", "tpot_p99_s", "output_tokens_per_s",
		"goodput_per_s", "attainment", "failed_requests", "failure_causes", "client_delay_p99_s", "note",
	}
	if !table.Has("concurrency") && !table.Has("request_rate") {
		columns = slices.Insert(columns, 1, "profile")
	}
	return table.Select(slices.DeleteFunc(columns, func(name string) bool { return !table.Has(name) })...).DropEmpty()
}

// Requests has a row for each request that was sent to a server, with its latencies and any failure.
func (r *Runs) Requests() frame.Frame {
	names := []string{
		"profile", "arm", "pair", "server", "start_s", "ttft_s", "tpot_s", "end_to_end_s",
		"prompt_tokens", "output_tokens", "meets_limits", "error",
	}
	var rows [][]any
	for _, p := range r.Processes {
		if p.Round == nil {
			continue
		}
		profile := p.Profile.String()
		for _, request := range p.Round.Requests {
			getSeconds := func(metric Metric) any {
				if samples := request.AppendSamples(nil, metric); len(samples) > 0 {
					return samples[0]
				}
				return nil
			}
			rows = append(rows, []any{
				profile, schema.NilIfZero(string(p.Arm)), schema.NilIfZero(p.Pair), schema.NilIfZero(p.Settings["server"]),
				request.StartSeconds, getSeconds(TTFT), getSeconds(TPOT), getSeconds(Time),
				request.PromptTokens, request.OutputTokens, request.Meets(p.Round.Limits), schema.NilIfZero(request.Error),
			})
		}
	}
	return frame.New(names, rows)
}
