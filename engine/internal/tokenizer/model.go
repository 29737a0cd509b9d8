package tokenizer

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"
)

type modelConfig struct {
	Type         string
	Vocab        json.RawMessage // its shape depends on Type
	Merges       []mergeRule
	Dropout      float64
	Prefix       string `json:"continuing_subword_prefix"`
	Suffix       string `json:"end_of_word_suffix"`
	Unknown      string `json:"unk_token"`
	FuseUnknown  bool   `json:"fuse_unk"`
	ByteFallback bool   `json:"byte_fallback"`
	IgnoreMerges bool   `json:"ignore_merges"`
}

// mergeRule is written as "a b" or as ["a", "b"].
type mergeRule [2]string

func (r *mergeRule) UnmarshalJSON(data []byte) error {
	if data[0] == '[' {
		return json.Unmarshal(data, (*[2]string)(r))
	}
	var joined string
	err := json.Unmarshal(data, &joined)
	r[0], r[1], _ = strings.Cut(joined, " ")
	return err
}

func (d modelConfig) parseVocab() (vocab map[string]int32, err error) {
	switch {
	case d.Type != "BPE" && d.Type != "":
		return nil, fmt.Errorf("the model %q is not supported", d.Type)
	case d.Dropout != 0:
		return nil, fmt.Errorf("BPE dropout %g is not supported", d.Dropout)
	case d.Prefix != "":
		return nil, fmt.Errorf("continuing_subword_prefix %q is not supported", d.Prefix)
	case d.Suffix != "":
		return nil, fmt.Errorf("end_of_word_suffix %q is not supported", d.Suffix)
	}
	if err := json.Unmarshal(d.Vocab, &vocab); err != nil {
		return nil, fmt.Errorf("vocab: %w", err)
	}
	return vocab, nil
}

// noTokenID marks a token or a merge that the vocabulary lacks.
const noTokenID = -1

// model is BPE. A word starts as its bytes, or as its characters with bytes for the unknown ones.
type model struct {
	byteLevel   bool
	byteIDs     [256]int32
	runeIDs     map[rune]int32
	unknown     int32
	fuseUnknown bool
	merges      map[pair]merge
	// words are the tokens that match a complete word without merging (ignore_merges).
	words map[string]int32
}

func (m *model) build(d modelConfig, vocab map[string]int32) error {
	find := func(tokenString string) int32 {
		if id, found := vocab[tokenString]; found {
			return id
		}
		return noTokenID
	}
	m.unknown = find(d.Unknown)
	m.fuseUnknown = d.FuseUnknown
	for b := range m.byteIDs {
		m.byteIDs[b] = noTokenID
		if m.byteLevel {
			m.byteIDs[b] = find(string(byteToRune[b]))
		} else if d.ByteFallback {
			m.byteIDs[b] = find(formatByteFallback(b))
		}
	}
	m.runeIDs, m.words = map[rune]int32{}, map[string]int32{}
	for tokenString, id := range vocab {
		if r, size := utf8.DecodeRuneInString(tokenString); size == len(tokenString) && size > 0 {
			m.runeIDs[r] = id
		}
		if d.IgnoreMerges && m.byteLevel {
			m.words[decodeByteLevel(tokenString)] = id
		} else if d.IgnoreMerges {
			m.words[tokenString] = id
		}
	}
	m.merges = make(map[pair]merge, len(d.Merges))
	for rank, rule := range d.Merges {
		left, right, joined := find(rule[0]), find(rule[1]), find(rule[0]+rule[1])
		if min(left, right, joined) == noTokenID {
			return fmt.Errorf("the merge %q uses a token that is not in the vocabulary", rule)
		}
		m.merges[pair{left, right}] = merge{rank: int32(rank), id: joined}
	}
	return nil
}

// initialSymbols calls symbol with the ids of a word before any merge. Input without an id is dropped.
func (m *model) initialSymbols(word string, symbol func(id int32)) {
	wasUnknown := false
	emit := func(id int32) {
		if id != noTokenID {
			symbol(id)
		} else if m.unknown != noTokenID && (!wasUnknown || !m.fuseUnknown) {
			symbol(m.unknown)
		}
		wasUnknown = id == noTokenID
	}
	if m.byteLevel {
		for _, b := range []byte(word) {
			emit(m.byteIDs[b])
		}
		return
	}
	for index, r := range word {
		if id, known := m.runeIDs[r]; known {
			emit(id)
		} else if m.byteIDs[word[index]] == noTokenID {
			emit(noTokenID)
		} else {
			for _, b := range []byte(word[index:][:utf8.RuneLen(r)]) {
				emit(m.byteIDs[b])
			}
		}
	}
}
