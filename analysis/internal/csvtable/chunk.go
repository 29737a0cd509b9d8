package csvtable

import (
	"encoding/csv"
	"errors"
	"io"
	"math"
	"strings"
)

// chunk is a range of complete CSV records, parsed by one goroutine.
type chunk struct {
	text      string
	offset    int // in the file
	separator rune
	columns   []columnParser
	err       error
}

func (c *chunk) parse(isText []bool) {
	capacity := min(strings.Count(c.text, "\n"), len(c.text)/len(isText)) + 1
	c.columns = make([]columnParser, len(isText))
	for i := range c.columns {
		c.columns[i].capacity = capacity
		if isText[i] {
			c.columns[i].cellIndex = map[string]int32{}
			c.columns[i].indices = make([]int32, 0, capacity)
		}
	}
	if strings.Contains(c.text, `"`) {
		c.err = c.parseQuoted()
	} else {
		c.err = c.parseUnquoted()
	}
}

func (c *chunk) parseQuoted() error {
	reader := csv.NewReader(strings.NewReader(c.text))
	reader.Comma = c.separator
	reader.FieldsPerRecord = len(c.columns)
	reader.ReuseRecord = true
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for i, cell := range cells {
			c.columns[i].add(cell)
		}
	}
}

// parseUnquoted is several times as fast as encoding/csv, because each cell is a substring.
func (c *chunk) parseUnquoted() error {
	lineNumber := 0
	for line := range strings.Lines(c.text) {
		lineNumber++
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		if line == "" {
			continue
		}
		for i := range c.columns {
			end := strings.IndexByte(line, byte(c.separator))
			isLast := i+1 == len(c.columns)
			switch {
			case isLast != (end < 0):
				return &csv.ParseError{StartLine: lineNumber, Line: lineNumber, Column: 1, Err: csv.ErrFieldCount}
			case isLast:
				c.columns[i].add(line)
			default:
				c.columns[i].add(line[:end])
				line = line[end+1:]
			}
		}
	}
	return nil
}

// locateError converts the line numbers in c.err to those of the file.
func (c *chunk) locateError(file string) error {
	if parseErr, ok := errors.AsType[*csv.ParseError](c.err); ok {
		precedingLines := strings.Count(file[:c.offset], "\n")
		parseErr.StartLine += precedingLines
		parseErr.Line += precedingLines
	}
	return c.err
}

// markTextColumns reports whether the chunk has text in a column that was parsed as numeric.
func (c *chunk) markTextColumns(isText []bool) (changed bool) {
	for i, column := range c.columns {
		if column.foundText {
			isText[i] = true
			changed = true
		}
	}
	return changed
}

// columnParser accumulates one column of a chunk. A numeric column holds ints until its first
// float. A text column, which has a cellIndex, is dictionary-encoded.
type columnParser struct {
	capacity int

	ints        []int
	missingRows []int
	floats      []float64
	foundText   bool

	cellIndex map[string]int32
	cells     []string
	indices   []int32
}

func (p *columnParser) add(cell string) {
	if p.cellIndex == nil {
		p.foundText = p.foundText || !p.addNumber(cell)
		return
	}
	index, found := p.cellIndex[cell]
	if !found {
		cell = strings.Clone(cell) // so that the file can be freed, and the keys share cache lines
		index = int32(len(p.cells))
		p.cellIndex[cell] = index
		p.cells = append(p.cells, cell)
	}
	p.indices = append(p.indices, index)
}

func (p *columnParser) addNumber(cell string) bool {
	if mantissa, scale, ok := scanDecimal(cell); ok {
		if scale == 0 {
			p.addInt(mantissa)
			return true
		}
		if value, ok := decimalToFloat(mantissa, scale); ok {
			p.addFloat(value)
			return true
		}
	}
	if isIntegerSyntax(cell) {
		value, ok := parseInt(cell)
		p.addInt(value)
		return ok
	}
	if IsMissing(cell) {
		if p.floats != nil {
			p.floats = append(p.floats, math.NaN())
		} else {
			p.missingRows = append(p.missingRows, len(p.ints))
			p.addInt(0)
		}
		return !strings.EqualFold(cell, "none") // see inferNumber
	}
	value, ok := parseFloat(cell)
	if ok {
		p.addFloat(value)
	}
	return ok
}

func (p *columnParser) addFloat(value float64) {
	if p.floats == nil {
		p.promoteToFloat()
	}
	p.floats = append(p.floats, value)
}

func (p *columnParser) addInt(value int) {
	if p.floats != nil {
		p.floats = append(p.floats, float64(value))
		return
	}
	if p.ints == nil {
		p.ints = make([]int, 0, p.capacity)
	}
	p.ints = append(p.ints, value)
}

func (p *columnParser) promoteToFloat() {
	if p.floats != nil {
		return
	}
	p.floats = make([]float64, len(p.ints), p.capacity)
	for row, value := range p.ints {
		p.floats[row] = float64(value)
	}
	for _, row := range p.missingRows {
		p.floats[row] = math.NaN()
	}
	p.ints = nil
}
