package formats

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/decodelab/decodelab/analysis/internal/schema"
	"github.com/decodelab/decodelab/analysis/stats"
)

// optimumReport is one result of optimum-benchmark: one JSON file, a report with its configuration
// beside it, either of those flattened to CSV, or the CSV of its first releases.
type optimumReport struct {
	*row
	setup                     schema.Setup
	beamCount                 int
	settingValues             map[string]string
	prefill, decode, perToken []float64 // corrected
	decodeTokens              int       // of one run
	corrections               []schema.Finding
}

func parseOptimum(p *parser, r *row) {
	config := r
	if r.table == nil {
		sibling, err := readOptimumConfig(p.Path)
		config, r.err = cmp.Or(sibling, r), err
	}
	report := newOptimumReport(r, config)
	p.add(report.convert(), r.line)
	if p.audit != nil {
		report.check(p.audit)
	}
}

// SiblingPath replaces word in the file name of path.
func SiblingPath(path, word, replacement string) string {
	return filepath.Join(filepath.Dir(path), strings.Replace(filepath.Base(path), word, replacement, 1))
}

// readOptimumConfig returns nil if the report has no configuration file beside it.
func readOptimumConfig(reportPath string) (*row, error) {
	path := SiblingPath(reportPath, "report", "config")
	if !strings.HasSuffix(path, "config.json") || strings.HasSuffix(reportPath, "config.json") {
		return nil, nil
	}
	text, err := ReadFile(path)
	if err != nil {
		return nil, nil
	}
	config, err := parseJSON(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s beside it is not a configuration: %w", filepath.Base(path), err)
	}
	return new(flattener).flatten(config, 1)
}

func reportKeys(name string) []string { return []string{"report." + name, name} }

func configKeys(names ...string) (keys []string) {
	for _, name := range names {
		keys = append(keys, "config."+name, name)
		if rest, found := strings.CutPrefix(name, "scenario."); found { // once named benchmark
			keys = append(keys, "config.benchmark."+rest, "benchmark."+rest)
		}
	}
	return keys
}

func (o *optimumReport) latencies(phase string) []float64 {
	return o.times(1, reportKeys(phase+".latency.values")...)
}

func parseOptimumSetup(r *row) schema.Setup {
	setup := schema.Setup{
		Tool:         "optimum-benchmark",
		Model:        r.text(configKeys("backend.model", "model")...),
		Device:       r.text(configKeys("backend.device", "device")...),
		DType:        normalizeDType(r.text(configKeys("backend.torch_dtype")...)),
		Quantization: r.text(configKeys("backend.quantization_scheme", "backend.quantization_config.quant_method")...),
		Hardware:     r.text(configKeys("environment.cpu")...),
		Batch:        r.count(configKeys("scenario.input_shapes.batch_size")...),
		PromptTokens: r.count(configKeys("scenario.input_shapes.sequence_length")...),
		NewTokens:    r.count(configKeys("scenario.generate_kwargs.max_new_tokens", "scenario.new_tokens")...),
	}
	if setup.Quantization == "" && setup.DType != "" {
		setup.Quantization = "none"
	}
	if r.isTrue(configKeys("backend.no_weights")...) {
		setup.Weights = "random"
	}
	if setup.Device != "cpu" && setup.Device != "mps" { // a machine may have a GPU and not use it
		gpus := strings.TrimLeft(r.text(configKeys("environment.gpu", "environment.gpus")...), "['\" \r\n\t")
		setup.Hardware = gpus[:strings.IndexAny(gpus+"]", `'"]`)]
	}
	return setup
}

// optimumSettings are the backend's and the generation's options.
var (
	optimumSettingPattern = regexp.MustCompile(`^(config\.)?(backend\.(name|attn_implementation|torch_compile|` +
		`cache_implementation|to_bettertransformer|use_flash_attention_2|quantization_config\.\w+(\.version)?)|` +
		`(scenario|benchmark)\.generate_kwargs\.num_beams)$`)
	optimumSettings = selector{"optimum settings", optimumSettingPattern.MatchString}

	optimumMetricPattern = regexp.MustCompile(
		`(?i)^(report\.)?\w+\.(throughput\.|efficiency\.|energy\.(total|unit)|latency\.(mean|p50|p99)$|memory\.max|\w+\()`)
	optimumMetrics = selector{"optimum metrics", optimumMetricPattern.MatchString}
)

func newOptimumReport(r, config *row) *optimumReport {
	o := &optimumReport{row: r, setup: parseOptimumSetup(config), settingValues: map[string]string{}}
	for name, value := range config.settings(optimumSettings) {
		o.settingValues[strings.TrimPrefix(name, "config.")] = value
	}
	o.beamCount = max(1, config.count(configKeys("scenario.generate_kwargs.num_beams")...))
	r.err = cmp.Or(r.err, config.err)
	o.prefill, o.decode, o.perToken = o.latencies("prefill"), o.latencies("decode"), o.latencies("per_token")
	if len(o.decode) == 0 {
		return o
	}
	// Without the configuration, the reported throughput is the only source of the token count.
	impliedTokens := int(math.Round(o.number(reportKeys("decode.throughput.value")...) * stat.Mean(o.decode, nil)))
	o.decodeTokens = o.setup.Batch * max(o.setup.NewTokens-1, 0)
	if impliedTokens != o.decodeTokens*o.beamCount { // only some releases count every beam
		o.beamCount = 1
	}
	o.decodeTokens = cmp.Or(o.decodeTokens*o.beamCount, impliedTokens)
	o.deduplicateTokenLatencies()
	o.subtractPrefill()
	return o
}

func (o *optimumReport) addCorrection(phase, statistic, format string, args ...any) {
	o.corrections = append(o.corrections, schema.Finding{
		Profile: schema.Profile{"phase": phase}, Figure: statistic, Problem: fmt.Sprintf(format, args...),
	})
}

// deduplicateTokenLatencies corrects releases from 0.5 on. After each run they store the gaps
// between all tokens so far, including the gap from one run to the next.
func (o *optimumReport) deduplicateTokenLatencies() {
	runCount, storedCount := len(o.decode), len(o.perToken)
	tokenCount := (storedCount + runCount) / (runCount * (runCount + 1) / 2)
	if runCount < 2 || tokenCount < 2 || tokenCount*runCount*(runCount+1)/2-runCount != storedCount {
		return
	}
	stepCount := tokenCount - 1
	if !slices.Equal(o.perToken[:stepCount], o.perToken[stepCount:2*stepCount]) {
		return
	}
	var steps []float64
	for run := range slices.Chunk(o.perToken[storedCount-(runCount*tokenCount-1):], tokenCount) {
		steps = append(steps, run[:stepCount]...)
	}
	o.addCorrection("per_token", "values", "%d values pile up for %d steps, so p99 is %.4g s and not %.4g s",
		storedCount, len(steps), stats.Quantile(steps, 0.99), stats.Quantile(o.perToken, 0.99))
	o.perToken = steps
}

// subtractPrefill corrects the early releases whose decode latency is the tokens' sum plus the prefill.
func (o *optimumReport) subtractPrefill() {
	if len(o.prefill) != len(o.decode) || len(o.perToken) == 0 {
		return
	}
	excess := floats.Sum(o.decode) - floats.Sum(o.perToken)
	prefill := floats.Sum(o.prefill)
	corrected := floats.SubTo(make([]float64, len(o.decode)), o.decode, o.prefill)
	if math.Abs(excess-prefill) > 0.01*prefill || floats.Min(corrected) <= 0 {
		return
	}
	tokenCount := float64(o.decodeTokens)
	o.addCorrection("decode", "latency", "it includes the prefill, so the decode rate is %.2f tokens/s and not %.2f",
		tokenCount/stat.Mean(corrected, nil), tokenCount/stat.Mean(o.decode, nil))
	o.decode = corrected
}

func (o *optimumReport) convert() schema.Process {
	process := schema.Process{Profile: o.setup.WorkloadProfile(), Setup: o.setup, Settings: o.settingValues}
	process.Origin.Extra = o.extraColumns(optimumMetrics)
	for i, extra := range process.Origin.Extra {
		process.Origin.Extra[i].Name = strings.TrimPrefix(strings.ToLower(extra.Name), "report.")
	}
	if len(process.Origin.Extra) == 0 {
		process.AddNote("a configuration without its report")
	}
	for _, correction := range o.corrections {
		process.AddNote(fmt.Sprintf("corrected %s %s", correction.Profile["phase"], correction.Figure))
	}
	process.DeviceBytes = megabytesToBytes(o.number(slices.Concat(
		reportKeys("decode.memory.max_allocated"), reportKeys("forward.memory.max_allocated"),
		[]string{"generate.max_memory_allocated(MB)", "forward.max_memory_allocated(MB)"})...))
	if len(o.decode) > 0 {
		o.addDecodeCalls(&process)
	} else {
		o.addSummaries(&process)
	}
	if len(o.prefill) > 0 && len(o.prefill) != len(o.decode) {
		// Its prefill throughput counts tokens up to 0.4 and samples from 0.5, so it is not used.
		process.Report(schema.Measurement{Metric: schema.PrefillTime, Samples: o.prefill})
		if tokenCount := float64(o.setup.Batch * o.setup.PromptTokens); tokenCount > 0 {
			rates := slices.Repeat([]float64{tokenCount}, len(o.prefill))
			process.Report(schema.Measurement{Metric: schema.Prefill, Samples: floats.DivTo(rates, rates, o.prefill)})
		}
	}
	process.Report(schema.Measurement{Metric: schema.PerToken, Samples: o.perToken})
	return process
}

func megabytesToBytes(megabytes float64) int64 { return int64(math.Round(min(megabytes*1e6, 1<<62))) }

func (o *optimumReport) addDecodeCalls(process *schema.Process) {
	process.Setup.Timed = schema.TimedDecode
	var totals []float64
	for i, seconds := range o.decode {
		call := schema.Call{Seconds: seconds, DecodeSeconds: seconds, DecodeTokens: o.decodeTokens}
		if len(o.prefill) == len(o.decode) {
			call.PrefillSeconds = o.prefill[i]
			totals = append(totals, o.prefill[i]+seconds)
		}
		process.Calls = append(process.Calls, call)
	}
	process.Report(schema.Measurement{Metric: schema.Time, Samples: totals})
}

// addSummaries reads a report without decode latencies: another task's, or one of the first releases.
func (o *optimumReport) addSummaries(process *schema.Process) {
	process.Setup.Timed = schema.TimedRequest
	if o.has("decode.latency(s)") {
		process.Setup.Timed = schema.TimedDecode
	}
	process.ReportValue(schema.Decode,
		o.positive(append(reportKeys("decode.throughput.value"), "decode.throughput(tokens/s)")...))
	forwardSeconds := o.positive("forward.latency(s)")
	if generateSeconds := o.positive("generate.latency(s)"); generateSeconds > 0 {
		process.ReportValue(schema.Time, generateSeconds)
		process.ReportValue(schema.PrefillTime, forwardSeconds) // the first releases time the prefill as a forward pass
		return
	}
	process.Calls = newCalls(slices.Concat(o.latencies("forward"), o.latencies("call"), o.latencies("generate")))
	if len(process.Calls) == 0 {
		process.ReportValue(schema.Time, forwardSeconds)
	}
}

func newCalls(seconds []float64) []schema.Call {
	calls := make([]schema.Call, len(seconds))
	for i := range calls {
		calls[i].Seconds = seconds[i]
	}
	return calls
}
