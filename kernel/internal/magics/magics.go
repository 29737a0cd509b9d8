// Package magics separates a cell's Go code from its % and ! commands, whose syntax is GoNB's.
package magics

import (
	_ "embed"
	"go/scanner"
	"go/token"
	"regexp"
	"slices"
	"strings"

	"github.com/decodelab/decodelab/kernel/internal/lexer"
)

// Help is the Markdown page of %help.
//
//go:embed help.md
var Help string

// Names lists the commands in Help, with their percent signs.
func Names() []string {
	names := regexp.MustCompile("`%[%a-z_]+").FindAllString(Help, -1)
	for i := range names {
		names[i] = names[i][1:]
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Describe returns the row of Help for the command called name.
func Describe(name string) string {
	pattern := regexp.MustCompile("(?m)^\\| (.*`" + regexp.QuoteMeta(name) + "[` A-Z].*) \\| (.*) \\|$")
	row := pattern.FindStringSubmatch(Help)
	if row == nil {
		return ""
	}
	return strings.ReplaceAll(row[1]+"\n\n"+row[2], "`", "")
}

// Command is one command line, including its backslash continuations.
type Command struct {
	Name     string // such as "%env", "%%bash", "!" or "!*"
	Rest     string
	Body     string // of a command that takes the whole cell
	Line     int
	From, To int // byte offsets in the cell
}

// Block makes the rest of a cell's code a block.
const Block = "%%"

// commentForm is a command prefix that keeps the cell valid Go for an editor.
const commentForm = "//gonb:"

// TakesCell reports whether the rest of the cell is the command's Body.
func TakesCell(name string) bool {
	return slices.Contains([]string{"%%writefile", "%%script", "%%bash", "%%sh"}, name)
}

// Split returns the commands, and the cell's text with the commands blanked out. A line that opens
// a block keeps Block, and a statement after %time is kept.
func Split(text string) (code string, commands []Command) {
	kept := []byte(text)
	for from := findNextCommand(text, 0); from < len(text); {
		c := parseCommand(text, from)
		if TakesCell(c.Name) {
			c.Body = strings.TrimPrefix(text[c.To:], "\n")
			c.To = len(text)
			if c.Body != "" && !strings.HasSuffix(c.Body, "\n") { // some programs ignore an unterminated line
				c.Body += "\n"
			}
		}
		if c.Name == "%time" {
			c.To = from + strings.Index(text[from:], c.Name) + len(c.Name)
		}
		lexer.BlankOut(kept[from:c.To])
		if c.Name == Block || c.Name == "%main" {
			copy(kept[from:], Block)
		}
		commands = append(commands, c)
		from = findNextCommand(text, c.To)
	}
	return string(kept), commands
}

// findNextCommand returns the offset of the next command, or len(text). A command begins where a
// statement could, and so not in a string, a comment or an expression continued from the previous line.
func findNextCommand(text string, from int) int {
	file := token.NewFileSet().AddFile("", -1, len(text)-from)
	var s scanner.Scanner
	s.Init(file, []byte(text[from:]), nil, scanner.ScanComments)
	previous := token.SEMICOLON
	brackets := 0
	for {
		pos, kind, literal := s.Scan()
		offset := from + file.Offset(pos)
		if kind == token.EOF {
			return len(text)
		}
		isCommentForm := kind == token.COMMENT &&
			(strings.HasPrefix(literal, commentForm+"%") || strings.HasPrefix(literal, commentForm+"!"))
		if (isCommentForm || kind == token.REM || kind == token.NOT) && previous == token.SEMICOLON && brackets <= 0 {
			indent := text[strings.LastIndexByte(text[:offset], '\n')+1 : offset]
			if indent == "" || kind != token.NOT && strings.TrimSpace(indent) == "" {
				return offset
			}
		}
		switch kind {
		case token.COMMENT:
			continue
		case token.LPAREN, token.LBRACK:
			brackets++
		case token.RPAREN, token.RBRACK:
			brackets--
		}
		previous = kind
	}
}

var (
	joinedLine  = regexp.MustCompile(`^(?:[^\n]*\\\r?\n)*[^\n]*`)
	commandName = regexp.MustCompile(`^(?:!\*?|\S+)`)
)

func parseCommand(text string, from int) Command {
	line := joinedLine.FindString(text[from:])
	c := Command{Line: 1 + strings.Count(text[:from], "\n"), From: from, To: from + len(line)}
	line = strings.NewReplacer("\\\r\n", " ", "\\\n", " ").Replace(strings.TrimPrefix(line, commentForm))
	c.Name = commandName.FindString(line)
	c.Rest = strings.TrimSpace(line[len(c.Name):])
	return c
}
