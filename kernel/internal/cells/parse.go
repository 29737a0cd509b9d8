package cells

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"slices"
	"strings"

	"github.com/decodelab/decodelab/kernel/internal/lexer"
	"github.com/decodelab/decodelab/kernel/internal/magics"
)

// maxCellBytes bounds compile time. It is far above the size of any handwritten cell.
const maxCellBytes = 4 << 20

// Cell is the source of a cell.
type Cell struct {
	// Label names the cell in errors and stack traces.
	Label string
	// Code is Text with its magic commands blanked out, except for the %% that opens a block.
	Text, Code string
	// ID identifies the cell across edits. It is empty if the front end sends none.
	ID string
	// DeletedIDs are the cells that were deleted since the last committed cell.
	DeletedIDs []string
}

// parsedCell separates a cell into what Go allows at file scope and what it allows in a function.
type parsedCell struct {
	imports        []*ast.ImportSpec
	declarations   []*declaration
	statements     []ast.Stmt // each var declaration has exactly one ValueSpec
	suppressResult bool       // the cell ends with a semicolon
	hasBlock       bool       // the last statement is the block that followed %%
	isReplay       bool       // the cell only installs the declarations of standalone programs
}

// parse parses the text twice, once with the statements blanked out and once with the declarations
// blanked out, so that every position matches the source.
func (n *Notebook) parse(input Cell) (*parsedCell, error) {
	label, text := input.Label, input.Code
	n.cellTexts.Store(label, input.Text)
	if len(text) > maxCellBytes {
		return nil, fmt.Errorf("the cell has %d bytes; the limit is %d MiB, so read its data from a file",
			len(text), maxCellBytes>>20)
	}
	lexemes := lexer.Tokenize(text)
	declarations, statements, hasBlock, syntaxErr := splitDeclarations(text, lexemes)
	if syntaxErr != nil {
		position := positionAt(text, syntaxErr.offset)
		position.Filename = label
		return nil, Diagnostics{n.newDiagnostic(position, syntaxErr.message)}
	}
	origin := "/*line " + label + ":1:1*/"
	declarationFile, declarationErrors := n.parseSource("package main;" + origin + declarations)
	statementFile, statementErrors := n.parseSource("package main;func _(){" + origin + statements + "\n}")
	if diagnostics := slices.Concat(declarationErrors, statementErrors); len(diagnostics) > 0 {
		return nil, diagnostics.sorted()[:1] // later syntax errors usually cascade from the first
	}

	c := &parsedCell{imports: declarationFile.Imports, hasBlock: hasBlock}
	c.suppressResult = len(lexemes) > 0 && lexemes[len(lexemes)-1].Text == ";"
	for _, decl := range declarationFile.Decls {
		group, _ := decl.(*ast.GenDecl)
		switch {
		case group == nil || group.Tok == token.CONST:
			c.declarations = append(c.declarations, &declaration{Decl: decl})
		case group.Tok == token.TYPE:
			for _, single := range ungroup(group) {
				c.declarations = append(c.declarations, &declaration{Decl: single})
			}
		}
	}
	for _, statement := range statementFile.Decls[0].(*ast.FuncDecl).Body.List {
		if group, ok := statement.(*ast.DeclStmt); ok {
			for _, single := range ungroup(group.Decl.(*ast.GenDecl)) {
				c.statements = append(c.statements, &ast.DeclStmt{Decl: single})
			}
		} else {
			c.statements = append(c.statements, statement)
		}
	}
	c.orderVariables()
	return c, nil
}

// positionAt returns the line and byte column of offset in text.
func positionAt(text string, offset int) token.Position {
	before := text[:offset]
	return token.Position{Line: 1 + strings.Count(before, "\n"), Column: offset - strings.LastIndexByte(before, '\n')}
}

func (n *Notebook) parseSource(source string) (*ast.File, Diagnostics) {
	file, err := parser.ParseFile(n.fset, "", source, parser.SkipObjectResolution)
	var syntaxErrors scanner.ErrorList
	var diagnostics Diagnostics
	if errors.As(err, &syntaxErrors) {
		for _, syntaxErr := range syntaxErrors {
			diagnostics = append(diagnostics, n.newDiagnostic(syntaxErr.Pos, "syntax error: "+syntaxErr.Msg))
		}
		return nil, diagnostics
	}
	n.parsedSources[n.fset.File(file.Pos())] = source
	return file, nil
}

// text returns the source between two positions.
func (n *Notebook) text(from, to token.Pos) string {
	file := n.fset.File(from)
	return n.parsedSources[file][file.Offset(from):file.Offset(to)]
}

func ungroup(group *ast.GenDecl) (singles []*ast.GenDecl) {
	for _, spec := range group.Specs {
		singles = append(singles, &ast.GenDecl{TokPos: spec.Pos(), Tok: group.Tok, Specs: []ast.Spec{spec}})
	}
	return singles
}

type syntaxError struct {
	offset  int
	message string
}

// splitDeclarations returns text with only its declarations, and text with only its statements.
// As in GoNB, everything after a %% line is one block.
func splitDeclarations(text string, lexemes []lexer.Lexeme) (
	declarations, statements string, hasBlock bool, err *syntaxError,
) {
	declarationText, statementText := []byte(text), []byte(text)
	lexer.BlankOut(declarationText)
	for len(lexemes) > 0 {
		start := lexemes[0].Offset
		if strings.HasPrefix(text[start:], magics.Block) {
			copy(statementText[start:], "{ ")
			return string(declarationText), string(statementText) + "\n}", true, nil
		}
		count, err := statementLength(lexemes)
		if err != nil {
			return "", "", false, err
		}
		end := len(text)
		if count < len(lexemes) {
			end = lexemes[count].Offset
		}
		if isDeclaration(lexemes[:count]) {
			copy(declarationText[start:], text[start:end])
			lexer.BlankOut(statementText[start:end])
		} else if lexemes[0].Token == token.PACKAGE {
			lexer.BlankOut(statementText[start:end])
		}
		lexemes = lexemes[count:]
	}
	return string(declarationText), string(statementText), false, nil
}

// statementLength counts the lexemes up to and including the first semicolon outside all brackets.
func statementLength(lexemes []lexer.Lexeme) (int, *syntaxError) {
	depth := 0
	for i, lexeme := range lexemes {
		depth += lexeme.DepthChange()
		if depth < 0 {
			return 0, &syntaxError{lexeme.Offset, "syntax error: unexpected " + lexeme.Token.String()}
		}
		if depth == 0 && lexeme.Token == token.SEMICOLON {
			return i + 1, nil
		}
	}
	return len(lexemes), nil
}

func isDeclaration(lexemes []lexer.Lexeme) bool {
	switch lexemes[0].Token {
	case token.IMPORT, token.CONST, token.TYPE:
		return true
	case token.FUNC:
		// In a declaration, func is followed by a name, or by a receiver, a name and a parenthesis.
		depth := 0
		for i, lexeme := range lexemes[1:] {
			depth += lexeme.DepthChange()
			if depth == 0 {
				rest := lexemes[i+2:]
				return i == 0 || len(rest) > 1 && rest[0].Token == token.IDENT && rest[1].Token == token.LPAREN
			}
		}
	}
	return false
}

// CheckCompleteness returns Jupyter's is_complete status for code, and the indent of the next line.
func CheckCompleteness(code string) (status, indent string) {
	_, err := NewNotebook(nil).parse(Cell{Text: code, Code: code})
	if err == nil {
		return "complete", ""
	}
	lexemes := lexer.Tokenize(code)
	depth := 0
	for _, lexeme := range lexemes {
		depth += lexeme.DepthChange()
	}
	message := err.Error()
	switch {
	case strings.Contains(message, "raw string literal not terminated"),
		strings.Contains(message, "comment not terminated"):
		return "incomplete", ""
	case depth > 0 && !strings.Contains(message, "not terminated"),
		depth == 0 && len(lexemes) > 0 && lexemes[len(lexemes)-1].Token != token.SEMICOLON:
		return "incomplete", strings.Repeat("\t", depth)
	}
	return "invalid", ""
}
