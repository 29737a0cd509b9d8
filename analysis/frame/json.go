package frame

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/decodelab/decodelab/analysis/internal/csvtable"
)

// WriteJSON writes an array with an object for each row, which ReadJSON reads back unchanged.
func (f Frame) WriteJSON(w io.Writer) error {
	if f.err != nil {
		return f.err
	}
	keys := make([]string, len(f.columns))
	for i, c := range f.columns {
		keys[i] = formatJSON(c.name) + ":"
	}
	writer := bufio.NewWriter(w) // Flush reports a failed write
	_, _ = writer.WriteString("[")
	members := make([]string, len(f.columns))
	for row := range f.Len() {
		for i, c := range f.columns {
			members[i] = keys[i] + formatJSON(c.cell(row))
		}
		if row > 0 {
			_, _ = writer.WriteString(",")
		}
		_, _ = writer.WriteString("\n{" + strings.Join(members, ",") + "}")
	}
	_, _ = writer.WriteString("\n]\n")
	return writer.Flush()
}

func formatJSON(cell any) string {
	switch cell.(type) {
	case nil, string:
		text, _ := json.Marshal(cell) // cannot fail for these types
		return string(text)
	}
	return strings.Replace(formatExact(cell), "inf", "1e999", 1)
}

// ReadJSON reads an array of flat objects. The columns are in order of first appearance.
func ReadJSON(r io.Reader) Frame {
	var objects []json.RawMessage
	if err := json.NewDecoder(csvtable.NewBOMReader(r)).Decode(&objects); err != nil {
		return Failed(err)
	}
	var names []string
	cells := map[string][]any{}
	for row, object := range objects {
		decoder := json.NewDecoder(bytes.NewReader(object))
		decoder.UseNumber()
		if token, _ := decoder.Token(); token != json.Delim('{') {
			return errorf("item %d is not an object", row)
		}
		for decoder.More() {
			name, cell, err := decodeMember(decoder)
			if err != nil {
				return Failed(err)
			}
			if cells[name] == nil {
				names = append(names, name)
				if len(names) > maxCells/len(objects) {
					return errorf("the objects would make over %d cells", maxCells)
				}
				cells[name] = make([]any, len(objects))
			}
			cells[name][row] = cell
		}
	}
	var f Frame
	for _, name := range names {
		f.appendCells(name, cells[name])
	}
	return f.validated()
}

func decodeMember(decoder *json.Decoder) (name string, cell any, err error) {
	key, keyErr := decoder.Token()
	if err := errors.Join(keyErr, decoder.Decode(&cell)); err != nil {
		return "", nil, err
	}
	if number, isNumber := cell.(json.Number); isNumber {
		cell, err = strconv.Atoi(number.String())
		if err != nil {
			cell, _ = number.Float64() // infinite if it is out of range
		}
	}
	return key.(string), cell, nil
}
