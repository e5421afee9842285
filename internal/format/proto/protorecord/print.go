package protorecord

import (
	"cmp"
	"encoding/base64"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/kanon/kanon/internal/base/javafloat"
	"github.com/kanon/kanon/internal/format/proto/protofile"
)

// AppendJSON appends a record as Confluent's console consumer prints it: fields
// by number, defaults included, and map entries in the order of the wire.
func (p *Plan) AppendJSON(dst, body []byte, protoNames bool) ([]byte, error) {
	if out, ok := p.printStreamed(dst, body, protoNames); ok {
		return out, nil
	}
	return p.printGathered(dst, body, protoNames)
}

// printGathered prints any valid record, and says what is wrong with another. It scans
// the record first, and then gathers the values of each message before it prints them.
func (p *Plan) printGathered(dst, body []byte, protoNames bool) ([]byte, error) {
	w := printer{out: dst, scanner: p.scanner(), protoNames: protoNames, start: len(dst), room: make([]piece, 0, 32)}
	err := w.record(p, body)
	if err == nil {
		err = w.message(p, []piece{{data: body}})
	}
	if err != nil {
		return dst, err.asError()
	}
	return w.out, nil
}

// gather lists the values that count in a scanned message, by field number. A
// message can come in several parts, which merge.
func (p *Plan) gather(parts []piece) []piece {
	return p.gatherInto(make([]piece, 0, min(len(p.fields), 16)), parts)
}

// gatherInto is gather into an empty slice.
func (p *Plan) gatherInto(pieces, parts []piece) []piece {
	ordered := true
	for _, part := range parts {
		for data := part.data; len(data) > 0; {
			v, size, _ := p.next(data)
			data = data[size:]
			if v.field != nil {
				ordered = ordered && (len(pieces) == 0 || pieces[len(pieces)-1].field.number <= v.field.number)
				pieces = append(pieces, v)
			}
		}
	}
	if p.hasRivals {
		pieces = dropReplaced(pieces, p.oneofs)
	}
	if !ordered {
		slices.SortStableFunc(pieces, func(a, b piece) int { return cmp.Compare(a.field.number, b.field.number) })
	}
	return pieces
}

// dropReplaced keeps of each oneof only the last run of one member.
func dropReplaced(pieces []piece, oneofs int) []piece {
	last, replaced := make([]*field, oneofs), new(field)
	for i, v := range slices.Backward(pieces) {
		if oneof := v.field.ContainingOneof(); oneof != nil {
			if member := &last[oneof.Index()]; *member == nil {
				*member = v.field
			} else if *member != v.field {
				*member, pieces[i].field = replaced, nil
			}
		}
	}
	return slices.DeleteFunc(pieces, func(v piece) bool { return v.field == nil })
}

// takeField cuts a field's pieces off the front of what gather returned.
func takeField(pieces *[]piece, f *field) []piece {
	n := 0
	for n < len(*pieces) && (*pieces)[n].field == f {
		n++
	}
	own := (*pieces)[:n]
	*pieces = (*pieces)[n:]
	return own
}

type printer struct {
	scanner
	out        []byte
	start      int
	protoNames bool
	// room is empty, and its capacity is free for gathering into.
	room []piece
}

// comma separates a value from the one before it, if there is one.
func (w *printer) comma() {
	if last := w.out[len(w.out)-1]; last != '{' && last != '[' {
		w.out = append(w.out, ',')
	}
}

func (w *printer) message(p *Plan, parts []piece) *fault {
	if len(w.out)-w.start > w.limits.RecordBytes {
		return tooLarge(*w.limits)
	}
	w.depth-- // for the content of an Any, which is scanned when it is met
	defer func() { w.depth++ }()
	if p.form != asObject {
		return w.wellKnown(p, parts)
	}
	w.out = append(w.out, '{')
	err := w.members(p, parts)
	w.out = append(w.out, '}')
	return err
}

func (w *printer) members(p *Plan, parts []piece) *fault {
	// The pieces of the open messages lie one after another in the printer's room.
	outer := w.room
	pieces := p.gatherInto(outer, parts)
	if len(pieces) <= cap(outer) {
		w.room = outer[len(pieces):len(pieces)]
	}
	defer func() { w.room = outer }()
	for _, f := range p.fields {
		own := takeField(&pieces, f)
		if len(own) == 0 && !f.alwaysPrinted {
			continue
		}
		w.key(f)
		if err := w.field(f, own); err != nil {
			return err.in(f)
		}
	}
	return nil
}

// key prints what stands before a field's value.
func (w *printer) key(f *field) {
	key := f.keys[0]
	if w.protoNames {
		key = f.keys[1]
	}
	w.comma()
	w.out = append(w.out, key...)
}

// printsDefault reports whether the field is printed when a record lacks it. In
// a file with an edition, that is so only if the two cases cannot be told apart.
func (f *field) printsDefault() bool {
	switch {
	case f.extension != "":
		return false
	case f.Syntax() == protoreflect.Editions:
		return !f.HasPresence()
	}
	return f.repeated || f.message == nil && f.ContainingOneof() == nil
}

func (w *printer) field(f *field, own []piece) *fault {
	switch {
	case f.isMap:
		return w.entries(f.message, own)
	case f.repeated:
		return w.list(f, own)
	case f.message != nil:
		return w.message(f.message, own)
	case f.kind == protoreflect.StringKind && len(own) > 0:
		w.out = appendString(w.out, own[len(own)-1].data)
		return nil
	}
	w.out = appendScalar(w.out, f, f.last(own))
	return nil
}

func (w *printer) list(f *field, own []piece) *fault {
	w.out = append(w.out, '[')
	for i, v := range own {
		if v.packed {
			w.packedItems(f, v.data)
		} else {
			w.comma()
			if f.message == nil {
				w.out = appendScalar(w.out, f, f.decode(v))
			} else if err := w.message(f.message, own[i:i+1]); err != nil {
				return err.at(i)
			}
		}
		if len(w.out)-w.start > w.limits.RecordBytes {
			return tooLarge(*w.limits)
		}
	}
	w.out = append(w.out, ']')
	return nil
}

// packedItems prints the numbers of a scanned piece, until the output is too large.
func (w *printer) packedItems(f *field, data []byte) {
	for len(data) > 0 && len(w.out)-w.start <= w.limits.RecordBytes {
		number, size := consumeNumber(f.wireType, data)
		w.comma()
		w.out, data = appendScalar(w.out, f, f.decode(piece{number: number})), data[size:]
	}
}

// entries prints a map. A repeated key keeps its first place and its last value.
func (w *printer) entries(entry *Plan, own []piece) *fault {
	var keys []string
	values := map[string][]piece{}
	for i := range own {
		pieces := entry.gather(own[i : i+1])
		key := entry.fields[0].last(takeField(&pieces, entry.fields[0])).String()
		if _, seen := values[key]; !seen {
			keys = append(keys, key)
		}
		values[key] = pieces
	}
	w.out = append(w.out, '{')
	for _, key := range keys {
		w.comma()
		w.out = append(appendString(w.out, key), ':')
		if err := w.field(entry.fields[1], values[key]); err != nil {
			return err.at(strconv.Quote(key))
		}
		if len(w.out)-w.start > w.limits.RecordBytes {
			return tooLarge(*w.limits)
		}
	}
	w.out = append(w.out, '}')
	return nil
}

// last returns the value of a singular scalar field.
func (f *field) last(own []piece) protoreflect.Value {
	if len(own) == 0 {
		return f.Default()
	}
	return f.decode(own[len(own)-1])
}

func (f *field) decode(v piece) protoreflect.Value {
	switch n := v.number; f.kind {
	case protoreflect.BoolKind:
		return protoreflect.ValueOfBool(n != 0)
	case protoreflect.EnumKind:
		return protoreflect.ValueOfEnum(protoreflect.EnumNumber(n))
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind:
		return protoreflect.ValueOfInt32(int32(n))
	case protoreflect.Sint32Kind:
		return protoreflect.ValueOfInt32(int32(protowire.DecodeZigZag(n & math.MaxUint32)))
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return protoreflect.ValueOfUint32(uint32(n))
	case protoreflect.Int64Kind, protoreflect.Sfixed64Kind:
		return protoreflect.ValueOfInt64(int64(n))
	case protoreflect.Sint64Kind:
		return protoreflect.ValueOfInt64(protowire.DecodeZigZag(n))
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return protoreflect.ValueOfUint64(n)
	case protoreflect.FloatKind:
		return protoreflect.ValueOfFloat32(math.Float32frombits(uint32(n)))
	case protoreflect.DoubleKind:
		return protoreflect.ValueOfFloat64(math.Float64frombits(n))
	case protoreflect.StringKind:
		return protoreflect.ValueOfString(string(v.data))
	}
	return protoreflect.ValueOfBytes(v.data)
}

func appendScalar(dst []byte, f *field, v protoreflect.Value) []byte {
	switch f.kind {
	case protoreflect.BoolKind:
		return strconv.AppendBool(dst, v.Bool())
	case protoreflect.EnumKind:
		if f.isNull() {
			return append(dst, "null"...)
		}
		if constant := f.Enum().Values().ByNumber(v.Enum()); constant != nil && !strings.HasPrefix(string(constant.Name()), protofile.UnnamedZero) {
			return appendString(dst, string(constant.Name()))
		}
		return strconv.AppendInt(dst, int64(v.Enum()), 10)
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		return strconv.AppendInt(dst, v.Int(), 10)
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return strconv.AppendUint(dst, v.Uint(), 10)
	case protoreflect.Int64Kind, protoreflect.Sint64Kind, protoreflect.Sfixed64Kind:
		return append(strconv.AppendInt(append(dst, '"'), v.Int(), 10), '"')
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return append(strconv.AppendUint(append(dst, '"'), v.Uint(), 10), '"')
	case protoreflect.FloatKind:
		return javafloat.AppendJSON(dst, v.Float(), 32)
	case protoreflect.DoubleKind:
		return javafloat.AppendJSON(dst, v.Float(), 64)
	case protoreflect.StringKind:
		return appendString(dst, v.String())
	}
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), v.Bytes()), '"')
}

// verbatim marks the bytes that appendString copies without a closer look.
var verbatim = func() (table [256]bool) {
	for c := byte(' '); c < utf8.RuneSelf; c++ {
		table[c] = strings.IndexByte(`"\<>&='`, c) < 0
	}
	return table
}()

// appendString escapes what Java's Protobuf printer does, which includes the
// characters that matter in HTML. Bytes that are not UTF-8 become U+FFFD.
func appendString[S string | []byte](dst []byte, text S) []byte {
	const hex = "0123456789abcdef"
	plain := 0
	for plain < len(text) && verbatim[text[plain]] {
		plain++
	}
	dst = append(append(dst, '"'), text[:plain]...)
	if plain == len(text) {
		return append(dst, '"')
	}
	for _, r := range string(text[plain:]) {
		switch r {
		case '"', '\\', '\b', '\f', '\n', '\r', '\t':
			dst = append(dst, '\\', `"\bfnrt`[strings.IndexRune("\"\\\b\f\n\r\t", r)])
			continue
		case '<', '>', '&', '=', '\'', '\u2028', '\u2029':
		default:
			if r >= ' ' {
				dst = utf8.AppendRune(dst, r)
				continue
			}
		}
		dst = append(dst, '\\', 'u', hex[r>>12], hex[r>>8&15], hex[r>>4&15], hex[r&15])
	}
	return append(dst, '"')
}
