package formats

import (
	"slices"
	"strings"

	"github.com/decodelab/decodelab/analysis/internal/schema"
)

// block collects the "name: value" lines of console output as a row.
type block struct {
	line    int // 0 while there is no block
	section string
	model   string
	names   []string
	cells   []cell
}

func (b *block) start(p *parser, lineNumber int) {
	*b = block{line: lineNumber, section: p.context.section, model: p.context.hints.model}
}

func (b *block) isOpen() bool { return b.line > 0 }

// maxBlockValues bounds a block whose end is not marked.
const maxBlockValues = 1000

func (b *block) set(name, value string) {
	if len(b.names) < maxBlockValues {
		b.names = append(b.names, name)
		b.cells = append(b.cells, newTextCell(strings.ToValidUTF8(value, "\uFFFD")))
	}
}

// parseWith ends the block, and gives its results the context in which it started.
func (b *block) parseWith(p *parser, parse func(*parser, *row)) error {
	finished := *b
	*b = block{}
	if len(finished.names) == 0 {
		return nil
	}
	r := &row{header: p.internHeader(finished.names), cells: finished.cells, line: finished.line}
	first := len(p.Processes)
	parse(p, r)
	for i := first; i < len(p.Processes); i++ {
		p.Processes[i].Origin.Section = finished.section
		applyModelHint(&p.Processes[i], finished.model)
	}
	return r.err
}

// internHeader reuses the last block's header, with its caches, if the names are the same.
func (p *parser) internHeader(names []string) *header {
	if p.blockHeader == nil || !slices.Equal(p.blockHeader.names, names) {
		p.blockHeader = newHeader(names)
	}
	return p.blockHeader
}

// requestTimings are what a command-line tool or a server prints after one request.
type requestTimings struct {
	line                          int // 0 while there is no request
	promptTokens, decodeTokens    int
	newTokens                     int
	prefillSeconds, decodeSeconds float64
	totalSeconds, loadSeconds     float64
	note                          string
}

const firstTokenNote = "the tool's decode count includes the first token"

// convert leaves the sizes out of the profile: they are outcomes, so requests of any size are repeats.
func (t requestTimings) convert(tool string) schema.Process {
	process := schema.Process{
		Setup: schema.Setup{
			Tool: tool, Timed: schema.TimedDecode, Batch: 1, PromptTokens: t.promptTokens,
			NewTokens: t.newTokens,
		},
		LoadSeconds: t.loadSeconds,
	}
	call := schema.Call{Seconds: t.decodeSeconds, DecodeSeconds: t.decodeSeconds, DecodeTokens: t.decodeTokens}
	if t.promptTokens > 0 {
		call.PrefillSeconds = t.prefillSeconds
	}
	switch {
	// Without a decode step, llama.cpp prints a count of 1 and a time of nearly 0.
	case t.decodeTokens > 1 && t.decodeSeconds > 0 || t.decodeTokens == 1 && t.decodeSeconds > 1e-4:
		process.Calls = []schema.Call{call}
		process.Note = t.note
	case call.PrefillSeconds > 0:
		process.ReportValue(schema.PrefillTime, call.PrefillSeconds)
		process.ReportValue(schema.Prefill, float64(t.promptTokens)/call.PrefillSeconds)
	default:
		process.Note = "no tokens were timed"
		return process
	}
	process.ReportValue(schema.Time, t.totalSeconds)
	return process
}

// addLogged adds a result of a tool that also prints generated text.
func (p *parser) addLogged(process schema.Process, line int, context loggedContext) {
	process.Origin.Section = context.section
	applyHints(&process, context.hints)
	p.add(process, line)
}

// loggedContext is the document's context at the first line of a result.
type loggedContext struct {
	section string
	hints   hints
}

func (p *parser) getLoggedContext() loggedContext {
	return loggedContext{p.context.logSection(), p.context.hints}
}
