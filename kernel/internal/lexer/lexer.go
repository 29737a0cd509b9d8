// Package lexer tokenizes Go source that may be incomplete.
package lexer

import (
	"go/scanner"
	"go/token"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Lexeme is a token with its byte offset and literal text.
type Lexeme struct {
	Offset int
	Token  token.Token
	Text   string
}

// Tokenize ignores lexical errors, which the parser reports later.
func Tokenize(text string) (lexemes []Lexeme) {
	file := token.NewFileSet().AddFile("", -1, len(text))
	var s scanner.Scanner
	s.Init(file, []byte(text), nil, 0)
	for {
		pos, tok, literal := s.Scan()
		if tok == token.EOF {
			return lexemes
		}
		lexemes = append(lexemes, Lexeme{file.Offset(pos), tok, literal})
	}
}

// DepthChange returns 1 for an opening bracket, -1 for a closing bracket, and otherwise 0.
func (l Lexeme) DepthChange() int {
	switch l.Token {
	case token.LPAREN, token.LBRACK, token.LBRACE:
		return 1
	case token.RPAREN, token.RBRACK, token.RBRACE:
		return -1
	}
	return 0
}

// OpenBrackets lists the brackets that code leaves unclosed, innermost first.
func OpenBrackets(code string) (open []Lexeme) {
	for _, lexeme := range Tokenize(code) {
		if lexeme.DepthChange() > 0 {
			open = append(open, lexeme)
		} else if lexeme.DepthChange() < 0 && len(open) > 0 {
			open = open[:len(open)-1]
		}
	}
	slices.Reverse(open)
	return open
}

// EndsInString reports whether code ends inside a string literal.
func EndsInString(code string) bool {
	lexemes := slices.DeleteFunc(Tokenize(code), func(l Lexeme) bool { return l.Token == token.SEMICOLON })
	if len(lexemes) == 0 {
		return false
	}
	last := lexemes[len(lexemes)-1]
	_, err := strconv.Unquote(last.Text)
	return last.Token == token.STRING && err != nil
}

// IsIdentRune reports whether r may occur in an identifier.
func IsIdentRune(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

// IdentRange returns the byte range of the identifier around cursor, which may be empty.
func IdentRange(code string, cursor int) (start, end int) {
	start = len(strings.TrimRightFunc(code[:cursor], IsIdentRune))
	end = len(code) - len(strings.TrimLeftFunc(code[cursor:], IsIdentRune))
	return start, end
}

// BlankOut replaces every byte except newlines with a space, which preserves source positions.
func BlankOut(text []byte) {
	for i, b := range text {
		if b != '\n' {
			text[i] = ' '
		}
	}
}
