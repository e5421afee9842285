package protorecord

import (
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/kanon/kanon/internal/base/jsoncursor"
)

// streamedLevels is how deep a streamPrinter follows messages itself. It bounds the
// work that is lost when a message turns out to be unusual near its end.
const streamedLevels = 8

// streamPrinter checks and prints a record in one pass. It takes messages as serializers
// write them: with known fields only, in the order of their numbers, and with no value
// that a later one replaces. Its methods report false for any other message, which is
// then scanned and printed by the embedded printer.
type streamPrinter struct {
	printer
	// floor is the depth at which the streamPrinter goes no deeper.
	floor int
	// failed is set once the embedded printer has refused a message.
	failed bool
}

// printStreamed appends what printGathered would append, or reports false.
func (p *Plan) printStreamed(dst, body []byte, protoNames bool) ([]byte, bool) {
	w := streamPrinter{printer: printer{out: dst, scanner: p.scanner(), protoNames: protoNames, start: len(dst)}}
	// A record of this size needs at most half of the memory limit, so the streamPrinter
	// need not count. The other half is for the content of an Any.
	if p.form != asObject || len(body) > p.safeSize()/2-p.cost {
		return dst, false
	}
	w.memory, w.floor = w.memory/2, max(w.depth-streamedLevels, 0)
	ok := w.object(p, body)
	return w.out, ok && len(w.out)-w.start <= w.limits.RecordBytes
}

func (w *streamPrinter) message(p *Plan, body []byte) bool {
	start, depth := len(w.out), w.depth
	if p.form == asObject && w.object(p, body) {
		return true
	}
	w.out, w.depth = w.out[:start], depth
	w.failed = w.failed || w.record(p, body) != nil || w.printer.message(p, []piece{{data: body}}) != nil
	return !w.failed
}

func (w *streamPrinter) object(p *Plan, body []byte) bool {
	if w.depth <= w.floor || len(w.out)-w.start > w.limits.RecordBytes {
		return false
	}
	w.depth--
	w.out = append(w.out, '{')
	var required, oneofs uint64
	next := 0
	for len(body) > 0 {
		var v piece
		body = p.cut(&v, body)
		f := v.field
		if f == nil || f.place < next || oneofs&f.oneofBit != 0 {
			return false
		}
		if f.place > next {
			w.defaults(p.fields[next:f.place])
		}
		required, oneofs, next = required|f.bit, oneofs|f.oneofBit, f.place+1
		w.key(f)
		var ok bool
		if f.repeated {
			body, ok = w.run(p, v, body)
		} else {
			ok = w.value(&v)
		}
		if !ok {
			return false
		}
	}
	w.defaults(p.fields[next:])
	w.out = append(w.out, '}')
	w.depth++
	return required == p.required
}

// defaults prints those of some absent fields that are always printed.
func (w *streamPrinter) defaults(absent []*field) {
	for _, f := range absent {
		if f.alwaysPrinted {
			w.key(f)
			_ = w.field(f, nil) // Only a field's values can fail.
		}
	}
}

// run prints a list or a map from its first piece and those of the same field that
// start body, and returns the rest of body.
func (w *streamPrinter) run(p *Plan, v piece, body []byte) (rest []byte, ok bool) {
	f, brackets := v.field, "[]"
	if f.isMap {
		brackets = "{}"
	}
	var keys jsoncursor.Keys
	w.out = append(w.out, brackets[0])
	for rest = body; v.field == f; body = p.cut(&v, rest) {
		switch rest = body; {
		case f.isMap:
			ok = w.entry(f.message, v.data, &keys)
		case v.packed:
			ok = w.packed(f, v.data) == nil
			if ok {
				w.packedItems(f, v.data)
			}
		default:
			w.comma()
			ok = w.value(&v)
		}
		if !ok || len(w.out)-w.start > w.limits.RecordBytes {
			return nil, false
		}
	}
	w.out = append(w.out, brackets[1])
	return rest, true
}

// entry prints an entry of a map that holds a new key, then a value, and nothing else.
func (w *streamPrinter) entry(p *Plan, body []byte, keys *jsoncursor.Keys) bool {
	var key, value piece
	body = p.cut(&key, body)
	body = p.cut(&value, body)
	if key.field != p.fields[0] || value.field != p.fields[1] || len(body) > 0 || w.depth <= w.floor {
		return false
	}
	text := key.data
	if key.field.kind != protoreflect.StringKind {
		text = []byte(key.field.decode(key).String())
	}
	w.comma()
	if !keys.Add(string(text)) || !w.text(key.field, text) {
		return false
	}
	w.out = append(w.out, ':')
	w.depth--
	ok := w.value(&value)
	w.depth++
	return ok
}

func (w *streamPrinter) value(v *piece) bool {
	switch f := v.field; {
	case f.message != nil:
		return w.message(f.message, v.data)
	case f.kind == protoreflect.StringKind:
		return w.text(f, v.data)
	default:
		w.out = appendScalar(w.out, f, f.decode(*v))
		return true
	}
}

func (w *streamPrinter) text(f *field, data []byte) bool {
	start := len(w.out)
	w.out = appendString(w.out, data)
	// Bytes that are not UTF-8 grow when they are printed, and nothing shrinks.
	return len(w.out)-start == len(data)+len(`""`) || !f.utf8 || utf8.Valid(data)
}

// cut reads the piece that data starts with into v, and returns the rest of data. The
// piece has no field if data is empty or malformed, or if the field is unknown.
func (p *Plan) cut(v *piece, data []byte) []byte {
	f, start, end := p.usualField(data)
	v.field, v.packed = f, false
	switch {
	case f != nil && f.wireType == protowire.BytesType:
		v.data = data[start:end]
	case f != nil:
		v.number, _ = consumeNumber(f.wireType, data[start:end])
	case len(data) > 0:
		var err *fault
		*v, end, err = p.next(data)
		if err != nil {
			v.field = nil
		}
	}
	return data[end:]
}
