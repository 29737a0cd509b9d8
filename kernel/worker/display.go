package worker

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"maps"
	"reflect"
	"strings"

	"github.com/janpfeifer/gonb/gonbui"

	"github.com/decodelab/decodelab/kernel/internal/cellruntime"
	"github.com/decodelab/decodelab/kernel/internal/wire"
)

// Displayer is a value with a rich representation. Both maps are keyed by MIME type, as in
// Jupyter's display_data. Binary data is a []byte. An error fails the cell.
type Displayer interface {
	MIMEBundle() (data, metadata map[string]any, err error)
}

// displayResult runs on the cell's goroutine, so a panic in a String method fails the cell.
func (w *worker) displayResult(values []any) {
	var display wire.Display
	var err error
	if len(values) == 1 {
		display.Data, display.Metadata, err = buildMIMEBundle(w.Displayable(values[0]))
	}
	if display.Data == nil && err == nil {
		texts := make([]string, len(values))
		for i, value := range values {
			texts[i] = formatValue(value)
		}
		display.Data = map[string]any{"text/plain": strings.Join(texts, " ")}
	}
	if err == nil {
		gonbui.Sync()
		err = w.send(wire.Event{Result: &display})
	}
	if err != nil {
		panic(cellruntime.Failure{Err: err})
	}
}

// buildMIMEBundle returns nil for a value that has only a text representation.
func buildMIMEBundle(value any) (data, metadata map[string]any, err error) {
	if v := reflect.ValueOf(value); v.Kind() == reflect.Pointer && v.IsNil() {
		return nil, nil, nil
	}
	switch value := value.(type) {
	case Displayer:
		data, metadata, err = value.MIMEBundle()
		data = maps.Clone(data)
		if data != nil && data["text/plain"] == nil {
			data["text/plain"] = formatValue(value)
		}
		for mime, content := range data {
			text, isBytes := content.([]byte)
			if isBytes && (strings.HasPrefix(mime, "text/") || strings.HasSuffix(mime, "+xml")) {
				data[mime] = string(text) // JSON encodes a []byte in base64
			}
		}
		return data, metadata, err
	case image.Image:
		var file bytes.Buffer
		err := png.Encode(&file, value)
		description := fmt.Sprintf("%d × %d image", value.Bounds().Dx(), value.Bounds().Dy())
		return map[string]any{"image/png": file.Bytes(), "text/plain": description}, nil, err
	}
	return nil, nil, nil
}
