package formats

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"github.com/decodelab/decodelab/analysis/internal/csvtable"
)

// MaxFileBytes is the size of the largest result file, after decompression.
const MaxFileBytes = 256 << 20

// ErrTooLarge is the error for a file of more than MaxFileBytes.
var ErrTooLarge = fmt.Errorf("the file is larger than %d MiB, the limit for a result file", MaxFileBytes>>20)

// ErrUnknownFormat is the error for a file that holds no benchmark results.
var ErrUnknownFormat = errors.New("not a known format of benchmark results")

// ErrEmpty is the error for a file with nothing but white space.
var ErrEmpty = errors.New("the file is empty")

// ReadFile returns a file's text as UTF-8. It decompresses gzip, and decodes UTF-16 with a byte order mark.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > MaxFileBytes {
		return nil, fmt.Errorf("%s: %w", path, ErrTooLarge)
	}
	buffered := bufio.NewReader(file)
	var reader io.Reader = buffered
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" {
		if reader, err = gzip.NewReader(buffered); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	text := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	if _, err := text.ReadFrom(io.LimitReader(csvtable.NewBOMReader(reader), MaxFileBytes+1)); err != nil {
		return nil, fmt.Errorf("%s: cannot read or decompress the file: %w", path, err)
	}
	if text.Len() > MaxFileBytes {
		return nil, fmt.Errorf("%s: %w", path, ErrTooLarge)
	}
	return text.Bytes(), nil
}

// checkIsText names the binary formats in which people save results.
func checkIsText(text []byte) error {
	const spreadsheetAdvice = "save the sheet as CSV"
	switch {
	case len(bytes.TrimSpace(text)) == 0:
		return ErrEmpty
	case bytes.HasPrefix(text, []byte("PK\x03\x04")):
		return fmt.Errorf("%w: it is a spreadsheet (.xlsx, .ods) or another ZIP archive; %s", ErrUnknownFormat,
			spreadsheetAdvice)
	case bytes.HasPrefix(text, []byte("\xd0\xcf\x11\xe0")):
		return fmt.Errorf("%w: it is a spreadsheet (.xls); %s", ErrUnknownFormat, spreadsheetAdvice)
	case bytes.IndexByte(text[:min(len(text), 512)], 0) >= 0:
		return fmt.Errorf("%w: it is binary, or text that is not UTF-8 or UTF-16 with a byte order mark",
			ErrUnknownFormat)
	}
	return nil
}

func newEncodingError(line int) error {
	return fmt.Errorf("line %d is not UTF-8 or UTF-16 text; save the file as UTF-8", line)
}

// checkEncoding names the first line that is not UTF-8.
func checkEncoding(text []byte) error {
	if utf8.Valid(text) {
		return nil
	}
	lineNumber := 1
	for line := range bytes.Lines(text) {
		if !utf8.Valid(line) {
			break
		}
		lineNumber++
	}
	return newEncodingError(lineNumber)
}
