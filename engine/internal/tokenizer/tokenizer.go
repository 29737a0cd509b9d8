// Package tokenizer implements BPE, byte-level or with byte fallback, as Hugging
// Face's tokenizer.json describes it.
package tokenizer

import (
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Tokenizer converts between text and ids. It is safe for concurrent use.
type Tokenizer struct {
	// The steps of encoding, in order.
	rawTokens        addedTokens
	normalizers      []func(string) string
	normalizedTokens addedTokens
	preTokenizers    []preTokenizer
	model
	prefixIDs, suffixIDs []int

	pieces []string // the bytes of each id; special tokens have none
	// prefixSpace is prepended by encoding, and stripped by decoding.
	prefixSpace string
}

// Bytes returns the tokenizer whose ids are the bytes of the text.
func Bytes() *Tokenizer {
	t := &Tokenizer{model: model{byteLevel: true}}
	for b := range t.byteIDs {
		t.byteIDs[b] = int32(b)
		t.pieces = append(t.pieces, string([]byte{byte(b)}))
	}
	return t
}

// Encode returns the ids of text, with those that the tokenizer adds, such as BOS.
func (t *Tokenizer) Encode(text string) ([]int, error) {
	if !utf8.ValidString(text) {
		return nil, errors.New("the text is not valid UTF-8")
	}
	e := encoder{model: &t.model, ids: append([]int{}, t.prefixIDs...)}
	first := true
	token := func(id int) {
		e.ids = append(e.ids, id)
		first = false
	}
	t.rawTokens.split(text, token, func(raw string) {
		t.normalizedTokens.split(t.normalize(raw), token, func(text string) {
			preTokenize(t.preTokenizers, text, first, e.appendWord)
			first = false
		})
	})
	return append(e.ids, t.suffixIDs...), nil
}

func (t *Tokenizer) normalize(text string) string {
	for _, normalize := range t.normalizers {
		text = normalize(text)
	}
	return text
}

// Decode returns what ids add to the text of the ids before them, without special
// tokens. Bytes that form no character become U+FFFD.
func (t *Tokenizer) Decode(before, ids []int) string {
	var text strings.Builder
	stream := t.NewStream(before, func(part string) { text.WriteString(part) })
	stream.Write(ids)
	stream.Close()
	return text.String()
}

// Stream decodes ids incrementally, buffering an incomplete character.
type Stream struct {
	tokenizer *Tokenizer
	text      *transform.Writer // never fails, since its decoder replaces what is invalid
	started   bool
}

type textSink func(string)

func (sink textSink) Write(text []byte) (int, error) {
	if len(text) > 0 {
		sink(string(text))
	}
	return len(text), nil
}

// NewStream calls emit with the text that follows the text of before.
func (t *Tokenizer) NewStream(before []int, emit func(text string)) *Stream {
	text := transform.NewWriter(textSink(emit), unicode.UTF8.NewDecoder())
	return &Stream{tokenizer: t, text: text, started: t.join(before) != ""}
}

// Write decodes more ids.
func (s *Stream) Write(ids []int) {
	bytes := s.tokenizer.join(ids)
	if !s.started && bytes != "" {
		bytes = strings.TrimPrefix(bytes, s.tokenizer.prefixSpace)
		s.started = true
	}
	_, _ = io.WriteString(s.text, bytes)
}

// Close flushes the buffered bytes.
func (s *Stream) Close() { _ = s.text.Close() }

// join skips the ids that only pad a model's vocabulary.
func (t *Tokenizer) join(ids []int) string {
	var bytes strings.Builder
	for _, id := range ids {
		if id >= 0 && id < len(t.pieces) {
			bytes.WriteString(t.pieces[id])
		}
	}
	return bytes.String()
}
