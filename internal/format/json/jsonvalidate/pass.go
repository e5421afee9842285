package jsonvalidate

import (
	"fmt"
	"sync"

	"github.com/kanon/kanon/internal/base/jsonscan"
	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/format/json/jsonmodel"
	"github.com/kanon/kanon/schemas"
)

const bad = jsonscan.Bad

type verdict int

const (
	accepted verdict = iota
	// refused is certain only for a well-formed document without repeated keys.
	refused
	undecided
)

// pass validates a document where it lies. Its methods take the offset of a
// value and return the one after it, or bad if the value is malformed or invalid.
type pass struct {
	data          []byte
	limits        schemas.Limits
	budget        *jsonmodel.Budget
	own           jsonmodel.Budget
	strictFormats bool

	// depth counts the open containers, nesting the subschemas being applied,
	// and values the values visited.
	depth, nesting, values int
	// unsure is set when the pass met something that it cannot judge.
	unsure bool
	// fault is the limit that the document passed, if any.
	fault error
	// soundFrom and soundUntil enclose the last value found to be sound.
	soundFrom, soundUntil int
	// seekingRepeats makes a repeated key a failure.
	seekingRepeats bool
	// marks and keys are stacks with a part for each open object.
	marks []bool
	keys  [][]byte
}

var passes = sync.Pool{New: func() any { return new(pass) }}

func (p *pass) run(n *jsonmodel.Node, data []byte, limits schemas.Limits, budget *jsonmodel.Budget) verdict {
	p.data, p.limits, p.budget = data, limits, budget
	p.unsure, p.fault, p.soundUntil = false, nil, 0
	valid := p.whole(n)
	p.data = nil
	switch {
	case p.unsure || p.fault != nil || budget.Err != nil:
		return undecided
	case valid:
		return accepted
	}
	return refused
}

func (p *pass) whole(n *jsonmodel.Node) bool {
	end := p.value(n, jsonscan.Space(p.data, 0))
	return end != bad && jsonscan.Space(p.data, end) == len(p.data)
}

func (p *pass) giveUp() int {
	p.unsure = true
	return bad
}

func (p *pass) value(n *jsonmodel.Node, start int) int {
	if n == nil {
		n = anything
	}
	p.values++
	if !p.budget.Spend(1) || p.unsure {
		return bad
	}
	var end int
	kind := jsontree.Bool
	switch c := jsonscan.At(p.data, start); c {
	case '"':
		kind, end = jsontree.String, p.string(n, start)
	case '{':
		kind, end = jsontree.Object, p.container(n, start, jsonmodel.Object)
	case '[':
		kind, end = jsontree.Array, p.container(n, start, jsonmodel.Array)
	case 't':
		end = p.literal(n, start, "true", jsonmodel.Boolean)
	case 'f':
		end = p.literal(n, start, "false", jsonmodel.Boolean)
	case 'n':
		kind, end = jsontree.Null, p.literal(n, start, "null", jsonmodel.Null)
	default:
		kind, end = jsontree.Number, p.number(n, start)
	}
	if end == bad || (n.Enum != nil || n.Const != nil) && kind != jsontree.String && !p.listed(n, kind, p.data[start:end]) {
		return bad
	}
	if (n.Not != nil || n.AppliesOthers()) && !p.nested(n, start) {
		return bad
	}
	return end
}

func (p *pass) literal(n *jsonmodel.Node, start int, word string, t jsonmodel.Types) int {
	if n.Excluded&t != 0 {
		return bad
	}
	return jsonscan.Literal(p.data, start, word)
}

func (p *pass) container(n *jsonmodel.Node, start int, t jsonmodel.Types) (end int) {
	if n.Excluded&t != 0 {
		return bad
	}
	if p.depth >= p.limits.RecordDepth {
		p.fault = fmt.Errorf("the record nests deeper than the limit of %d", p.limits.RecordDepth)
		return bad
	}
	p.depth++
	if t == jsonmodel.Array {
		end = p.array(n, start)
	} else {
		marks, keys := len(p.marks), len(p.keys)
		end = p.object(n, start)
		clear(p.keys[keys:])
		p.marks, p.keys = p.marks[:marks], p.keys[:keys]
	}
	p.depth--
	return end
}

// listed checks enum and const on a value other than a string.
func (p *pass) listed(n *jsonmodel.Node, kind jsontree.Kind, text []byte) bool {
	if n.Enum != nil && !n.Enum.HasKind(kind) || n.Const != nil && !n.Const.HasKind(kind) {
		return false
	}
	value := p.tree(text)
	return value != nil && (n.Enum == nil || n.Enum.Has(value)) && (n.Const == nil || n.Const.Has(value))
}

// tree decodes a well-formed value, or returns nil if that costs too much.
func (p *pass) tree(text []byte) *jsontree.Value {
	if len(text)/2*valueBytes > p.limits.RecordBytes || !p.budget.Spend(4+len(text)) {
		p.giveUp()
		return nil
	}
	value, _ := jsontree.Parse(string(text), jsontree.Options{MaxDepth: p.limits.RecordDepth}) // it is well-formed
	return value
}

func (p *pass) nested(n *jsonmodel.Node, start int) bool {
	if p.nesting >= maxNesting {
		p.budget.Stop(errNesting)
		return false
	}
	p.nesting++
	valid := p.conjuncts(n, start) && p.choices(n, start)
	p.nesting--
	return valid
}

func (p *pass) matches(n *jsonmodel.Node, start int) bool { return p.value(n, start) != bad }

func (p *pass) conjuncts(n *jsonmodel.Node, start int) bool {
	for _, ref := range [...]*jsonmodel.Ref{n.Ref, n.DynamicRef} {
		if ref == nil {
			continue
		}
		if ref.Missing || ref.Meta != 0 || ref.Anchor != "" {
			p.giveUp()
		}
		if !p.matches(ref.Target, start) {
			return false
		}
	}
	for _, member := range n.AllOf {
		if !p.matches(member, start) {
			return false
		}
	}
	return true
}

func (p *pass) choices(n *jsonmodel.Node, start int) bool {
	if n.AnyOf != nil && p.count(n.AnyOf, start, 1) == 0 {
		return false
	}
	if n.OneOf == nil && n.Not == nil && n.If == nil {
		return true
	}
	if !p.sound(start) || n.OneOf != nil && p.count(n.OneOf, start, 2) != 1 || n.Not != nil && p.matches(n.Not, start) {
		return false
	}
	if n.If == nil {
		return true
	}
	if p.matches(n.If, start) {
		return p.matches(n.Then, start)
	}
	return p.matches(n.Else, start)
}

// count counts the members that match, up to enough.
func (p *pass) count(members []*jsonmodel.Node, start, enough int) (matched int) {
	for _, member := range members {
		if p.matches(member, start) {
			matched++
			if matched == enough {
				break
			}
		}
	}
	return matched
}

// sound reports whether a value has no repeated keys. Only then does a failure
// inside it prove anything, because just the last of the keys counts.
func (p *pass) sound(start int) bool {
	if c := p.data[start]; p.soundFrom <= start && start < p.soundUntil || c != '{' && c != '[' {
		return true
	}
	p.seekingRepeats = true
	p.soundFrom, p.soundUntil = start, p.value(anything, start)
	p.seekingRepeats = false
	if p.soundUntil == bad {
		p.giveUp()
	}
	return !p.unsure
}
