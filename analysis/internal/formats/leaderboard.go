package formats

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/decodelab/decodelab/analysis/internal/csvtable"
	"github.com/decodelab/decodelab/analysis/internal/schema"
)

var (
	// The LLM-Perf leaderboard names its hardware only in the file's name.
	leaderboardHardwarePattern = regexp.MustCompile(`(?i)leaderboard-(\d+(?:x|vcpu-)[a-z0-9]+)`)
	// An export may keep the page's link around a model's name.
	modelLinkPattern = regexp.MustCompile(`^<a [^>]*>([^<]+)</a>|^\[([^\]]+)\]\(`)

	leaderboardSettings = selector{"llm-perf", func(name string) bool {
		return slices.Contains([]string{"experiment", "attention", "kernel", "backend"},
			csvtable.NormalizeColumnName(name))
	}}
)

func parseLLMPerfLeaderboard(p *parser, r *row) {
	setup := schema.Setup{
		Tool: "llm-perf", Model: parseLeaderboardModel(r), Weights: "random",
		DType: normalizeDType(r.text("Precision")), Quantization: r.text("Quantization"),
		Batch: schema.LeaderboardBatch, PromptTokens: schema.LeaderboardPromptTokens,
		NewTokens: schema.LeaderboardNewTokens,
	}
	if match := leaderboardHardwarePattern.FindStringSubmatch(path.Base(p.Name)); match != nil {
		setup.Hardware = match[1]
	}
	if strings.EqualFold(setup.Quantization, "unquantized") {
		setup.Quantization = "none"
	}
	process := schema.Process{Setup: setup, DeviceBytes: megabytesToBytes(r.number("Memory (MB)"))}
	process.Reported = make([]schema.Measurement, 0, 4)
	process.ReportValue(schema.PrefillTime, r.positive("Prefill (s)"))
	process.ReportValue(schema.Decode, r.positive("Decode (tokens/s)"))
	process.ReportValue(schema.Time, r.positive("End-to-End (s)"))
	process.ReportValue(schema.PerToken, r.positive("Per Token (s)"))
	settings := r.settingsWithColumns(leaderboardSettings)
	process.Settings = settings.values
	process.Origin.Extra = make([]schema.NamedValue, 0, 4)
	for i, column := range settings.columns {
		settings.columns[i].Name = csvtable.NormalizeColumnName(column.Name) // without its emoji
	}
	process.Origin.SharedExtra = settings.columns
	if architecture := r.text("architecture"); !strings.EqualFold(architecture, "unknown") {
		process.AddExtra("architecture", r.lookupValue("architecture"))
	}
	process.AddExtra("tokens_per_kwh", r.numberOrNaN("Energy (tokens/kWh)"))
	process.AddExtra("open_llm_score", r.numberOrNaN("Open LLM Score (%)"))
	process.AddExtra("params_b", r.numberOrNaN("Params (B)"))
	p.add(process, r.line)
}

func parseOpenLLMLeaderboard(p *parser, r *row) {
	process := schema.Process{
		Setup: schema.Setup{
			Tool: "open-llm", Model: parseLeaderboardModel(r),
			DType: normalizeDType(r.text("Precision")),
		},
	}
	process.AddExtra("open_llm_score", r.numberOrNaN("Average"))
	process.Origin.Extra = append(process.Origin.Extra, r.extraColumns(columnsExceptModel)...)
	p.add(process, r.line)
}

func parseLeaderboardModel(r *row) string {
	name := r.text("fullname", "Model")
	if match := modelLinkPattern.FindStringSubmatch(name); match != nil {
		return match[1] + match[2]
	}
	if name == "" {
		r.err = fmt.Errorf("line %d names no model", r.line)
	}
	return name
}
