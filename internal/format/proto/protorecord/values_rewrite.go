package protorecord

import (
	"fmt"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/format/datum"
)

// Rewrite writes the record anew, with its fields in the order of their numbers and
// the unknown ones last, as Protobuf's runtimes do.
func (v *values) Rewrite(body []byte, selection *datum.Selection, visit datum.Visit) ([]byte, error) {
	if err := v.plan.Guard(body, 1); err != nil {
		return nil, err
	}
	const roomToGrow = 160 // enough for a few ciphertexts
	w := rewriter{values: v, selection: selection, visit: visit}
	w.out = make([]byte, 0, len(body)+roomToGrow)
	w.message(v.plan, body)
	return w.out, w.err
}

// rewriter walks one scanned record. After an error it visits nothing more.
type rewriter struct {
	encoder
	values    *values
	selection *datum.Selection
	visit     datum.Visit
	err       error
}

func (w *rewriter) message(p *Plan, data []byte) {
	t := w.values.types[p]
	holder := &datum.Holder{Type: t, Data: data, Opener: w.values}
	choices := w.selection.Fields(t)
	pieces := p.gather([]piece{{data: data}})
	for i, f := range p.fields {
		own := takeField(&pieces, f)
		site, enter := choices[i].Enter(nil)
		if enter && w.err == nil {
			w.field(f, t.Fields[i].Type, own, datum.Leaf{Site: site, Holder: holder})
		} else {
			w.copy(own)
		}
	}
	for rest := data; len(rest) > 0; {
		v, size, _ := p.next(rest)
		if v.field == nil {
			w.out = append(w.out, rest[:size]...)
		}
		rest = rest[size:]
	}
}

func (w *rewriter) copy(pieces []piece) {
	for _, v := range pieces {
		switch f := v.field; {
		case v.packed:
			w.out = protowire.AppendBytes(protowire.AppendTag(w.out, f.number, protowire.BytesType), v.data)
		case f.kind == protoreflect.GroupKind:
			w.within(f, func() { w.out = append(w.out, v.data...) })
		default:
			w.scalar(f, v)
		}
	}
}

// within frames what content appends as one value of a field.
func (w *rewriter) within(f *field, content func()) {
	_ = w.nested(f, func() *fault { content(); return nil }) // Only content could fail.
}

func (w *rewriter) field(f *field, t *datum.Type, own []piece, at datum.Leaf) {
	if len(own) == 0 && (f.repeated || f.HasPresence()) {
		return
	}
	if f.message != nil && at.Site != nil && w.selection.Tagged() {
		// Confluent's Java client gives a rule no way into a tagged message or map.
		at.Kind = datum.Record
		if f.IsMap() {
			at.Kind = datum.Mapping
		}
		if _, err := w.visit(at, nil); err != nil {
			w.err = at.At(err)
			return
		}
		at.Site = nil
	}
	switch {
	case f.IsMap():
		for i := range own {
			w.within(f, func() { w.entry(f.message, t.Elem, own[i:i+1], at) })
		}
	case f.message != nil && !f.repeated:
		w.within(f, func() { w.message(f.message, merged(own)) })
	case f.message != nil:
		for _, v := range own {
			w.within(f, func() { w.message(f.message, v.data) })
		}
	case f.repeated:
		w.list(f, t.Elem, f.elements(own), at)
	default:
		v := w.leaf(f, t, own, at)
		if f.HasPresence() || !v.isZero() {
			w.scalar(f, v)
		}
	}
}

func (w *rewriter) entry(entry *Plan, t *datum.Type, parts []piece, at datum.Leaf) {
	pieces := entry.gather(parts)
	w.copy(takeField(&pieces, entry.fields[0]))
	switch f := entry.fields[1]; {
	case f.message != nil:
		w.within(f, func() { w.message(f.message, merged(pieces)) })
	case at.Site != nil:
		w.scalar(f, w.leaf(f, t, pieces, at))
	default:
		w.copy(pieces)
	}
}

func (w *rewriter) list(f *field, t *datum.Type, elements []piece, at datum.Leaf) {
	if !f.IsPacked() {
		for i := range elements {
			w.scalar(f, w.leaf(f, t, elements[i:i+1], at))
		}
		return
	}
	w.within(f, func() {
		for i := range elements {
			v := w.leaf(f, t, elements[i:i+1], at)
			w.out = appendValue(w.out, f.wireType, v)
		}
	})
}

// leaf visits the value of a scalar, which is its default if own is empty.
func (w *rewriter) leaf(f *field, t *datum.Type, own []piece, at datum.Leaf) (v piece) {
	if len(own) > 0 {
		v = own[len(own)-1]
	}
	if w.err != nil {
		return v
	}
	at.Kind = t.Kind
	result, err := w.visit(at, scalar(f.last(own)))
	if err == nil && result != (datum.Keep{}) {
		v, err = f.pieceOf(result)
	}
	if err != nil {
		w.err = at.At(err)
	}
	return v
}

// pieceOf turns what a rule returned into a scalar's form on the wire.
func (f *field) pieceOf(value any) (piece, error) {
	switch plain := value.(type) {
	case string:
		if f.kind == protoreflect.StringKind && (!f.utf8 || utf8.ValidString(plain)) {
			return piece{data: []byte(plain)}, nil
		}
	case []byte:
		if f.kind == protoreflect.BytesKind {
			return piece{data: plain}, nil
		}
	case bool:
		if f.kind == protoreflect.BoolKind {
			return piece{number: protowire.EncodeBool(plain)}, nil
		}
	case int64, uint64, float64:
		v, err := f.parse(&jsontree.Value{Kind: jsontree.Number, Text: fmt.Sprint(plain)})
		return v, err.asError()
	}
	return piece{}, datum.Mismatch(f.kind.String(), value)
}
