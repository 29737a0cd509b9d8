package formats

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/decodelab/decodelab/analysis/internal/schema"
)

var (
	llamaTimingPattern = regexp.MustCompile(
		`\b(load|prompt eval|generation eval|eval|total) time += +([\d.,]+) ms` +
			`(?: */ *(\d{1,9}) (tokens|runs)(?:.*?([\d.,]+) tokens per second)?)?`)
	// llamaRatesPattern is all that the interactive llama-cli prints.
	llamaRatesPattern = regexp.MustCompile(`\[ Prompt: ([\d.,]+) t/s \| Generation: ([\d.,]+) t/s \]`)
)

// llamaLogParser reads the timings that llama-cli and llama-server print after each request.
type llamaLogParser struct {
	timings requestTimings
	context loggedContext
	tool    string
	// stage is the position in llamaTimingOrder of the last line.
	stage int
}

var llamaTimingOrder = map[string]int{"load": 1, "prompt eval": 2, "eval": 3, "generation eval": 3, "total": 4}

func (l *llamaLogParser) parseLine(p *parser, line string, lineNumber int) error {
	if strings.Contains(line, "[ Prompt: ") {
		return parseLlamaRates(p, line, lineNumber)
	}
	if !strings.Contains(line, " time ") {
		return nil
	}
	for _, match := range llamaTimingPattern.FindAllStringSubmatch(line, -1) {
		l.addTiming(p, match, lineNumber)
	}
	return nil
}

func (l *llamaLogParser) addTiming(p *parser, match []string, lineNumber int) {
	milliseconds, err := parseDecimal(match[2])
	if err != nil {
		p.warn("line %d was not read: %v", lineNumber, err)
		return
	}
	stage := llamaTimingOrder[match[1]]
	if stage <= l.stage {
		l.addResult(p)
	}
	if l.stage == 0 {
		l.timings.line, l.context = lineNumber, p.getLoggedContext()
	}
	l.stage = stage
	seconds := milliseconds / 1e3
	tokenCount, _ := strconv.Atoi(match[3]) // 0 if it is absent
	switch match[1] {
	case "load":
		l.timings.loadSeconds = seconds
	case "prompt eval":
		l.timings.promptTokens, l.timings.prefillSeconds = tokenCount, seconds
	case "eval", "generation eval":
		rate, _ := parseDecimal(match[5]) // 0 if it is absent
		l.setDecode(tokenCount, match[1] == "eval" && match[4] == "runs", seconds, rate)
	case "total":
		l.timings.totalSeconds = seconds
		l.addResult(p)
	}
}

// setDecode uses the token count that the printed rate was computed from. llama-cli counts decode
// steps ("runs"). llama-server counts generated tokens, and its newer versions leave the first one
// out of the rate.
func (l *llamaLogParser) setDecode(count int, countsSteps bool, seconds, rate float64) {
	l.timings.decodeTokens, l.timings.decodeSeconds, l.timings.newTokens = count, seconds, count
	if countsSteps {
		l.tool = "llama-cli"
		l.timings.newTokens = count + 1
		return
	}
	l.tool = "llama-server"
	l.timings.decodeTokens, l.timings.note = chooseDecodeCount(count, seconds, rate)
}

func chooseDecodeCount(generatedCount int, seconds, rate float64) (count int, note string) {
	impliedCount := rate * seconds
	if rate > 0 && math.Abs(impliedCount-float64(generatedCount-1)) < math.Abs(impliedCount-float64(generatedCount)) {
		return generatedCount - 1, ""
	}
	return generatedCount, firstTokenNote
}

func (l *llamaLogParser) addResult(p *parser) {
	if l.timings.promptTokens > 0 || l.tool != "" {
		p.addLogged(l.timings.convert(cmp.Or(l.tool, "llama-cli")), l.timings.line, l.context)
	}
	*l = llamaLogParser{}
}

func (l *llamaLogParser) flush(p *parser) error {
	l.addResult(p)
	return nil
}

func parseLlamaRates(p *parser, line string, lineNumber int) error {
	match := llamaRatesPattern.FindStringSubmatch(line)
	if match == nil {
		return nil
	}
	process := schema.Process{Setup: schema.Setup{Tool: "llama-cli", Timed: schema.TimedDecode, Batch: 1}}
	for i, metric := range []schema.Metric{schema.Prefill, schema.Decode} {
		rate, err := parseDecimal(match[i+1])
		if err != nil {
			p.warn("line %d was not read: %v", lineNumber, err)
			return nil
		}
		process.ReportValue(metric, rate)
	}
	p.addLogged(process, lineNumber, p.getLoggedContext())
	return nil
}

// parseLlamaServerResponse reads the timings object of a llama-server response.
func parseLlamaServerResponse(p *parser, r *row) {
	timings := requestTimings{
		promptTokens: r.count("timings.prompt_n"), prefillSeconds: r.number("timings.prompt_ms") / 1e3,
		newTokens: r.count("timings.predicted_n"), decodeSeconds: r.number("timings.predicted_ms") / 1e3,
	}
	timings.decodeTokens, timings.note = chooseDecodeCount(
		timings.newTokens, timings.decodeSeconds, r.number("timings.predicted_per_second"))
	process := timings.convert("llama-server")
	process.Setup.Context = r.count("timings.cache_n")
	applyModelHint(&process, r.text("model"))
	p.add(process, r.line)
}
