package protorecord

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kanon/kanon/internal/base/jsoncursor"
)

// streamer encodes JSON text while it reads it. It walks arrays and objects itself, and
// leaves each scalar to its encoder. Its methods report false if the text does not fit,
// and also for a repeated key and for the objects and arrays of well-known types, such
// as Any and Struct.
type streamer struct {
	encoder
	text *jsoncursor.Cursor
}

// stream appends what encodeTree would append, or reports false. The record is within
// the limit on depth, but may pass that on memory.
func (p *Plan) stream(dst, text []byte) ([]byte, bool) {
	// A map's entry is a level on the wire and none here, so each message can be two.
	depth := min(p.planner.limits.RecordDepth/2, jsoncursor.MaxDepth)
	s := streamer{encoder{out: dst, depth: depth}, jsoncursor.New(text)}
	defer s.text.Release()
	ok := s.message(p) && s.text.Finished()
	return s.out, ok
}

func (s *streamer) message(p *Plan) bool {
	if p.form != asObject {
		scalar := s.text.Scalar()
		return scalar != nil && s.encoder.message(p, scalar) == nil
	}
	if s.depth == 0 || s.text.Peek() != '{' {
		return false
	}
	s.depth--
	ok := s.members(p)
	s.depth++
	return ok
}

func (s *streamer) members(p *Plan) bool {
	var oneofs uint64
	missing, fields := p.requiredCount, s.text.Fields(len(s.out))
	for more := s.text.Enter('}'); more; more = s.text.Next('}') {
		f := p.fieldOf(s.text.Key(), fields.Expected())
		switch {
		case f == nil:
			return false
		case s.text.Peek() == 'n' && !f.takesNull:
			s.text.Scalar()
		case oneofs&f.oneofBit != 0 || !s.field(f):
			return false
		default:
			oneofs |= f.oneofBit
			if f.isRequired {
				missing--
			}
		}
		fields.Note(f.place, len(s.out))
	}
	if fields.InOrder() {
		fields.Done()
		return missing == 0
	}
	given, spans, ok := fields.Take(&s.out)
	for _, span := range spans {
		s.out = append(s.out, given[span.Start:span.End]...)
	}
	return ok && missing == 0
}

// fieldOf returns the field that a key names, or nil. It tries the expected place first.
func (p *Plan) fieldOf(key string, expected int) *field {
	if expected < len(p.fields) {
		if f := p.fields[expected]; f.ownsNames && (key == f.names[0] || key == f.names[1]) {
			return f
		}
	}
	return p.byName[key]
}

func (s *streamer) field(f *field) bool {
	switch {
	case f.isMap:
		return s.text.Peek() == '{' && s.entries(f)
	case !f.repeated:
		return s.single(f, f.omitsZero)
	case s.text.Peek() != '[':
		return false
	case f.IsPacked():
		return !s.text.Enter(']') || s.packed(f)
	}
	for more := s.text.Enter(']'); more; more = s.text.Next(']') {
		if !s.single(f, false) {
			return false
		}
	}
	return true
}

// packed writes the items of a list that has been entered and is not empty.
func (s *streamer) packed(f *field) bool {
	start := s.open(f.number, protowire.BytesType)
	for more := true; more; more = s.text.Next(']') {
		item := s.text.Scalar()
		if item == nil || s.packedItem(f, item) != nil {
			return false
		}
	}
	s.close(f.number, protowire.BytesType, start)
	return true
}

func (s *streamer) entries(f *field) bool {
	var keys jsoncursor.Keys
	for more := s.text.Enter('}'); more; more = s.text.Next('}') {
		key, start := s.text.Key(), s.open(f.number, protowire.BytesType)
		if !keys.Add(key) || s.entryKey(f.message.fields[0], key) != nil || !s.single(f.message.fields[1], false) {
			return false
		}
		s.close(f.number, protowire.BytesType, start)
	}
	return true
}

func (s *streamer) single(f *field, omitZero bool) bool {
	if f.message == nil {
		scalar := s.text.Scalar()
		return scalar != nil && s.leaf(f, scalar, omitZero) == nil
	}
	start := s.open(f.number, f.wireType)
	ok := s.message(f.message)
	s.close(f.number, f.wireType, start)
	return ok
}
