package formats

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/decodelab/decodelab/analysis/internal/schema"
)

// llama-batched-bench and llama-sweep-bench print the same columns. The sweep has no batch size,
// and its N_KV is the depth before the step.

var llamaBatchedSettings = selector{"llama-batched-bench", func(name string) bool {
	return name != "n_kv" && (strings.HasPrefix(name, "n_") || strings.HasPrefix(name, "is_") || name == "flash_attn")
}}

// parseLlamaBatched reads the JSON Lines of both tools.
func parseLlamaBatched(p *parser, r *row) {
	process := newLlamaBatchedProcess(r, r.settings(llamaBatchedSettings), r.number("speed_pp"), r.number("speed_tg"))
	process.Origin.Extra = append(process.Origin.Extra, r.extraColumns(topLevelColumns)...)
	applyHints(&process, p.context.hints)
	if p.batchedWorkloads == nil {
		p.batchedWorkloads = map[string]int{}
	}
	key := fmt.Sprint(reflect.ValueOf(process.Settings).Pointer(), p.context.section, p.context.hints.model)
	p.addOrRepeat(process, r.line, p.batchedWorkloads, key)
}

func isLlamaBatchedHeader(names []string) bool {
	return findColumn(names, "PP") >= 0 && findColumn(names, "TG") >= 0 && findColumn(names, "S_TG t/s") >= 0
}

func isLlamaBatchedRow(table *markdownTable, cells []string) bool {
	if len(cells) != len(table.names) {
		return false
	}
	_, err := strconv.Atoi(cells[findColumn(table.names, "PP")])
	return err == nil
}

func parseLlamaBatchedRow(p *parser, table *markdownTable, r *row) {
	// "nan", "inf" and "-" stand for a phase without tokens.
	prefillRate, _, _ := parseMeanAndDeviation(r.text("S_PP t/s"))
	decodeRate, _, _ := parseMeanAndDeviation(r.text("S_TG t/s"))
	if table.settings == nil {
		table.settings = parseArguments(table.hints.arguments)
	}
	process := newLlamaBatchedProcess(r, table.settings, prefillRate, decodeRate)
	if labels := r.settings(llamaBatchedLabels); len(labels) > 0 {
		process.Settings = mergeSettings(table.settings, labels)
	}
	process.Origin.Extra = append(process.Origin.Extra, r.extraColumns(llamaBatchedTableColumns)...)
	applyHints(&process, table.hints)
	p.addOrRepeat(process, r.line, table.workloads, schema.EncodeKey(r.settings(llamaBatchedLabels)))
}

var (
	llamaBatchedTableColumns = selector{"extra", func(name string) bool {
		return !slices.Contains([]string{"PP", "TG", "B"}, strings.ToUpper(name))
	}}
	// llamaBatchedLabels are the columns that people add to tell merged tables apart.
	llamaBatchedLabels = selector{"labels", func(name string) bool {
		name = strings.ToUpper(name)
		return llamaBatchedTableColumns.accepts(name) && !strings.HasSuffix(name, " S") &&
			!strings.Contains(name, "T/S") &&
			!slices.Contains([]string{"N_KV", "RSS HWM", "VRAM DELTA"}, name) && !derivedColumnPattern.MatchString(name)
	}}
)

func mergeSettings(first, second map[string]string) map[string]string {
	merged := map[string]string{}
	for _, settings := range []map[string]string{first, second} {
		maps.Copy(merged, settings)
	}
	return merged
}

// parseArguments reads "n_kv_max = 2048, n_batch = 512".
func parseArguments(text string) map[string]string {
	settings := map[string]string{}
	for argument := range strings.SplitSeq(text, ",") {
		if name, value, found := strings.Cut(argument, "="); found {
			settings[strings.TrimSpace(name)] = strings.TrimSpace(value)
		}
	}
	return settings
}

func applyHints(process *schema.Process, found hints) {
	applyModelHint(process, found.model)
	if process.Settings["n_gpu_layers"] != "0" {
		process.Setup.Hardware = found.hardware
	}
}

// newLlamaBatchedProcess computes the times from the rates, which the table prints with more digits.
func newLlamaBatchedProcess(r *row, settings map[string]string, prefillRate, decodeRate float64) schema.Process {
	setup := schema.Setup{
		Tool: "llama-batched-bench", Timed: schema.TimedDecode,
		Batch: r.count("B", "pl"), PromptTokens: r.count("PP"), NewTokens: r.count("TG"),
	}
	setup.Threads, _ = strconv.Atoi(settings["n_threads"]) // 0 if it is not stated
	isSweep := !r.has("B") && !r.has("pl")
	if isSweep {
		setup.Tool, setup.Batch, setup.Context = "llama-sweep-bench", 1, r.count("N_KV")
	}
	process := schema.Process{Profile: setup.WorkloadProfile(), Setup: setup, Settings: settings}
	if isSweep {
		delete(process.Profile, "batch")
		process.Profile["depth"] = setup.Context
		process.AddExtra("context", setup.Context) // where 0 is known, not missing
	}

	var call schema.Call
	prefillTokens := setup.Batch * setup.PromptTokens
	if setup.Batch > 1 && prefillTokens > 0 && isPromptShared(r, setup, settings, prefillRate) {
		prefillTokens, call.PrefillTokens = setup.PromptTokens, setup.PromptTokens
		process.AddNote("the sequences share one prompt")
	}
	if prefillTokens > 0 && prefillRate > 0 {
		call.PrefillSeconds = float64(prefillTokens) / prefillRate
	} else if prefillTokens > 0 && !r.has("S_PP t/s") && !r.has("speed_pp") {
		call.PrefillSeconds = r.number("T_PP s", "t_pp")
	}
	switch {
	case setup.NewTokens > 0 && setup.Batch > 0 && decodeRate > 0:
		call.DecodeTokens = setup.Batch * setup.NewTokens
		call.DecodeSeconds = float64(call.DecodeTokens) / decodeRate
		call.Seconds = call.DecodeSeconds
	case setup.NewTokens == 0 && call.PrefillSeconds > 0:
		process.Setup.Timed, call.Seconds = schema.TimedPrefill, call.PrefillSeconds
	default:
		process.Error = fmt.Sprintf("no rate: the decode rate is %q", r.text("S_TG t/s", "speed_tg"))
	}
	process.Calls = []schema.Call{call}
	return process
}

// isPromptShared uses the stated setting, or else the token count that the prefill's time and rate imply.
func isPromptShared(r *row, setup schema.Setup, settings map[string]string, prefillRate float64) bool {
	if value, found := settings["is_pp_shared"]; found {
		return value == "1"
	}
	const minPreciseSeconds = 0.01 // the table has three decimals
	seconds, _, err := parseMeanAndDeviation(r.text("T_PP s", "t_pp"))
	if err == nil && seconds >= minPreciseSeconds && prefillRate > 0 {
		return seconds*prefillRate < 1.5*float64(setup.PromptTokens)
	}
	return r.count("N_KV") == setup.PromptTokens+setup.Batch*setup.NewTokens
}

// addOrRepeat adds the process's call to an earlier result with the same workload and configuration.
func (p *parser) addOrRepeat(process schema.Process, line int, indexes map[string]int, configuration string) {
	key := configuration + "\x00" + schema.EncodeKey(process.Profile) + process.Error
	index, found := indexes[key]
	if found && process.Error == "" {
		p.Processes[index].Calls = append(p.Processes[index].Calls, process.Calls...)
		return
	}
	indexes[key] = len(p.Processes)
	p.add(process, line)
}
