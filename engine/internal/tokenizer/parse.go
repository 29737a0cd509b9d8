package tokenizer

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// maxID is far above any vocabulary.
const maxID = 1 << 22

// component is any step of a tokenizer.json but its model.
type component struct {
	Type string
	// One of these holds the steps of a Sequence.
	Normalizers, Pretokenizers, Processors, Decoders []component

	Pattern                                 struct{ String, Regex string }
	Content, Prepend, Replacement, Behavior string
	Invert                                  bool
	IndividualDigits                        bool   `json:"individual_digits"`
	PrependScheme                           string `json:"prepend_scheme"`
	Start, Stop                             int
	// These are true if absent.
	PrefixSpace *bool `json:"add_prefix_space"`
	UseRegex    *bool `json:"use_regex"`
	Split       *bool

	Single        []struct{ SpecialToken *struct{ ID string } }
	SpecialTokens map[string]struct{ IDs []int } `json:"special_tokens"`
}

func isTrue(setting *bool) bool { return setting == nil || *setting }

func (c component) prepends() bool { return c.PrependScheme != "never" && isTrue(c.PrefixSpace) }

func (c component) newUnsupportedError(role string) error {
	return fmt.Errorf("the %s %q is not supported", role, c.Type)
}

func (c component) forEach(visit func(component) error) error {
	if c.Type != "Sequence" && c.Type != "" {
		return visit(c)
	}
	for _, step := range slices.Concat(c.Normalizers, c.Pretokenizers, c.Processors, c.Decoders) {
		if err := step.forEach(visit); err != nil {
			return err
		}
	}
	return nil
}

// Parse reads a tokenizer.json. It rejects any unsupported component by name.
func Parse(data []byte) (*Tokenizer, error) {
	var file struct {
		Added               []addedToken `json:"added_tokens"`
		Normalizer, Decoder component
		PreTokenizer        component `json:"pre_tokenizer"`
		PostProcessor       component `json:"post_processor"`
		Model               modelConfig
	}
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, err
	}
	t, d := &Tokenizer{}, &decoder{}
	if file.Decoder.Type == "" {
		return nil, errors.New("a tokenizer without a decoder is not supported")
	}
	vocab, err := file.Model.parseVocab()
	if err := errors.Join(err, file.Normalizer.forEach(t.addNormalizer), file.PreTokenizer.forEach(t.addPreTokenizer),
		file.PostProcessor.forEach(t.addPostProcessor), file.Decoder.forEach(d.add)); err != nil {
		return nil, err
	}
	if err := t.build(file.Model, vocab); err != nil {
		return nil, err
	}

	t.prefixSpace = d.strip
	t.pieces = make([]string, 0, len(vocab)+len(file.Added))
	for tokenString, id := range vocab {
		if err := t.setPiece(int(id), d.decode(tokenString)); err != nil {
			return nil, err
		}
	}
	for _, token := range file.Added {
		tokens := &t.rawTokens
		piece := ""
		if token.Normalized {
			tokens = &t.normalizedTokens
			token.Content = t.normalize(token.Content)
		}
		if !token.Special {
			piece = d.decode(token.Content)
		}
		if err := t.setPiece(token.ID, piece); err != nil {
			return nil, err
		}
		if token.Content != "" {
			tokens.add(token)
		}
	}
	return t, nil
}

func (t *Tokenizer) setPiece(id int, piece string) error {
	if id < 0 || id >= maxID {
		return fmt.Errorf("the id %d is not between 0 and %d", id, maxID)
	}
	t.pieces = append(t.pieces, make([]string, max(0, id+1-len(t.pieces)))...)
	t.pieces[id] = piece
	return nil
}

var normalForms = map[string]norm.Form{"NFC": norm.NFC, "NFD": norm.NFD, "NFKC": norm.NFKC, "NFKD": norm.NFKD}

func (t *Tokenizer) addNormalizer(c component) error {
	var normalize func(string) string
	switch form, isForm := normalForms[c.Type]; {
	case isForm:
		normalize = form.String
	case c.Type == "Prepend":
		normalize = func(text string) string { return c.Prepend + text }
	case c.Type == "Replace" && c.Pattern.String != "":
		normalize = strings.NewReplacer(c.Pattern.String, c.Content).Replace
	default:
		return c.newUnsupportedError("normalizer")
	}
	t.normalizers = append(t.normalizers, normalize)
	return nil
}

func (t *Tokenizer) addPostProcessor(c component) error {
	switch c.Type {
	case "ByteLevel": // it changes only offsets
	case "TemplateProcessing":
		var sides [2][]int
		side := 0
		for _, item := range c.Single {
			if item.SpecialToken == nil {
				side = 1
			} else {
				sides[side] = append(sides[side], c.SpecialTokens[item.SpecialToken.ID].IDs...)
			}
		}
		t.prefixIDs = append(sides[0], t.prefixIDs...)
		t.suffixIDs = append(t.suffixIDs, sides[1]...)
	default:
		return c.newUnsupportedError("post_processor")
	}
	return nil
}
