package jsonata

import (
	"slices"

	"github.com/xiatechs/jsonata-go/jparse"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/format/datum"
)

// patch is an expression that keeps the record, apart from some members that it
// drops and some that it sets. Most migrations are, in one of these forms:
//
//	$merge([$, {...}])
//	$merge([$sift($, function($v, $k) {$k != 'a' and $k != 'b'}), {...}])
//	$ ~> |$|{...}, ['a', 'b']|
//
// Only the object in braces is evaluated, and the other members are copied as text.
// If that object only moves members, nothing is evaluated.
type patch struct {
	update  *jparse.ObjectNode
	dropped []string
	// dropsLast says that a dropped member is gone even if update sets it.
	dropsLast bool
	// moves holds each key of update with the member whose value it gets. It is nil
	// if update does more than that.
	moves [][2]string
}

// asPatch returns nil for any other expression.
func asPatch(tree jparse.Node) *patch {
	p := &patch{}
	if !p.readMerge(tree) && !p.readTransform(tree) || p.update == nil {
		return nil
	}
	for _, pair := range p.update.Pairs {
		key, isLiteral := pair[0].(*jparse.StringNode)
		source, isMember := memberName(pair[1])
		if !isLiteral || !isMember || slices.ContainsFunc(p.moves, func(move [2]string) bool { return move[0] == key.Value }) {
			p.moves = nil
			break
		}
		p.moves = append(p.moves, [2]string{key.Value, source})
	}
	return p
}

func isVariable(n jparse.Node, name string) bool {
	variable, ok := n.(*jparse.VariableNode)
	return ok && variable.Name == name
}

// arguments returns those of a call of that function, or nil.
func arguments(n jparse.Node, function string, count int) []jparse.Node {
	call, ok := n.(*jparse.FunctionCallNode)
	if !ok || !isVariable(call.Func, function) || len(call.Args) != count {
		return nil
	}
	return call.Args
}

// memberName reads "name" or "$.name".
func memberName(n jparse.Node) (string, bool) {
	path, ok := n.(*jparse.PathNode)
	if !ok || path.KeepArrays || len(path.Steps) != 1 && (len(path.Steps) != 2 || !isVariable(path.Steps[0], "")) {
		return "", false
	}
	name, ok := path.Steps[len(path.Steps)-1].(*jparse.NameNode)
	if !ok {
		return "", false
	}
	return name.Value, true
}

func (p *patch) readMerge(tree jparse.Node) bool {
	args := arguments(tree, "merge", 1)
	if args == nil {
		return false
	}
	parts, ok := args[0].(*jparse.ArrayNode)
	if !ok || len(parts.Items) != 2 {
		return false
	}
	p.update, _ = parts.Items[1].(*jparse.ObjectNode)
	args = arguments(parts.Items[0], "sift", 2)
	if args == nil {
		return isVariable(parts.Items[0], "")
	}
	test, ok := args[1].(*jparse.LambdaNode)
	return ok && isVariable(args[0], "") && len(test.ParamNames) == 2 && p.readExclusions(test.Body, test.ParamNames[1])
}

// readExclusions reads "$k != 'a' and ...".
func (p *patch) readExclusions(n jparse.Node, key string) bool {
	if both, ok := n.(*jparse.BooleanOperatorNode); ok {
		return both.Type == jparse.BooleanAnd && p.readExclusions(both.LHS, key) && p.readExclusions(both.RHS, key)
	}
	test, ok := n.(*jparse.ComparisonOperatorNode)
	return ok && test.Type == jparse.ComparisonNotEqual && isVariable(test.LHS, key) && p.readDropped(test.RHS)
}

func (p *patch) readDropped(n jparse.Node) bool {
	name, ok := n.(*jparse.StringNode)
	if ok {
		p.dropped = append(p.dropped, name.Value)
	}
	return ok
}

func (p *patch) readTransform(tree jparse.Node) bool {
	applied, ok := tree.(*jparse.FunctionApplicationNode)
	if !ok || !isVariable(applied.LHS, "") {
		return false
	}
	transform, ok := applied.RHS.(*jparse.ObjectTransformationNode)
	if !ok || !isVariable(transform.Pattern, "") {
		return false
	}
	p.update, _ = transform.Updates.(*jparse.ObjectNode)
	p.dropsLast = true
	if names, ok := transform.Deletes.(*jparse.ArrayNode); ok {
		return !slices.ContainsFunc(names.Items, func(name jparse.Node) bool { return !p.readDropped(name) })
	}
	return transform.Deletes == nil || p.readDropped(transform.Deletes)
}

// apply returns the patched record. It calls evaluate for the text of the update,
// unless that only moves members.
func (p *patch) apply(text []byte, evaluate func() ([]byte, error)) ([]byte, error) {
	members, err := datum.Members(text)
	if err != nil {
		return nil, err
	}
	set, err := p.updates(members, evaluate)
	if err != nil {
		return nil, err
	}
	isDropped := func(member datum.Member) bool {
		return slices.ContainsFunc(p.dropped, func(name string) bool { return name == string(member.Key) })
	}
	if p.dropsLast {
		set = slices.DeleteFunc(set, isDropped)
	}
	members = slices.DeleteFunc(members, func(member datum.Member) bool { return isDropped(member) || find(set, string(member.Key)) != nil })
	out := append(make([]byte, 0, len(text)+len(text)/4), '{')
	for i, member := range append(members, set...) {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(jsontree.AppendString(out, member.Key), ':'), member.Text...)
	}
	return append(out, '}'), nil
}

func (p *patch) updates(members []datum.Member, evaluate func() ([]byte, error)) (set []datum.Member, _ error) {
	if p.moves == nil {
		text, err := evaluate()
		if err != nil {
			return nil, err
		}
		return datum.Members(text)
	}
	for _, move := range p.moves {
		if text := find(members, move[1]); text != nil {
			set = append(set, datum.Member{Key: []byte(move[0]), Text: text})
		}
	}
	return set, nil
}

// find returns the text of the last member of that name, or nil.
func find(members []datum.Member, name string) []byte {
	for _, member := range slices.Backward(members) {
		if string(member.Key) == name {
			return member.Text
		}
	}
	return nil
}
