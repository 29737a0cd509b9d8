package completion

import (
	"go/token"
	"slices"

	"github.com/decodelab/decodelab/kernel/internal/cells"
	"github.com/decodelab/decodelab/kernel/internal/lexer"
)

// completeColumn completes a column name in the string literal at the end of code. The columns are those
// of the variable that starts the method chain, as in table.Head(3).Sort(", or that is the call's first
// argument, as in plots.Scatter(table, ". No code is run, so columns that the chain adds are not offered.
func (c *Completer) completeColumn(code string) (start int, matches []cells.Symbol) {
	lexemes := slices.DeleteFunc(lexer.Tokenize(code), func(l lexer.Lexeme) bool { return l.Token == token.SEMICOLON })
	contentStart := lexemes[len(lexemes)-1].Offset + 1
	for _, bracket := range lexer.OpenBrackets(code) {
		index := slices.Index(lexemes, bracket)
		if bracket.Token != token.LPAREN {
			continue
		}
		columns := c.ListColumns(findChainRoot(lexemes[:index]))
		if columns == nil {
			columns = c.ListColumns(lexemes[index+1].Text)
		}
		if columns == nil {
			continue
		}
		var candidates []cells.Symbol
		for _, column := range columns {
			candidates = append(candidates, cells.Symbol{Name: column, Kind: "field", Type: "column"})
		}
		if matches = filterByPrefix(candidates, code[contentStart:]); matches != nil {
			return contentStart, matches
		}
		start, _ = lexer.IdentRange(code, len(code)) // the last name of an expression or a sort key
		return start, filterByPrefix(candidates, code[start:])
	}
	return len(code), nil
}

// findChainRoot returns the identifier that starts the chain of selectors and calls at the end of lexemes.
func findChainRoot(lexemes []lexer.Lexeme) string {
	depth := 0
	for i, lexeme := range slices.Backward(lexemes) {
		depth -= lexeme.DepthChange()
		isSelected := i > 0 && lexemes[i-1].Token == token.PERIOD
		switch {
		case depth > 0 || lexeme.Token == token.LPAREN && depth == 0 || lexeme.Token == token.PERIOD:
		case lexeme.Token != token.IDENT:
			return ""
		case !isSelected:
			return lexeme.Text
		}
	}
	return ""
}
