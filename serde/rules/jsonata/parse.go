package jsonata

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/xiatechs/jsonata-go/jparse"
)

// maxLength bounds an expression, and so the depth to which the parser recurses.
const maxLength = 100_000

// program is a syntax tree that has been made safe to run.
//
// The library has no limits of its own, and some of its operators give wrong
// results: arithmetic is rounded to eight places, null does not equal null, ~>
// changes the tree each time that it runs, and a transform loses nulls. So each such
// place is replaced by a call of the machine, which also meters the evaluation.
type program struct {
	tree jparse.Node
	// patch, if not nil, is the whole expression, and tree only its update.
	patch *patch
	// builtins names the library's functions that the tree uses.
	builtins []string
}

func parse(text string) (_ *program, err error) {
	if len(text) > maxLength {
		return nil, fmt.Errorf("it is longer than %d bytes", maxLength)
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	text = clean(text)
	if badSignature.MatchString(text) {
		return nil, errors.New("a function's signature has a character that cannot stand there")
	}
	tree, err := jparse.Parse(text)
	if err != nil {
		return nil, err
	}
	r := rewriter{used: map[string]bool{}, bound: map[string]bool{"": true, "$": true, "now": true, "millis": true}}
	p := &program{patch: asPatch(tree)}
	if p.patch != nil {
		tree = p.patch.update
	}
	p.tree = r.node(tree)
	for _, name := range slices.Sorted(maps.Keys(r.used)) {
		switch {
		case name == machineName || slices.Contains(withheld, name) && !r.bound[name]:
			return nil, fmt.Errorf("$%s is not supported", name)
		case slices.Contains(builtins, name):
			p.builtins = append(p.builtins, name)
		case r.used[name] && !r.bound[name]:
			return nil, fmt.Errorf("the function $%s is not supported", name)
		}
	}
	if r.bound[machineName] {
		return nil, fmt.Errorf("the name $%s is reserved", machineName)
	}
	return p, r.err
}

// badSignature matches a function signature with a stray character. On some of
// those, such as ~, the parser would never return.
var badSignature = regexp.MustCompile(`(function|λ)\x60?[\s\v]*\([^)]*\)[\s\v]*<[a-z<>():+?\s-]*[^a-z<>():+?\s{-]`)

// token matches a comment, a string, a quoted name, a regular expression after the
// sign that announces it, a run of dots, or any other character.
var token = regexp.MustCompile(`(?s)/\*.*?\*/|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` + "`[^`]*`" +
	`|[(,=>\[]\s*/(?:[^*/\\]|\\.)(?:[^/\\]|\\.)*/|\.+|\s+|.`)

// clean drops comments, and turns a string that is a step of a path, as in $.'size',
// into a quoted name. The parser knows neither. The library's own clean-up is not
// used, because it also changes the text inside strings.
func clean(text string) string {
	tokens := token.FindAllString(text, -1)
	var significant []int
	for i, t := range tokens {
		if strings.HasPrefix(t, "/*") || strings.TrimSpace(t) == "" {
			tokens[i] = " "
		} else {
			significant = append(significant, i)
		}
	}
	isDot := func(place int) bool {
		return place >= 0 && place < len(significant) && tokens[significant[place]] == "."
	}
	for place, i := range significant {
		t := tokens[i]
		if len(t) < 2 || t[0] != '"' && t[0] != '\'' || !isDot(place-1) && !isDot(place+1) {
			continue
		}
		name := t[1 : len(t)-1]
		if strings.Contains(name, `\`) && json.Unmarshal([]byte(`"`+name+`"`), &name) != nil {
			continue
		}
		if !strings.Contains(name, "`") {
			tokens[i] = "`" + name + "`"
		}
	}
	return strings.Join(tokens, "")
}

// rewriter makes one tree safe, in place.
type rewriter struct {
	// used holds the variables that are read, with true for those that are called.
	// bound holds those that the expression or the library defines.
	used, bound map[string]bool
	err         error
}

func call(op operation, args ...jparse.Node) jparse.Node {
	args = slices.Insert(args, 0, jparse.Node(&jparse.NumberNode{Value: float64(op)}))
	return &jparse.FunctionCallNode{Func: &jparse.VariableNode{Name: machineName}, Args: args}
}

func isLiteral(n jparse.Node) bool {
	switch n.(type) {
	case *jparse.StringNode, *jparse.NumberNode, *jparse.BooleanNode:
		return true
	}
	return false
}

// each rewrites the nodes that the pointers lead to. A node may be nil.
func (r *rewriter) each(nodes ...*jparse.Node) {
	for _, n := range nodes {
		if *n != nil {
			*n = r.node(*n)
		}
	}
}

func (r *rewriter) list(nodes []jparse.Node, rewrite func(jparse.Node) jparse.Node) {
	for i, n := range nodes {
		nodes[i] = rewrite(n)
	}
}

// charged rewrites a node whose values are kept or repeated, so that they count
// against the limits. An array keeps its place, which decides how it is flattened.
func (r *rewriter) charged(n jparse.Node) jparse.Node {
	switch n.(type) {
	case *jparse.ArrayNode, *jparse.FunctionCallNode, *jparse.ObjectNode, *jparse.BlockNode:
		return r.node(n)
	}
	return call(opCharge, r.node(n))
}

func (r *rewriter) node(n jparse.Node) jparse.Node {
	switch n := n.(type) {
	case *jparse.VariableNode:
		r.use(n, false)
	case *jparse.NameNode:
		if !n.Escaped() {
			r.checkName(n.Value)
		}
	case *jparse.PathNode:
		r.path(n)
	case *jparse.ArrayNode:
		r.list(n.Items, r.charged)
	case *jparse.BlockNode:
		r.list(n.Exprs, r.charged)
	case *jparse.ObjectNode:
		r.pairs(n)
	case *jparse.GroupNode:
		r.each(&n.Expr)
		r.pairs(n.ObjectNode)
	case *jparse.PredicateNode:
		r.each(&n.Expr)
		r.list(n.Filters, r.charged)
	case *jparse.SortNode:
		r.each(&n.Expr)
		for i := range n.Terms {
			n.Terms[i].Expr = r.charged(n.Terms[i].Expr)
		}
	case *jparse.LambdaNode:
		r.lambda(n)
	case *jparse.TypedLambdaNode:
		r.lambda(n.LambdaNode)
	case *jparse.AssignmentNode:
		r.bound[n.Name] = true
		r.each(&n.Value)
	case *jparse.ConditionalNode:
		r.each(&n.If, &n.Then, &n.Else)
	case *jparse.FunctionCallNode:
		if function, ok := n.Func.(*jparse.VariableNode); ok && function.Name == "now" && len(n.Args) > 0 {
			n.Func = &jparse.VariableNode{Name: "fromMillis"}
			n.Args = slices.Insert(n.Args, 0, jparse.Node(&jparse.FunctionCallNode{Func: &jparse.VariableNode{Name: "millis"}}))
		}
		n.Func = r.callee(n.Func)
		r.list(n.Args, r.node)
	case *jparse.PartialNode:
		n.Func = r.callee(n.Func)
		r.list(n.Args, r.node)
	default:
		return r.operator(n)
	}
	return n
}

func (r *rewriter) operator(n jparse.Node) jparse.Node {
	switch n := n.(type) {
	case *jparse.NegationNode:
		return call(opArithmetic, &jparse.StringNode{Value: "-"}, &jparse.NumberNode{}, r.node(n.RHS))
	case *jparse.NumericOperatorNode:
		return call(opArithmetic, &jparse.StringNode{Value: n.Type.String()}, r.node(n.LHS), r.node(n.RHS))
	case *jparse.RangeNode:
		return call(opRange, r.node(n.LHS), r.node(n.RHS))
	case *jparse.ComparisonOperatorNode:
		r.each(&n.LHS, &n.RHS)
		isEquality := n.Type == jparse.ComparisonEqual || n.Type == jparse.ComparisonNotEqual
		if !isEquality || !isLiteral(n.LHS) && !isLiteral(n.RHS) {
			return call(opCompare, &jparse.StringNode{Value: n.Type.String()}, n.LHS, n.RHS)
		}
	case *jparse.BooleanOperatorNode:
		// The library would evaluate the right side even if the left decides.
		right := &jparse.BooleanOperatorNode{Type: jparse.BooleanOr, LHS: r.node(n.RHS), RHS: &jparse.BooleanNode{}}
		if n.Type == jparse.BooleanAnd {
			return &jparse.ConditionalNode{If: r.node(n.LHS), Then: right, Else: &jparse.BooleanNode{}}
		}
		return &jparse.ConditionalNode{If: r.node(n.LHS), Then: &jparse.BooleanNode{Value: true}, Else: right}
	case *jparse.StringConcatenationNode:
		r.each(&n.LHS, &n.RHS)
		return call(opCharge, n)
	case *jparse.FunctionApplicationNode:
		if applied, ok := n.RHS.(*jparse.FunctionCallNode); ok {
			applied.Args = slices.Insert(applied.Args, 0, n.LHS)
			return r.node(applied)
		}
		n.LHS, n.RHS = r.node(n.LHS), r.callee(n.RHS)
		return call(opCharge, n)
	case *jparse.ObjectTransformationNode:
		return r.transform(n)
	}
	return n
}

func (r *rewriter) use(variable *jparse.VariableNode, called bool) {
	r.checkName(variable.Name)
	r.used[variable.Name] = r.used[variable.Name] || called
}

// checkName refuses the operators that the parser takes for part of a name.
func (r *rewriter) checkName(name string) {
	if strings.ContainsAny(name, "@#") {
		r.err = errors.New("the operators @ and # are not supported")
	}
}

func (r *rewriter) callee(n jparse.Node) jparse.Node {
	if variable, ok := n.(*jparse.VariableNode); ok {
		r.use(variable, true)
		return n
	}
	return r.node(n)
}

// path charges the steps that can multiply the values before them.
func (r *rewriter) path(n *jparse.PathNode) {
	for i, step := range n.Steps {
		if _, isArray := step.(*jparse.ArrayNode); isArray && n.KeepArrays {
			r.err = errors.New("[] after an array constructor is not supported")
		}
		if _, isName := step.(*jparse.NameNode); isName || i == 0 {
			n.Steps[i] = r.node(step)
		} else {
			n.Steps[i] = r.charged(step)
		}
	}
}

func (r *rewriter) pairs(n *jparse.ObjectNode) {
	for i := range n.Pairs {
		r.each(&n.Pairs[i][0])
		n.Pairs[i][1] = r.charged(n.Pairs[i][1])
	}
}

func (r *rewriter) lambda(n *jparse.LambdaNode) {
	for _, name := range n.ParamNames {
		r.bound[name] = true
	}
	n.Body = call(opLeave, call(opEnter), r.node(n.Body))
}

// transform turns |pattern|update,delete| into a function of one object. It hands
// the machine each part as a function that evaluates the part on its argument.
func (r *rewriter) transform(n *jparse.ObjectTransformationNode) jparse.Node {
	const parameter = machineName + "_object"
	object := &jparse.VariableNode{Name: parameter}
	args := []jparse.Node{object}
	for _, part := range []jparse.Node{n.Pattern, n.Updates, n.Deletes} {
		block := &jparse.BlockNode{}
		if part != nil {
			block.Exprs = []jparse.Node{r.charged(part)}
		}
		args = append(args, &jparse.LambdaNode{ParamNames: []string{parameter}, Body: &jparse.PathNode{Steps: []jparse.Node{object, block}}})
	}
	return &jparse.LambdaNode{ParamNames: []string{parameter}, Body: call(opLeave, call(opEnter), call(opTransform, args...))}
}
