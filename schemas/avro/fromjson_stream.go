package avro

import (
	"encoding/binary"
	"slices"

	"github.com/kanon/kanon/internal/base/jsoncursor"
	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/schemas/avro/wire"
)

// streamer encodes JSON text while it reads it. It walks arrays and objects itself, and
// leaves each scalar and default to its encoder. Its methods report false if the text
// does not fit, and also for what needs the whole of a value to be decided: a repeated
// or unknown key, or an object that several branches of a union could take.
type streamer struct {
	encoder
	text *jsoncursor.Cursor
	// floor is the encoder's depth at which the streamer goes no deeper.
	floor int
}

// stream appends what e.value would append for the tree of a text, or reports false.
func stream(e encoder, root *Node, text []byte) ([]byte, bool) {
	s := streamer{e, jsoncursor.New(text), max(e.depth-jsoncursor.MaxDepth, 0)}
	defer s.text.Release()
	// The streamer counts a little less memory for an object than the encoder does. With
	// half of the budget, it takes no record that the encoder would refuse.
	s.budget /= 2
	ok := s.value(root) && s.text.Finished() && s.budget >= 0
	return s.out, ok
}

func (s *streamer) value(n *Node) (ok bool) {
	opening := s.text.Peek()
	if opening != '{' && opening != '[' {
		scalar := s.text.Scalar()
		return scalar != nil && s.encoder.value(n, scalar) == nil
	}
	s.budget -= valueCost + len(n.Branches)/valueCost
	if n.Kind == Union {
		return s.union(n, opening)
	}
	if s.depth == s.floor || s.budget < 0 {
		return false
	}
	s.depth--
	switch {
	case n.Kind == Record && opening == '{':
		ok = s.record(n)
	case n.Kind == Map && opening == '{':
		ok = s.items(n, '}')
	case n.Kind == Array && opening == '[':
		ok = s.items(n, ']')
	}
	s.depth++
	return ok
}

func (s *streamer) record(n *Node) bool {
	fields := s.text.Fields(len(s.out))
	for more := s.text.Enter('}'); more; more = s.text.Next('}') {
		place := n.placeOf(s.text.Key(), fields.Expected())
		if place < 0 || !s.value(n.Fields[place].Type) {
			return false
		}
		fields.Note(place, len(s.out))
	}
	if fields.InOrder() && fields.Count() == len(n.Fields) {
		fields.Done()
		return true
	}
	given, spans, ok := fields.Take(&s.out)
	for place := 0; ok && place < len(n.Fields); place++ {
		if len(spans) > 0 && spans[0].Place == place {
			s.out, spans = append(s.out, given[spans[0].Start:spans[0].End]...), spans[1:]
		} else {
			ok = s.fallback(n.Fields[place]) == nil
		}
	}
	return ok
}

// items writes an array or a map as one block.
func (s *streamer) items(n *Node, closing byte) bool {
	var keys jsoncursor.Keys
	start, count := len(s.out), int64(0)
	// This byte is the block's count if that is small, and the end if there are no items.
	s.out = append(s.out, 0)
	for more := s.text.Enter(closing); more; more = s.text.Next(closing) {
		if n.Kind == Map {
			key := s.text.Key()
			if !keys.Add(key) {
				return false
			}
			s.out, s.budget = wire.AppendString(s.out, key), s.budget-len(key)
		}
		if !s.value(n.Elem) {
			return false
		}
		count++
	}
	if count > 0 {
		var room [binary.MaxVarintLen64]byte
		s.out = append(slices.Replace(s.out, start, start+1, wire.AppendLong(room[:0], count)...), 0)
	}
	return true
}

// union writes a value in its wrapper, or an array or object that only one branch takes.
func (s *streamer) union(n *Node, opening byte) bool {
	bare := jsontree.Value{Kind: jsontree.Array}
	if opening == '{' {
		bare.Kind = jsontree.Object
		if index := n.labelled(s.text.FirstKey()); index >= 0 {
			s.text.Enter('}')
			s.text.Key()
			return s.branch(n, index) && !s.text.Next('}')
		}
	}
	takes := func(branch *Node) bool { return branch.takes(&bare) }
	index := slices.IndexFunc(n.Branches, takes)
	return index >= 0 && !slices.ContainsFunc(n.Branches[index+1:], takes) && s.branch(n, index)
}

func (s *streamer) branch(union *Node, index int) bool {
	s.out = wire.AppendLong(s.out, int64(index))
	return s.value(union.Branches[index])
}
