package frame

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
)

// Query keeps the rows that satisfy a condition, such as
//
//	model contains "pythia" && decode_tokens_per_s > 20
//
// A name is a column; write any other name in backquotes. As in pandas, a comparison with a
// missing value is false, except that != is true. docs/frames.md lists the operators and functions.
func (f Frame) Query(condition string) Frame { return Groups{frame: f}.Query(condition) }

// Eval adds or replaces a column for each assignment, in order, such as
//
//	tokens_per_gb = decode_tokens_per_s / (memory_mb / 1000)
//
// The syntax is that of Query. Arithmetic on a missing value gives a missing value.
func (f Frame) Eval(assignments ...string) Frame { return Groups{frame: f}.Eval(assignments...) }

// Query is Frame.Query, with aggregates such as max(x) computed within each group.
func (g Groups) Query(condition string) Frame {
	if g.frame.err != nil {
		return g.frame
	}
	mask, err := g.newEvaluator().evaluateCondition(condition)
	if err != nil {
		return errorf("Query(%#q): %w", condition, err)
	}
	return g.frame.take(selectedRows(mask))
}

var assignmentPattern = regexp.MustCompile("(?s)^\\s*(?:([\\pL_][\\pL\\pN_.]*)|`([^`]+)`)\\s*=([^=].*)$")

// Eval is Frame.Eval, with aggregates such as max(x) computed within each group.
func (g Groups) Eval(assignments ...string) Frame {
	for _, assignment := range assignments {
		if g.frame.err != nil {
			break
		}
		match := assignmentPattern.FindStringSubmatch(assignment)
		if match == nil {
			return errorf("Eval(%#q): expected name = expression", assignment)
		}
		e := g.newEvaluator()
		result, err := e.evaluateSource(match[3])
		if err != nil {
			return errorf("Eval(%#q): %w", assignment, err)
		}
		g.frame = g.frame.withColumn(match[1]+match[2], e.materialize(result))
	}
	return g.frame
}

// evaluator evaluates an expression a column at a time.
type evaluator struct {
	frame  Frame
	groups func() Groups
	source []rune
}

func (g Groups) newEvaluator() *evaluator {
	return &evaluator{frame: g.frame, groups: sync.OnceValue(func() Groups {
		if g.codes == nil { // most expressions have no aggregate, and never need the one group
			return g.frame.GroupBy()
		}
		return g
	})}
}

// maxExpressionBytes bounds the parser's recursion.
const maxExpressionBytes = 100_000

func (e *evaluator) evaluateSource(source string) (operand, error) {
	if len(source) > maxExpressionBytes {
		return operand{}, fmt.Errorf("the expression has %d bytes; the limit is %d", len(source), maxExpressionBytes)
	}
	e.source = []rune(source)
	tree, err := parser.Parse(source)
	if syntaxErr, ok := errors.AsType[*file.Error](err); ok {
		return operand{}, e.explainSyntaxError(syntaxErr)
	} else if err != nil {
		return operand{}, err
	}
	return e.evaluate(tree.Node)
}

var (
	stringLiteralPattern = regexp.MustCompile("\"[^\"]*\"|'[^']*'|`[^`]*`")
	bitwisePattern       = regexp.MustCompile(`[^&|][&|][^&|]`)
	singleEqualsPattern  = regexp.MustCompile(`[^=!<>]=[^=]`)
)

func (e *evaluator) explainSyntaxError(err *file.Error) error {
	code := stringLiteralPattern.ReplaceAllString(string(e.source), "_")
	switch {
	case bitwisePattern.MatchString(code):
		return errors.New("combine conditions with && and ||, not & and |")
	case singleEqualsPattern.MatchString(code):
		return errors.New("compare with ==, not =")
	}
	if rest := e.source[min(err.From, len(e.source)):]; len(rest) > 1 {
		return fmt.Errorf("%s at %.20q", err.Message, string(rest))
	}
	return errors.New(err.Message)
}

func (e *evaluator) evaluateCondition(source string) ([]bool, error) {
	result, err := e.evaluateSource(source)
	if err != nil {
		return nil, err
	}
	return e.toMask(result)
}

// toMask treats a missing value as false.
func (e *evaluator) toMask(condition operand) ([]bool, error) {
	switch {
	case condition.kind == boolKind:
		return e.materialize(condition).bools, nil
	case condition.isEmpty():
		return make([]bool, e.frame.Len()), nil
	}
	return nil, fmt.Errorf("expected a condition, found %s", condition.describe())
}

func (e *evaluator) evaluate(node ast.Node) (operand, error) {
	switch node := node.(type) {
	case *ast.NilNode:
		return newScalar(nil)
	case *ast.BoolNode:
		return newScalar(node.Value)
	case *ast.IntegerNode:
		return newScalar(node.Value)
	case *ast.FloatNode:
		return newScalar(node.Value)
	case *ast.StringNode:
		if e.source[node.Location().From] == '`' {
			return e.lookUpColumn(node.Value)
		}
		return newScalar(node.Value)
	case *ast.IdentifierNode, *ast.MemberNode: // a name may contain dots
		return e.lookUpColumn(node.String())
	case *ast.UnaryNode:
		return e.evaluateUnary(node)
	case *ast.BinaryNode:
		return e.evaluateBinary(node)
	case *ast.ConditionalNode:
		return e.evaluateConditional(node)
	case *ast.BuiltinNode:
		return e.evaluateCall(node.Name, node.Arguments)
	case *ast.CallNode:
		return e.evaluateCall(node.Callee.String(), node.Arguments)
	}
	return operand{}, fmt.Errorf("%s is not supported in a frame expression", node)
}

// pythonConstants lets pandas users keep their spelling.
var pythonConstants = map[string]any{"True": true, "False": false, "None": nil}

func (e *evaluator) lookUpColumn(name string) (operand, error) {
	c, err := e.frame.findColumn(name)
	if constant, found := pythonConstants[name]; found && err != nil {
		return newScalar(constant)
	}
	return operand{column: c}, err
}

func (e *evaluator) evaluateAll(nodes ...ast.Node) ([]operand, error) {
	operands := make([]operand, len(nodes))
	for i, node := range nodes {
		result, err := e.evaluate(node)
		if err != nil {
			return nil, err
		}
		operands[i] = result
	}
	return operands, nil
}

func (e *evaluator) evaluateUnary(node *ast.UnaryNode) (operand, error) {
	value, err := e.evaluate(node.Node)
	if err != nil {
		return operand{}, err
	}
	switch node.Operator {
	case "+":
		return e.applyArithmetic("*", value, newIntScalar(1))
	case "-":
		return e.applyArithmetic("*", value, newIntScalar(-1))
	}
	mask, err := e.toMask(value)
	if err != nil {
		return operand{}, fmt.Errorf("%w; to negate a comparison, write %s (a > b)", err, node.Operator)
	}
	return operand{column: newBoolColumn(negate(mask))}, nil
}

func (e *evaluator) evaluateBinary(node *ast.BinaryNode) (operand, error) {
	if node.Operator == "in" {
		return e.evaluateMembership(node)
	}
	operands, err := e.evaluateAll(node.Left, node.Right)
	if err != nil {
		return operand{}, err
	}
	left, right := operands[0], operands[1]
	switch node.Operator {
	case "&&", "and", "||", "or":
		return e.applyLogical(node.Operator, left, right)
	case "==", "!=", "<", "<=", ">", ">=":
		return e.compare(node.Operator, left, right)
	case "contains", "startsWith", "endsWith", "matches":
		return e.matchStrings(node.Operator, left, right)
	case "??":
		return e.choose(findMissing(e.materialize(left)), right, left)
	case "+":
		if left.kind == stringKind || right.kind == stringKind {
			return e.concatenate(left, right)
		}
	}
	return e.applyArithmetic(node.Operator, left, right)
}

func (e *evaluator) evaluateMembership(node *ast.BinaryNode) (operand, error) {
	list, isList := node.Right.(*ast.ArrayNode)
	if !isList {
		return operand{}, fmt.Errorf("in takes a list such as [1, 2], not %s; for a substring, use contains", node.Right)
	}
	operands, err := e.evaluateAll(append([]ast.Node{node.Left}, list.Nodes...)...)
	if err != nil {
		return operand{}, err
	}
	found := make([]bool, e.frame.Len())
	for _, candidate := range operands[1:] {
		equal, err := e.compare("==", operands[0], candidate)
		if err != nil {
			return operand{}, err
		}
		for row, isEqual := range equal.bools {
			found[row] = found[row] || isEqual
		}
	}
	return operand{column: newBoolColumn(found)}, nil
}

func (e *evaluator) evaluateConditional(node *ast.ConditionalNode) (operand, error) {
	operands, err := e.evaluateAll(node.Cond, node.Exp1, node.Exp2)
	if err != nil {
		return operand{}, err
	}
	mask, err := e.toMask(operands[0])
	if err != nil {
		return operand{}, err
	}
	return e.choose(mask, operands[1], operands[2])
}

func (e *evaluator) evaluateCall(name string, nodes []ast.Node) (operand, error) {
	function, found := findFunction(name, len(nodes))
	if !found {
		return operand{}, fmt.Errorf("no function %q with %d arguments; there are %s",
			name, len(nodes), strings.Join(listFunctions(), ", "))
	}
	arguments, err := e.evaluateAll(nodes...)
	if err != nil {
		return operand{}, err
	}
	result, err := function(e, arguments)
	if err != nil {
		return operand{}, fmt.Errorf("%s: %w", name, err)
	}
	return result, nil
}
