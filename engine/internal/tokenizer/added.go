package tokenizer

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// addedToken is matched as a unit, before the text is split into words.
type addedToken struct {
	ID                  int
	Content             string
	Special, Normalized bool
	SingleWord          bool `json:"single_word"`
	LStrip, RStrip      bool // the match includes the whitespace on that side
}

type addedTokens struct {
	byContent map[string]addedToken
	lengths   [256][]int // by first byte, longest first
}

func (a *addedTokens) add(token addedToken) {
	if a.byContent == nil {
		a.byContent = map[string]addedToken{}
	}
	a.byContent[token.Content] = token
	if lengths := &a.lengths[token.Content[0]]; !slices.Contains(*lengths, len(token.Content)) {
		*lengths = append(*lengths, len(token.Content))
		slices.SortFunc(*lengths, func(a, b int) int { return b - a })
	}
}

// longestAt has no content if text starts with no token.
func (a *addedTokens) longestAt(text string) addedToken {
	for _, length := range a.lengths[text[0]] {
		if token, found := a.byContent[text[:min(length, len(text))]]; found {
			return token
		}
	}
	return addedToken{}
}

// split calls token for each added token, and between for the text around them.
func (a *addedTokens) split(text string, token func(id int), between func(string)) {
	consumed := 0
	flush := func(end int) {
		if end > consumed {
			between(text[consumed:end])
		}
	}
	for index := 0; index < len(text) && a.byContent != nil; {
		found := a.longestAt(text[index:])
		start, end := index, index+len(found.Content)
		index = max(end, index+1)
		if start == end || found.SingleWord && touchesWord(text, start, end) {
			continue
		}
		if found.LStrip && start > consumed {
			start = consumed + len(strings.TrimRightFunc(text[consumed:start], unicode.IsSpace))
		}
		if found.RStrip {
			end = len(text) - len(strings.TrimLeftFunc(text[end:], unicode.IsSpace))
		}
		flush(start)
		token(found.ID)
		consumed = max(consumed, end)
	}
	flush(len(text))
}

func touchesWord(text string, start, end int) bool {
	before, _ := utf8.DecodeLastRuneInString(text[:start])
	after, _ := utf8.DecodeRuneInString(text[end:])
	return slices.ContainsFunc([]rune{before, after}, func(r rune) bool {
		return unicode.In(r, unicode.L, unicode.Nl, unicode.Other_Alphabetic,
			unicode.M, unicode.Nd, unicode.Pc, unicode.Join_Control)
	})
}
