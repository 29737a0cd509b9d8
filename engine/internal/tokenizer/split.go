package tokenizer

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

// preTokenizer splits text into words; merges never cross a word boundary. first reports
// whether text is the start of the input.
type preTokenizer func(text string, first bool, word func(string))

func preTokenize(preTokenizers []preTokenizer, text string, first bool, word func(string)) {
	if len(preTokenizers) == 0 {
		word(text)
		return
	}
	preTokenizers[0](text, first, func(part string) {
		preTokenize(preTokenizers[1:], part, first, word)
		first = false
	})
}

// matcher reports each match in a text, in order.
type matcher func(text string, match func(start, end int))

func newPatternMatcher(pattern string) (matcher, error) {
	compiled, err := regexp2.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("the pattern %q is not supported: %w", pattern, err)
	}
	return func(text string, match func(start, end int)) {
		matches, _ := compiled.FindAllStringIndex(text, -1) // only a timeout fails, and there is none
		for _, index := range matches {
			match(index[0], index[1])
		}
	}, nil
}

func newRuneMatcher(predicate func(rune) bool) matcher {
	return func(text string, match func(start, end int)) {
		for index, r := range text {
			if predicate(r) {
				match(index, index+utf8.RuneLen(r))
			}
		}
	}
}

// splitBehaviors report whether a range of text joins the word before it, given whether
// each is a match.
var splitBehaviors = map[string]func(previous, current bool) bool{
	"Isolated":           func(_, _ bool) bool { return false },
	"Removed":            func(_, _ bool) bool { return false },
	"Contiguous":         func(previous, current bool) bool { return previous == current },
	"MergedWithPrevious": func(previous, current bool) bool { return current && !previous },
	"MergedWithNext":     func(previous, current bool) bool { return previous && !current },
}

func newSplitPreTokenizer(findMatches matcher, behavior string, invert bool) preTokenizer {
	joins := splitBehaviors[behavior]
	return func(text string, _ bool, word func(string)) {
		start, end := 0, 0
		previous := false
		flush := func() {
			if end > start && (behavior != "Removed" || !previous) {
				word(text[start:end])
			}
			start = end
		}
		extend := func(to int, isMatch bool) {
			if to > end {
				if !joins(previous, isMatch != invert) {
					flush()
				}
				end = to
				previous = isMatch != invert
			}
		}
		findMatches(text, func(from, to int) {
			extend(from, false)
			extend(to, true)
		})
		extend(len(text), false)
		flush()
	}
}

// byteLevelPattern is the split that the ByteLevel pre-tokenizer is defined by.
const byteLevelPattern = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`

func newPrefixPreTokenizer(prefix string, onlyFirst bool) preTokenizer {
	return func(text string, first bool, word func(string)) {
		if (first || !onlyFirst) && !strings.HasPrefix(text, prefix) {
			text = prefix + text
		}
		word(text)
	}
}

func (t *Tokenizer) addPreTokenizer(c component) error {
	add := func(s preTokenizer) { t.preTokenizers = append(t.preTokenizers, s) }
	if t.byteLevel { // it would see the bytes' printable characters
		return fmt.Errorf("the pre_tokenizer %s after ByteLevel is not supported", c.Type)
	}
	switch c.Type {
	case "ByteLevel":
		t.byteLevel = true
		if isTrue(c.PrefixSpace) {
			add(newPrefixPreTokenizer(" ", false))
		}
		if isTrue(c.UseRegex) {
			findMatches, err := newPatternMatcher(byteLevelPattern)
			add(newSplitPreTokenizer(findMatches, "Isolated", false))
			return err
		}
	case "Split":
		if splitBehaviors[c.Behavior] == nil {
			return fmt.Errorf("the Split behavior %q is not supported", c.Behavior)
		}
		findMatches, err := newPatternMatcher(c.Pattern.Regex + regexp2.Escape(c.Pattern.String))
		add(newSplitPreTokenizer(findMatches, c.Behavior, c.Invert))
		return err
	case "Digits":
		behavior := "Contiguous"
		if c.IndividualDigits {
			behavior = "Isolated"
		}
		add(newSplitPreTokenizer(newRuneMatcher(unicode.IsNumber), behavior, false))
	case "Metaspace":
		add(func(text string, _ bool, word func(string)) { word(strings.ReplaceAll(text, " ", c.Replacement)) })
		if c.prepends() {
			add(newPrefixPreTokenizer(c.Replacement, c.PrependScheme == "first"))
		}
		if isTrue(c.Split) {
			isReplacement := func(r rune) bool { return string(r) == c.Replacement }
			add(newSplitPreTokenizer(newRuneMatcher(isReplacement), "MergedWithNext", false))
		}
	default:
		return c.newUnsupportedError("pre_tokenizer")
	}
	return nil
}
