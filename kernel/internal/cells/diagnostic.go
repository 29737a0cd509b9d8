package cells

import (
	"cmp"
	"fmt"
	"go/token"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/decodelab/decodelab/kernel/internal/cellruntime"
)

// Location is a source position in a cell. Column is 0 if it is unknown.
type Location struct {
	Label        string
	Line, Column int
	text         string // the source line
}

// Location looks up a line of the cell called label. It returns false if label is not a cell.
func (n *Notebook) Location(label string, line, column int) (Location, bool) {
	text, known := n.cellTexts.Load(label)
	if !known {
		return Location{}, false
	}
	lines := strings.Split(strings.TrimRight(text.(string), " \t\r\n"), "\n")
	if line > len(lines) { // an error at the end of the input
		line, column = len(lines), len(lines[len(lines)-1])+1
	}
	return Location{label, line, column, strings.TrimRight(lines[max(line, 1)-1], "\r")}, true
}

func (p Location) String() string { return fmt.Sprintf("%s, line %d", p.Label, p.Line) }

const maxExcerptBytes = 300

// Excerpt quotes the line, with a caret under the column.
func (p Location) Excerpt() string {
	const indent = "    "
	text := strings.TrimLeft(p.text, " \t")
	offset := p.Column - 1 - (len(p.text) - len(text))
	if len(text) > maxExcerptBytes {
		text = strings.ToValidUTF8(text[:maxExcerptBytes], "") + "…"
	}
	if offset < 0 || offset > len(text) {
		return indent + text
	}
	return indent + text + "\n" + indent + strings.Map(func(r rune) rune {
		if r == '\t' {
			return r
		}
		return ' '
	}, text[:offset]) + "^"
}

// Diagnostic is one compile error in a cell.
type Diagnostic struct {
	Location
	Message string
	pos     token.Pos
}

// Diagnostics is the error of a cell that does not compile.
type Diagnostics []Diagnostic

var (
	supersededName = regexp.MustCompile(mangleMarker + `([\pL\pN_]+)` + mangleMarker + `\d+`)
	importAlias    = regexp.MustCompile(mangleMarker + `p\d+\.`)
)

func (n *Notebook) newDiagnostic(position token.Position, message string) Diagnostic {
	location, _ := n.Location(position.Filename, position.Line, position.Column)
	message = supersededName.ReplaceAllString(importAlias.ReplaceAllString(message, ""), "$1 (as defined earlier)")
	return Diagnostic{Location: location, Message: cellruntime.Demangle(message)}
}

// formatLocation returns the cell label and line of pos.
func (n *Notebook) formatLocation(pos token.Pos) string {
	position := n.fset.Position(pos)
	return Location{Label: position.Filename, Line: position.Line}.String()
}

func (n *Notebook) errorAt(pos token.Pos, format string, args ...any) Diagnostics {
	diagnostic := n.newDiagnostic(n.fset.Position(pos), fmt.Sprintf(format, args...))
	diagnostic.pos = pos
	return Diagnostics{diagnostic}
}

func (ps Diagnostics) sorted() Diagnostics {
	slices.SortStableFunc(ps, func(a, b Diagnostic) int {
		return cmp.Or(strings.Compare(a.Label, b.Label), a.Line-b.Line, a.Column-b.Column)
	})
	return ps
}

const maxShownProblems = 10

func (ps Diagnostics) Error() string {
	var parts []string
	for _, p := range ps[:min(len(ps), maxShownProblems)] {
		if p.Label == "" {
			parts = append(parts, p.Message)
		} else {
			parts = append(parts, fmt.Sprintf("%s: %s\n%s", p.Location, p.Message, p.Excerpt()))
		}
	}
	if len(ps) > maxShownProblems {
		parts = append(parts, fmt.Sprintf("and %d more", len(ps)-maxShownProblems))
	}
	return strings.Join(parts, "\n")
}

// ParseCompilerOutput converts the Go compiler's errors for a Program to diagnostics.
func (n *Notebook) ParseCompilerOutput(output string) (diagnostics Diagnostics) {
	for line := range strings.Lines(output) {
		var position token.Position
		message := strings.TrimSpace(line)
		if match := compilerLine.FindStringSubmatch(message); match != nil {
			position.Filename = match[1]
			position.Line, _ = strconv.Atoi(match[2]) // compilerLine matches only digits
			message = match[3]
		}
		diagnostics = append(diagnostics, n.newDiagnostic(position, cellruntime.Demangle(message)))
	}
	return diagnostics
}

var compilerLine = regexp.MustCompile(`^(?:[^:]*/)?([^/:]+):(\d+)(?::\d+)?: (.*)`)
