// Package celexpr compiles and runs CEL expressions on the records of one schema,
// with the variables and functions that Confluent's clients give them.
package celexpr

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/interpreter"

	"github.com/kanon/kanon/internal/format/datum"
)

const (
	// DefaultCost is the most that one rule may spend on one record, in CEL's units
	// of about one operation.
	DefaultCost = 1_000_000
	// maxSize bounds the elements, or the bytes, of a value that an expression makes.
	maxSize = 64 << 20
)

// Options adjust how expressions are compiled.
type Options struct {
	// Cost is DefaultCost if it is 0.
	Cost uint64
	// Search makes matches() look for its pattern anywhere in a string. Otherwise
	// the whole string must match.
	Search bool
	// Logical is "true" or "false" to show Avro's timestamps and decimals as such,
	// or as the numbers and bytes that are stored. If it is empty, an expression
	// sees the stored form only if it makes no sense with the other.
	Logical string
}

// ReadOptions takes the options from a rule's parameters and the program's settings.
func ReadOptions(param, setting func(name string) string) (Options, error) {
	options := Options{
		Search:  strings.EqualFold(cmp.Or(param("cel.regex.engine"), setting("cel.regex.engine")), "re2"),
		Logical: strings.ToLower(setting("avro.use.logical.type.converters")),
	}
	// The limit is no parameter, since it guards the program against the schema.
	if limit := setting("cel.cost.limit"); limit != "" {
		var err error
		if options.Cost, err = strconv.ParseUint(limit, 10, 64); err != nil {
			return options, fmt.Errorf("the setting cel.cost.limit is %q, which is not a whole number", limit)
		}
	}
	return options, nil
}

// Scope gives the types of the variables that come from a record. A nil type is any
// type. Every expression also has now, and one with a value has name, fullName,
// typeName and tags.
type Scope map[string]*datum.Type

// The variables that come from a record.
const (
	Message = "message"
	Value   = "value"
	This    = "this"
)

// Compiler compiles expressions for the records of one type.
type Compiler struct {
	options Options
	schema  *schema
}

// NewCompiler returns a compiler for records of a type.
func NewCompiler(root *datum.Type, options Options) *Compiler {
	options.Cost = cmp.Or(options.Cost, DefaultCost)
	return &Compiler{options, newSchema(root)}
}

var baseEnv = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(slices.Concat(
		[]cel.EnvOption{ext.Strings(), ext.Math(), cel.CrossTypeNumericComparisons(true), cel.Variable("now", cel.TimestampType)},
		stringFunctions(), timeFunctions(), decimalFunctions(),
	)...)
})

// env declares the scope's variables with their types if typed is set, and as dyn
// otherwise. Programs run with dyn, so that they take whatever works on the record.
func (c *Compiler) env(scope Scope, typed, stored bool) (*cel.Env, error) {
	base, err := baseEnv()
	if err != nil {
		return nil, err
	}
	described := &provider{Provider: base.CELTypeProvider(), schema: c.schema, stored: stored}
	options := []cel.EnvOption{cel.CustomTypeProvider(described)}
	for name, t := range scope {
		if !typed {
			t = nil
		}
		options = append(options, cel.Variable(name, described.typeOf(t, 0)))
	}
	if _, ok := scope[Value]; ok {
		options = append(options, cel.Variable("tags", cel.ListType(cel.StringType)),
			cel.Variable("name", cel.StringType), cel.Variable("fullName", cel.StringType), cel.Variable("typeName", cel.StringType))
	}
	if !c.options.Search {
		options = append(options, matchWhole)
	}
	return base.Extend(options...)
}

// Program is a compiled expression. It is safe for concurrent use.
type Program struct {
	program cel.Program
	tree    *ast.AST
	cost    uint64
	// metered is unset for an expression whose work is linear in its own size and
	// the record's. Metering would take most of its time.
	metered bool
	stored  bool
}

// Compile compiles one expression, without a guard.
func (c *Compiler) Compile(text string, scope Scope) (*Program, error) {
	env, err := c.env(scope, false, false)
	if err != nil {
		return nil, err
	}
	tree, issues := env.Compile(text)
	if issues.Err() != nil {
		return nil, errors.New(describe(issues.Errors()[0]))
	}
	p := &Program{tree: tree.NativeRep(), cost: c.options.Cost, metered: needsMeter(tree.NativeRep()), stored: c.stored(text, scope)}
	options := []cel.ProgramOption{cel.EvalOptions(cel.OptOptimize)}
	if p.metered {
		options = append(options, cel.CostLimit(p.cost), cel.MemoryLimit(maxSize))
	}
	p.program, err = env.Program(tree, options...)
	return p, err
}

// CheckSyntax returns an error if the text is not an expression, whatever the schema.
func CheckSyntax(text string) error {
	env, err := baseEnv()
	if err != nil {
		return err
	}
	if _, issues := env.Parse(text); issues.Err() != nil {
		return errors.New(describe(issues.Errors()[0]))
	}
	return nil
}

// stored decides whether an expression sees logical types in their stored form.
func (c *Compiler) stored(text string, scope Scope) bool {
	if c.options.Logical != "" || !c.schema.logical {
		return c.options.Logical == "false"
	}
	return c.check(text, scope, false) != nil && c.check(text, scope, true) == nil
}

func describe(issue *cel.Error) string {
	message, _, _ := strings.Cut(issue.Message, " (in container")
	message, _, _ = strings.Cut(message, " expecting {")
	if issue.Location.Line() < 1 {
		return message
	}
	return fmt.Sprintf("%s (line %d, column %d of the expression)", message, issue.Location.Line(), issue.Location.Column()+1)
}

// needsMeter reports whether an expression loops, or can make a value that is much
// larger than its arguments.
func needsMeter(tree *ast.AST) bool {
	costly := ast.MatchDescendants(ast.NavigateAST(tree), func(e ast.NavigableExpr) bool {
		return e.Kind() == ast.ComprehensionKind ||
			e.Kind() == ast.CallKind && slices.Contains([]string{"replace", "join", "format", "strings.quote"}, e.AsCall().FunctionName())
	})
	return len(costly) > 0
}

// Input holds the variables of the evaluations for one record, and what they have
// spent. It is not safe for concurrent use.
type Input struct {
	// Message and This are values as package datum has them.
	Message, This any
	// Leaf is set for a field rule. It supplies message, and This is then its value.
	Leaf *datum.Leaf

	spent  uint64
	stored bool
	now    ref.Val
	// maps remembers converted maps by their first entry, since loops ask again.
	maps map[*datum.Entry]ref.Val
}

// ResolveName implements interpreter.Activation.
func (in *Input) ResolveName(name string) (any, bool) {
	switch name {
	case Message:
		if in.Leaf == nil {
			return in.NativeToValue(in.Message), true
		}
		record, err := in.Leaf.Holder.Value()
		if err != nil {
			return types.WrapErr(err), true
		}
		return in.NativeToValue(record), true
	case This, Value:
		return in.NativeToValue(in.This), true
	case "now":
		if in.now == nil {
			in.now = types.Timestamp{Time: time.Now().UTC()}
		}
		return in.now, true
	}
	if in.Leaf == nil {
		return nil, false
	}
	switch name {
	case "name":
		return types.String(in.Leaf.Name), true
	case "fullName":
		return types.String(in.Leaf.FullName), true
	case "typeName":
		return types.String(in.Leaf.Kind), true
	case "tags":
		return types.NewStringList(in, in.Leaf.Tags), true
	}
	return nil, false
}

// Parent implements interpreter.Activation.
func (*Input) Parent() interpreter.Activation { return nil }

// ErrCost is the error of an evaluation that was stopped at a limit.
var ErrCost = errors.New("the expression needs more work than the setting cel.cost.limit allows, or makes too large a value")

// Eval runs the program, and returns a value as package datum has them.
func (p *Program) Eval(in *Input) (any, error) {
	if in.stored != p.stored {
		in.stored, in.maps = p.stored, nil
	}
	result, details, err := p.program.Eval(in)
	if p.metered {
		if cost := details.ActualCost(); cost != nil {
			in.spent += *cost
		}
		if _, stopped := errors.AsType[interpreter.EvalCancelledError](err); stopped || in.spent > p.cost {
			return nil, ErrCost
		}
	}
	if err != nil {
		return nil, err
	}
	return toDatum(result)
}

// Split cuts a rule's expression into its guard, which may be blank, and its body.
// Like Confluent's clients it cuts at the first semicolon, even in a string.
func Split(expr string, param func(name string) string) (guard, body string) {
	guard, body, found := strings.Cut(expr, ";")
	if !found || strings.EqualFold(param("cel.ignore.guard.separator"), "true") {
		return "", expr
	}
	return strings.TrimSpace(guard), strings.TrimSpace(body)
}
