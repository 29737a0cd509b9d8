package csvtable

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// Column is a typed CSV column in one of three representations: Ints with Missing, Floats, or
// Indices into Values.
type Column struct {
	Name string

	Ints    []int
	Missing []bool    // nil if no int is missing
	Floats  []float64 // NaN is missing

	Values  []any // as Table.Values converts them; not necessarily distinct
	Indices []int32
}

// minChunkBytes is the least input that is worth a goroutine, and the size of the type sample.
const minChunkBytes = 16 << 10

// ReadColumns parses standard CSV whose first row is the header. It types the cells as
// Table.Values does, parses chunks in parallel, and stores no numeric cell as text.
func ReadColumns(text string) ([]Column, error) {
	separator := detectSeparator(text)
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma = separator
	header, err := reader.Read()
	if errors.Is(err, io.EOF) {
		return nil, errors.New("the CSV is empty")
	} else if err != nil {
		return nil, err
	}
	bodyOffset := int(reader.InputOffset())
	body := text[bodyOffset:]

	// A sample finds most text columns. One that appears later costs a second pass.
	isText := make([]bool, len(header))
	sample := chunk{text: body[:findChunkEnd(body, minChunkBytes)], separator: separator}
	sample.parse(isText)
	sample.markTextColumns(isText)

	chunks := splitChunks(body, bodyOffset, separator)
	for retry := true; retry; {
		var group sync.WaitGroup
		for _, c := range chunks {
			group.Go(func() { c.parse(isText) })
		}
		group.Wait()
		retry = false
		for _, c := range chunks {
			if c.err != nil {
				return nil, c.locateError(text)
			}
			retry = c.markTextColumns(isText) || retry
		}
	}
	return mergeChunks(header, chunks, isText, separator)
}

// detectSeparator returns a semicolon or tab if the header has no comma and the first two
// lines contain that separator equally often.
func detectSeparator(text string) rune {
	header, rest, _ := strings.Cut(text, "\n")
	firstRow, _, _ := strings.Cut(rest, "\n")
	for _, separator := range "\t;" {
		count := strings.Count(header, string(separator))
		if count > 0 && !strings.Contains(header, ",") && count == strings.Count(firstRow, string(separator)) {
			return separator
		}
	}
	return ','
}

func splitChunks(body string, offset int, separator rune) (chunks []*chunk) {
	size := max(len(body)/runtime.GOMAXPROCS(0), minChunkBytes)
	for body != "" {
		end := findChunkEnd(body, size)
		chunks = append(chunks, &chunk{text: body[:end], offset: offset, separator: separator})
		body = body[end:]
		offset += end
	}
	return chunks
}

// findChunkEnd returns the end of the first record that ends at or after minSize.
func findChunkEnd(text string, minSize int) int {
	end := min(minSize, len(text))
	quoteCount := strings.Count(text[:end], `"`)
	for line := range strings.Lines(text[end:]) {
		end += len(line)
		quoteCount += strings.Count(line, `"`)
		if quoteCount%2 == 0 {
			break
		}
	}
	return end
}

func mergeChunks(header []string, chunks []*chunk, isText []bool, separator rune) ([]Column, error) {
	columns := make([]Column, len(header))
	cells := make([][]string, len(header))
	votes := make([]int, len(header))
	for index, name := range header {
		parts := make([]*columnParser, len(chunks))
		for i, c := range chunks {
			parts[i] = &c.columns[index]
		}
		if isText[index] {
			cells[index], columns[index].Indices = mergeText(parts)
			votes[index] = countVotes(cells[index])
		} else {
			columns[index] = mergeNumbers(parts)
			votes[index] = len(columns[index].Floats)
		}
		columns[index].Name = Unescape(strings.TrimSpace(name))
	}
	for index, format := range chooseNumberFormats(votes, separator) {
		if !isText[index] {
			continue
		}
		values, _, err := inferValues(cells[index], format)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", columns[index].Name, err)
		}
		columns[index].Values = values
	}
	return columns, nil
}

func mergeText(parts []*columnParser) (cells []string, indices []int32) {
	var partIndices [][]int32
	for _, part := range parts {
		for row := range part.indices {
			part.indices[row] += int32(len(cells))
		}
		partIndices = append(partIndices, part.indices)
		cells = append(cells, part.cells...)
	}
	return cells, slices.Concat(partIndices...)
}

func mergeNumbers(parts []*columnParser) Column {
	if slices.ContainsFunc(parts, func(part *columnParser) bool { return part.floats != nil }) {
		var floats [][]float64
		for _, part := range parts {
			part.promoteToFloat()
			floats = append(floats, part.floats)
		}
		return Column{Floats: slices.Concat(floats...)}
	}
	var ints [][]int
	for _, part := range parts {
		ints = append(ints, part.ints)
	}
	column := Column{Ints: slices.Concat(ints...)}
	offset := 0
	for _, part := range parts {
		for _, row := range part.missingRows {
			if column.Missing == nil {
				column.Missing = make([]bool, len(column.Ints))
			}
			column.Missing[offset+row] = true
		}
		offset += len(part.ints)
	}
	return column
}
