package wire

import "go/token"

// IR is a type-checked cell that the worker interprets through reflection, with nothing to build.
type IR struct {
	Label      string
	Statements []Statement
}

// Statement evaluates its Values, and then stores or displays them.
type Statement struct {
	Line            int
	Values, Targets []*Node // a nil target is the blank identifier
	// Declares is set if it counts as a variable declaration once the values are evaluated.
	Declares bool
	// IsResult marks the cell's last expression. Show and Fallible are as in cellruntime.Cell.Result.
	IsResult, Show, Fallible bool
	// UncheckedError is an error variable to warn about, and Location is the line for that warning.
	UncheckedError *Node
	Location       string
}

// Node is an expression or a type.
type Node struct {
	Op   Op
	Line int     `json:",omitempty"`
	Args []*Node `json:",omitempty"`
	Type *Node   `json:",omitempty"`

	Package, Name string      `json:",omitempty"`
	Text          []byte      `json:",omitempty"` // of a Constant
	Token         token.Token `json:",omitempty"` // an operator, or the ellipsis of a call
	Indices       []int       `json:",omitempty"`
	ID            int         `json:",omitempty"` // of a Variable

	// CommaOK selects the two-value form of a map Index or an Assert.
	CommaOK bool `json:",omitempty"`
	// IsDeferred marks a call argument that is evaluated after the calls in all of the arguments.
	// IsHoisted marks each of its own calls, which still run in source order.
	IsDeferred, IsHoisted bool `json:",omitempty"`
}

// Op is a Node's kind. The comments name the fields that it uses.
type Op int

// The kinds of type.
const (
	Named Op = iota // Package, Name
	PointerTo
	SliceOf
	MapOf // Args are the key and the element
)

// The kinds of expression.
const (
	Constant Op = iota + MapOf + 1 // Type, Text
	Nil
	Context
	Variable // ID. Type is set if the variable may be new.
	Symbol   // Package, Name
	Field    // Indices is the path through embedded structs
	Method   // Package, Name. Token is & or *, if the receiver needs one.
	Call     // Args start with the function
	Must
	Builtin // Name, Type
	Literal // Type. Args are elements, or keys and elements, or the fields in Indices.
	Convert // Type
	Assert  // Type
	Index
	Slice // an absent bound is nil
	Unary // Token, Type
	Binary
)
