package formats

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

var ollamaLinePattern = regexp.MustCompile(`(total|load|prompt eval|eval) (duration|count): +(\S+)`)

// ollamaParser reads what `ollama run --verbose` prints after each response.
type ollamaParser struct{ block block }

func (o *ollamaParser) parseLine(p *parser, line string, lineNumber int) error {
	if !strings.Contains(line, " duration:") && !strings.Contains(line, " count:") {
		return nil
	}
	match := ollamaLinePattern.FindStringSubmatch(line)
	if match == nil {
		return nil
	}
	name, value := strings.ReplaceAll(match[1], " ", "_")+"_"+match[2], match[3]
	if match[2] == "duration" {
		duration, err := time.ParseDuration(value)
		if err != nil {
			p.warn("line %d was not read: %v", lineNumber, err)
			return nil
		}
		value = strconv.FormatInt(duration.Nanoseconds(), 10)
	}
	if slices.Contains(o.block.names, name) {
		if err := o.flush(p); err != nil {
			return err
		}
	}
	if !o.block.isOpen() {
		o.block.start(p, lineNumber)
		o.block.section = p.context.logSection()
	}
	o.block.set(name, value)
	if name == "eval_duration" { // the last line that is read
		return o.flush(p)
	}
	return nil
}

func (o *ollamaParser) flush(p *parser) error {
	if !slices.ContainsFunc(o.block.names, func(name string) bool { return strings.HasSuffix(name, "eval_duration") }) {
		o.block = block{}
	}
	return o.block.parseWith(p, parseOllama)
}

// parseOllama reads the final object of a response from /api/generate or /api/chat, in nanoseconds.
func parseOllama(p *parser, r *row) {
	timings := requestTimings{
		promptTokens: r.count("prompt_eval_count"), prefillSeconds: r.number("prompt_eval_duration") / 1e9,
		decodeTokens: r.count("eval_count"), decodeSeconds: r.number("eval_duration") / 1e9,
		newTokens:    r.count("eval_count"),
		totalSeconds: r.number("total_duration") / 1e9, loadSeconds: r.number("load_duration") / 1e9,
		note: firstTokenNote,
	}
	process := timings.convert("ollama")
	applyModelHint(&process, r.text("model"))
	p.add(process, r.line)
}

// skipRow is for the objects of a streamed response that have no timings.
func skipRow(*parser, *row) {}
