package formats

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/decodelab/decodelab/analysis/internal/schema"
)

var (
	mlxWorkloadPattern = regexp.MustCompile(
		`^Timing with prompt_tokens=(\d{1,9}), generation_tokens=(\d{1,9}), batch_size=(\d{1,9})`)
	mlxTrialPattern = regexp.MustCompile(
		`^(Trial \d+|Averages): +prompt_tps=([\d.]+), generation_tps=([\d.]+), peak_memory=([\d.]+)`)
	mlxRatePattern   = regexp.MustCompile(`\b(Prompt|Generation): (?:(\d{1,9}) tokens, )?([\d.]+) tokens-per-sec`)
	mlxMemoryPattern = regexp.MustCompile(`\bPeak memory: ([\d.]+) GB`)
)

// mlxParser reads mlx_lm.benchmark and mlx_lm.generate. They print rates and not times.
type mlxParser struct {
	line    int // 0 while there is no result
	context loggedContext
	setup   schema.Setup
	// isBenchmark means that the sizes were configured, and are not outcomes.
	isBenchmark               bool
	prefillRates, decodeRates []float64
	peakGigabytes             float64
}

func (m *mlxParser) start(p *parser, lineNumber int) {
	m.addResult(p)
	m.line, m.context = lineNumber, p.getLoggedContext()
}

// parseMatchedNumber converts text that a pattern matched as a number. It is 0 for "" and "1.2.3".
func parseMatchedNumber(text string) float64 {
	number, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return 0
	}
	return number
}

func appendRate(rates []float64, text string) []float64 {
	if rate := parseMatchedNumber(text); rate > 0 {
		return append(rates, rate)
	}
	return rates
}

func (m *mlxParser) parseLine(p *parser, line string, lineNumber int) error {
	switch {
	case strings.HasPrefix(line, "Timing with "):
		if match := mlxWorkloadPattern.FindStringSubmatch(line); match != nil {
			m.start(p, lineNumber)
			m.isBenchmark, m.context.section = true, p.context.section
			m.setup.PromptTokens = int(parseMatchedNumber(match[1]))
			m.setup.NewTokens = int(parseMatchedNumber(match[2]))
			m.setup.Batch = int(parseMatchedNumber(match[3]))
		}
	case strings.Contains(line, "generation_tps="):
		if match := mlxTrialPattern.FindStringSubmatch(line); match != nil {
			m.addTrial(p, match, lineNumber)
		}
	case strings.Contains(line, "tokens-per-sec"):
		if match := mlxRatePattern.FindStringSubmatch(line); match != nil {
			m.addRate(p, match, lineNumber)
		}
	case m.line > 0 && strings.Contains(line, "Peak memory"):
		if match := mlxMemoryPattern.FindStringSubmatch(line); match != nil {
			m.peakGigabytes = parseMatchedNumber(match[1])
			m.addResult(p)
		}
	}
	return nil
}

// addTrial uses Averages, the mean of the rates, only if the trials were left out.
func (m *mlxParser) addTrial(p *parser, match []string, lineNumber int) {
	if m.line == 0 || !m.isBenchmark || match[1] == "Trial 1" && len(m.decodeRates) > 0 {
		m.start(p, lineNumber)
		m.isBenchmark, m.context.section = true, p.context.section
	}
	isAverage := match[1] == "Averages"
	if !isAverage || len(m.decodeRates) == 0 {
		m.prefillRates = appendRate(m.prefillRates, match[2])
		m.decodeRates = appendRate(m.decodeRates, match[3])
		m.peakGigabytes = max(m.peakGigabytes, parseMatchedNumber(match[4]))
	}
	if isAverage {
		m.addResult(p)
	}
}

func (m *mlxParser) addRate(p *parser, match []string, lineNumber int) {
	isPrompt := match[1] == "Prompt"
	if isPrompt || m.line == 0 || len(m.decodeRates) > 0 {
		m.start(p, lineNumber)
		m.setup.Batch = 1
	}
	tokenCount := int(parseMatchedNumber(match[2]))
	if isPrompt {
		m.setup.PromptTokens, m.prefillRates = tokenCount, appendRate(nil, match[3])
	} else {
		m.setup.NewTokens, m.decodeRates = tokenCount, appendRate(nil, match[3])
	}
}

func (m *mlxParser) addResult(p *parser) {
	if m.line == 0 {
		return
	}
	process := schema.Process{Setup: m.setup, Note: firstTokenNote, DeviceBytes: megabytesToBytes(1e3 * m.peakGigabytes)}
	process.Setup.Tool, process.Setup.Timed = "mlx_lm", schema.TimedDecode
	if m.isBenchmark {
		process.Profile = m.setup.WorkloadProfile()
	}
	process.Report(schema.Measurement{Metric: schema.Decode, Samples: m.decodeRates})
	process.Report(schema.Measurement{Metric: schema.Prefill, Samples: m.prefillRates})
	if tokenCount := float64(m.setup.Batch * m.setup.PromptTokens); tokenCount > 0 {
		prefillTime := schema.Measurement{Metric: schema.PrefillTime}
		for _, rate := range m.prefillRates {
			prefillTime.Samples = append(prefillTime.Samples, tokenCount/rate)
		}
		process.Report(prefillTime)
	}
	if !process.HasTimings() {
		process.Error = "no trial finished"
	}
	p.addLogged(process, m.line, m.context)
	*m = mlxParser{}
}

func (m *mlxParser) flush(p *parser) error {
	m.addResult(p)
	return nil
}
