package protorecord

import (
	"errors"
	"io"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/kanon/kanon/schemas"
)

// Estimates of the bytes that a decoded record takes up.
const (
	messageCost = 48
	slotCost    = 16 // each field that a message declares
	valueCost   = 40 // each value on the wire, besides its content
	packedCost  = 8
	// DynamicWeight is how many times more a dynamic message takes.
	DynamicWeight = 6
)

// scanner walks a record without decoding it.
type scanner struct {
	limits        *schemas.Limits
	depth, memory int // what is left of each
	// unknown is set by a field that the type lacks, and incomplete by a piece
	// of a message that lacks a required field, which another piece may supply.
	unknown, incomplete bool
	// oddEntry is set by a map entry with anything but its key and value.
	oddEntry bool
}

func (p *Plan) scanner() scanner {
	limits := &p.planner.limits
	return scanner{limits: limits, depth: limits.RecordDepth, memory: limits.RecordBytes}
}

// Validate reports whether body is one whole record, within the limits.
func (p *Plan) Validate(body []byte) error {
	s := p.scanner()
	return s.record(p, body).asError()
}

// Fits reports whether body is valid and holds no field that the type lacks.
func (p *Plan) Fits(body []byte) bool {
	s := p.scanner()
	return s.record(p, body) == nil && !s.unknown
}

// Guard is Validate without the check of required fields, for a decoder that
// takes weight times the memory of generated code.
func (p *Plan) Guard(body []byte, weight int) error {
	s := p.scanner()
	s.memory /= weight
	return s.message(p, body).asError()
}

// Plain reports whether body passes Guard and holds only ordinary map entries,
// so that a decoder which checks little reads it as the runtime would.
func (p *Plan) Plain(body []byte) bool {
	s := p.scanner()
	return s.message(p, body) == nil && !s.oddEntry
}

// SafeSize returns the length up to which no record can pass the memory limit.
func (p *Plan) SafeSize(weight int) int {
	costliest := 0
	for queue, seen := []*Plan{p}, map[*Plan]bool{}; len(queue) > 0; queue = queue[1:] {
		costliest = max(costliest, queue[0].cost)
		for _, f := range queue[0].fields {
			if f.message != nil && !seen[f.message] {
				queue, seen[f.message] = append(queue, f.message), true
			}
		}
	}
	const smallestMessage = 2
	return (p.planner.limits.RecordBytes/weight - p.cost) / (costliest + valueCost) * smallestMessage
}

func (s *scanner) record(p *Plan, body []byte) *fault {
	if err := s.message(p, body); err != nil || !s.incomplete {
		return err
	}
	return p.missingField([]piece{{data: body}})
}

func (s *scanner) message(p *Plan, body []byte) *fault {
	s.depth--
	if s.depth < 0 {
		return tooDeep(*s.limits)
	}
	s.memory -= p.cost
	var seen uint64
	for rest := body; len(rest) > 0; {
		var err *fault
		f, start, size := p.usualField(rest)
		if f == nil {
			f, size, err = s.anyField(p, rest)
		} else if f.message != nil {
			err = s.message(f.message, rest[start:size])
		} else {
			s.memory -= size
			if f.utf8 && !utf8.Valid(rest[start:size]) {
				err = notUTF8()
			}
		}
		if err != nil {
			return p.locate(err, f, body[:len(body)-len(rest)])
		}
		if f != nil {
			seen |= f.bit
		}
		s.memory -= valueCost
		rest = rest[size:]
	}
	if s.memory < 0 {
		return tooLarge(*s.limits)
	}
	s.incomplete = s.incomplete || seen != p.required
	s.depth++
	return nil
}

// usualField is the quick way to the field at the start of data, whose content
// is data[start:end]. It gives nil for all but a short tag of a known field, in
// its own wire type, before a number or a short length.
func (p *Plan) usualField(data []byte) (f *field, start, end int) {
	if len(data) < 2 {
		return nil, 0, 0
	}
	tag, start := int(data[0]), 1
	if tag >= 0x80 {
		if len(data) < 3 || data[1] >= 0x80 {
			return nil, 0, 0
		}
		tag, start = tag&0x7f|int(data[1])<<7, 2
	}
	if tag>>3 >= len(p.dense) {
		return nil, 0, 0
	}
	f = p.dense[tag>>3]
	if f == nil || f.wireType != protowire.Type(tag&7) {
		return nil, 0, 0
	}
	end = len(data) + 1
	switch f.wireType {
	case protowire.BytesType:
		if data[start] < 0x80 {
			start, end = start+1, start+1+int(data[start])
		}
	case protowire.VarintType:
		const safeLength = 9 // a tenth byte can overflow
		for i, b := range data[start:min(start+safeLength, len(data))] {
			if b < 0x80 {
				return f, start, start + i + 1
			}
		}
	case protowire.Fixed32Type:
		end = start + 4
	case protowire.Fixed64Type:
		end = start + 8
	}
	if end > len(data) {
		return nil, 0, 0
	}
	return f, start, end
}

func notUTF8() *fault { return faultf("the string is not UTF-8") }

// anyField reads the field at the start of data, and returns its size.
func (s *scanner) anyField(p *Plan, data []byte) (*field, int, *fault) {
	v, size, err := p.next(data)
	switch f := v.field; {
	case err != nil:
	case f == nil:
		s.unknown, s.memory = true, s.memory-size
		s.oddEntry = s.oddEntry || p.Descriptor.IsMapEntry()
	case v.packed:
		err = s.packed(f, v.data)
	case f.wireType == protowire.BytesType || f.message != nil:
		err = s.content(f, v.data)
	}
	return v.field, size, err
}

func (s *scanner) content(f *field, data []byte) *fault {
	if f.message != nil {
		return s.message(f.message, data)
	}
	s.memory -= len(data)
	if f.utf8 && !utf8.Valid(data) {
		return notUTF8()
	}
	return nil
}

func (s *scanner) packed(f *field, data []byte) *fault {
	for len(data) > 0 {
		_, size := consumeNumber(f.wireType, data)
		if size < 0 {
			return malformed(size)
		}
		data, s.memory = data[size:], s.memory-packedCost
	}
	return nil
}

// locate adds a field to a fault's path, counting its values in what came before.
func (p *Plan) locate(err *fault, f *field, before []byte) *fault {
	if f == nil {
		return err
	}
	if f.repeated && (f.wireType == protowire.BytesType || f.message != nil) {
		index := 0
		for len(before) > 0 {
			v, size, _ := p.next(before)
			before = before[size:]
			if v.field == f {
				index++
			}
		}
		err = err.at(index)
	}
	return err.in(f)
}

// piece is one occurrence of a field on the wire. Its field is nil if unknown.
type piece struct {
	field  *field
	number uint64
	data   []byte
	packed bool
}

// next reads the piece at the start of data, and returns its size.
func (p *Plan) next(data []byte) (piece, int, *fault) {
	number, wireType, tagSize := protowire.ConsumeTag(data)
	if tagSize < 0 {
		return piece{}, 0, malformed(tagSize)
	}
	if !number.IsValid() {
		return piece{}, 0, faultf("the bytes are not Protobuf: %d is not a field number", number)
	}
	v := piece{field: p.find(number, wireType)}
	var size int
	switch data = data[tagSize:]; wireType {
	case protowire.BytesType:
		v.data, size = protowire.ConsumeBytes(data)
		v.packed = v.field != nil && v.field.wireType != wireType
	case protowire.StartGroupType:
		v.data, size = protowire.ConsumeGroup(number, data)
	case protowire.VarintType, protowire.Fixed32Type, protowire.Fixed64Type:
		v.number, size = consumeNumber(wireType, data)
	default:
		return v, 0, faultf("the bytes are not Protobuf: field number %d has the wire type %d", number, wireType)
	}
	if size < 0 {
		return v, 0, malformed(size)
	}
	return v, tagSize + size, nil
}

func consumeNumber(wireType protowire.Type, data []byte) (uint64, int) {
	switch wireType {
	case protowire.Fixed32Type:
		number, size := protowire.ConsumeFixed32(data)
		return uint64(number), size
	case protowire.Fixed64Type:
		return protowire.ConsumeFixed64(data)
	}
	return protowire.ConsumeVarint(data)
}

func malformed(code int) *fault {
	if errors.Is(protowire.ParseError(code), io.ErrUnexpectedEOF) {
		return faultf("the record ends in the middle of a value")
	}
	return faultf("the bytes are not Protobuf: a tag, number or group is malformed")
}

// missingField finds a required field that a scanned message lacks.
func (p *Plan) missingField(parts []piece) *fault {
	pieces := p.gather(parts)
	for _, f := range p.fields {
		own := takeField(&pieces, f)
		switch {
		case len(own) == 0 && f.Cardinality() == protoreflect.Required:
			return faultf("the required field is missing").in(f)
		case f.message == nil:
		case f.repeated:
			for i := range own {
				if err := f.message.missingField(own[i : i+1]); err != nil {
					return err.at(i).in(f)
				}
			}
		case len(own) > 0 || p.Descriptor.IsMapEntry():
			if err := f.message.missingField(own); err != nil {
				return err.in(f)
			}
		}
	}
	return nil
}
