package formats

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// maxNesting is the deepest JSON object that is read.
const maxNesting = 64

var (
	// jsonStart matches an object, or an array of objects. A web page's table puts bars around each line.
	jsonStart = regexp.MustCompile(`^[ \t|]*(\{[\s|:-]*"|\[[\s|:-]*\{)`)
	tableBars = regexp.MustCompile(`(?m)^[ \t]*\|[ \t|:-]*\r?$|^[ \t]*\||\|[ \t|]*\r?$`)
)

func startsJSON(text string) bool {
	const maxPrefixBytes = 4096
	trimmed := strings.TrimLeft(text[:min(len(text), maxPrefixBytes)], " \t|")
	return trimmed != "" && (trimmed[0] == '{' || trimmed[0] == '[') && jsonStart.MatchString(trimmed)
}

// removeTableBars restores JSON that was copied from a web page's table.
func removeTableBars(text string) string {
	if strings.HasPrefix(strings.TrimSpace(text), "|") && startsJSON(strings.TrimSpace(text)) {
		return tableBars.ReplaceAllString(text, "")
	}
	return text
}

// firstJSONValue returns the extent of the value at the start of text, without validating it.
func firstJSONValue(text string) (value gjson.Result) {
	gjson.ForEachLine(text, func(first gjson.Result) bool {
		value = first
		return false
	})
	return value
}

// quoteNonFinite turns the bare Infinity, -Infinity and NaN that Python writes into JSON strings.
func quoteNonFinite(text string) string {
	if !strings.Contains(text, "Infinity") && !strings.Contains(text, "NaN") {
		return text
	}
	var quoted strings.Builder
	quoted.Grow(len(text) + len(text)/64)
	copied, inString := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case !inString && (c == '-' || c == 'I' || c == 'N'):
			for _, word := range []string{"-Infinity", "Infinity", "NaN"} {
				if strings.HasPrefix(text[i:], word) {
					quoted.WriteString(text[copied:i] + `"` + word + `"`)
					copied = i + len(word)
					i = copied - 1
					break
				}
			}
		}
	}
	quoted.WriteString(text[copied:])
	return quoted.String()
}

// parseJSON validates text first, because gjson does not.
func parseJSON(text string) (gjson.Result, error) {
	text = quoteNonFinite(text)
	if data := []byte(text); !json.Valid(data) {
		return gjson.Result{Raw: text}, json.Unmarshal(data, new(struct{})) // for its description of the error
	}
	return gjson.Parse(text), nil
}

// newSyntaxError names the line of err in text, which starts at firstLine.
func newSyntaxError(text string, firstLine int, err error) error {
	offset := int64(len(strings.TrimRight(text, " \r\n")))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		offset = min(offset, syntax.Offset)
	}
	line := firstLine + strings.Count(text[:offset], "\n")
	return fmt.Errorf("the JSON is truncated or damaged near line %d: %w", line, err)
}

// lineCounter converts increasing offsets in text to line numbers.
type lineCounter struct {
	text         string
	offset, line int
}

func (c *lineCounter) advanceTo(offset int) int {
	if offset > c.offset && offset <= len(c.text) {
		c.line += strings.Count(c.text[c.offset:offset], "\n")
		c.offset = offset
	}
	return c.line
}

// flattener converts JSON objects to rows. Consecutive objects with the same keys share a header.
type flattener struct {
	names   []string
	row     row
	tooDeep bool
}

// flatten returns a row that is valid until the next call.
func (f *flattener) flatten(object gjson.Result, line int) (*row, error) {
	f.names = f.names[:0]
	f.row = row{header: f.row.header, cells: f.row.cells[:0], line: line}
	f.appendMembers("", object, 1)
	if f.tooDeep {
		return nil, fmt.Errorf("the object at line %d is nested deeper than %d, the limit", line, maxNesting)
	}
	if f.row.header == nil || !slices.Equal(f.names, f.row.names) {
		f.row.header = newHeader(slices.Clone(f.names))
	}
	return &f.row, nil
}

func (f *flattener) appendMembers(prefix string, object gjson.Result, depth int) {
	object.ForEach(func(key, value gjson.Result) bool {
		name := prefix + key.Str
		if value.IsObject() {
			f.tooDeep = f.tooDeep || depth == maxNesting
			if !f.tooDeep {
				f.appendMembers(name+".", value, depth+1)
			}
			return !f.tooDeep
		}
		member := cell{value.Raw, value.Type}
		if value.Type == gjson.String || value.Type == gjson.Null {
			member.text = value.Str
		}
		f.names = append(f.names, name)
		f.row.cells = append(f.row.cells, member)
		return true
	})
}
