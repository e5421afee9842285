package avro

import (
	"github.com/kanon/kanon/internal/format/datum"
	"github.com/kanon/kanon/schemas/avro/wire"
)

func (v *values) Rewrite(body []byte, selection *datum.Selection, visit datum.Visit) ([]byte, error) {
	if selection.Empty() {
		return body, nil
	}
	w := rewriter{values: v, selection: selection, visit: visit, splice: datum.Splice{Body: body}}
	w.Reader = wire.NewReader(body, v.schema.limits)
	if err := w.value(v.root, v.rootType, datum.Leaf{}); err != nil {
		return nil, err
	}
	return w.splice.Result(), nil
}

// rewriter walks one record. Its methods take a value's shape and type, and the
// field that holds the value, whose Site is nil if the rule does not select it.
type rewriter struct {
	wire.Reader
	values    *values
	selection *datum.Selection
	visit     datum.Visit
	splice    datum.Splice
}

func (w *rewriter) offset() int { return len(w.splice.Body) - len(w.Rest()) }

func (w *rewriter) value(declared *shape, t *datum.Type, at datum.Leaf) error {
	s, start := declared, w.offset()
	if s.kind == Union {
		i := w.Index(len(s.parts))
		if i < 0 {
			return w.Err()
		}
		at.Mixed = at.Mixed || t.Mixed()
		s, t = s.parts[i].shape, t.Branches[i]
	}
	switch {
	case s.kind == Record:
		return w.record(s, t, at.Site)
	case s.kind == Array || s.kind == Map:
		return w.items(s, t, at)
	case at.Site == nil:
		return s.skip(&w.Reader)
	}
	afterIndex := w.offset()
	value := s.readLeaf(&w.Reader)
	if w.Err() != nil {
		return w.Err()
	}
	at.Kind = t.Kind
	result, err := w.visit(at, value)
	if err == nil && result != (datum.Keep{}) {
		err = w.replace(declared.node, s.node, start, afterIndex, result)
	}
	if err != nil {
		return at.At(err)
	}
	return nil
}

// replace writes a result over the value that was just read. In a union it keeps
// the branch if the result fits that, and otherwise seeks another.
func (w *rewriter) replace(declared, branch *Node, start, afterIndex int, result any) error {
	w.splice.Cut(start, w.offset())
	out, err := appendLeaf(append(w.splice.Out, w.splice.Body[start:afterIndex]...), branch, result)
	if err != nil && declared.Kind == Union {
		e := valueEncoder{budget: w.values.schema.limits.RecordBytes}
		out, err = e.union(w.splice.Out, declared, result)
	}
	w.splice.Out = out
	return err
}

func (w *rewriter) record(s *shape, t *datum.Type, outer *datum.Site) error {
	if !w.Charge(s.cost) || !w.Enter() {
		return w.Err()
	}
	holder := &datum.Holder{Type: t, Data: w.Rest(), Opener: w.values}
	choices := w.selection.Fields(t)
	for i := range s.parts {
		part := &s.parts[i]
		site, enter := choices[i].Enter(outer)
		if !enter {
			if err := part.shape.skip(&w.Reader); err != nil {
				return wire.InField(err, part.name)
			}
			continue
		}
		if err := w.value(part.shape, t.Fields[i].Type, datum.Leaf{Site: site, Holder: holder}); err != nil {
			return err
		}
	}
	w.Leave()
	return nil
}

func (w *rewriter) items(s *shape, t *datum.Type, at datum.Leaf) error {
	if !w.Enter() {
		return w.Err()
	}
	for count := w.block(s); count > 0; count = w.block(s) {
		for range count {
			s.key(&w.Reader)
			if err := w.value(s.elem, t.Elem, at); err != nil {
				return err
			}
		}
	}
	w.Leave()
	return w.Err()
}

// block reads the count of a block. A negative count is followed by the block's
// size, which a rule would falsify, so it is written anew without one.
func (w *rewriter) block(s *shape) int {
	start := w.offset()
	count := s.block(&w.Reader)
	if count > 0 && w.splice.Body[start]&1 == 1 {
		w.splice.Cut(start, w.offset())
		w.splice.Out = wire.AppendLong(w.splice.Out, int64(count))
	}
	return count
}
