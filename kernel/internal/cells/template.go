package cells

import (
	"go/token"
	"strings"

	"github.com/decodelab/decodelab/kernel/internal/lexer"
)

// template is Go source with placeholders for symbols. Its elements are strings and *symbols.
type template []any

// concat joins strings, symbols and templates.
func concat(parts ...any) (t template) {
	for _, part := range parts {
		if nested, ok := part.(template); ok {
			t = append(t, nested...)
		} else {
			t = append(t, part)
		}
	}
	return t
}

func commaList(items []template) (list template) {
	for i, item := range items {
		if i > 0 {
			list = append(list, ", ")
		}
		list = append(list, item...)
	}
	return list
}

func (t template) referencedSymbols() (symbols []*symbol) {
	for _, part := range t {
		if s, ok := part.(*symbol); ok {
			symbols = append(symbols, s)
		}
	}
	return symbols
}

func (t template) render(name func(*symbol) string) string {
	var text strings.Builder
	for _, part := range t {
		if s, ok := part.(*symbol); ok {
			part = name(s)
		}
		text.WriteString(part.(string))
	}
	return text.String()
}

// normalizedText is equal for templates that differ only in formatting and comments.
func (t template) normalizedText() string {
	var tokens []string
	for _, lexeme := range lexer.Tokenize(t.render((*symbol).mangledName)) {
		last := len(tokens) - 1
		isCloser := lexeme.Token == token.RBRACE || lexeme.Token == token.RPAREN
		if isCloser && last >= 0 && (tokens[last] == ";" || tokens[last] == ",") {
			tokens = tokens[:last]
		}
		if lexeme.Token.IsLiteral() {
			tokens = append(tokens, lexeme.Text)
		} else {
			tokens = append(tokens, lexeme.Token.String())
		}
	}
	return strings.Join(tokens, " ")
}
