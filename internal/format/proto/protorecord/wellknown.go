package protorecord

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/kanon/kanon/internal/base/jsontree"
)

var stringExamples = map[protoreflect.Name]string{
	"Timestamp": `a time such as "2026-03-14T09:26:53Z"`,
	"Duration":  `a duration such as "1.5s"`,
	"FieldMask": `field paths such as "user.displayName,photo"`,
}

// valueFields gives the index of the field of Value for each kind of JSON.
var valueFields = [...]int{jsontree.Null: 0, jsontree.Number: 1, jsontree.String: 2, jsontree.Bool: 3, jsontree.Object: 4, jsontree.Array: 5}

func (w *printer) wellKnown(p *Plan, parts []piece) *fault {
	if p.form == asString {
		m := dynamicpb.NewMessage(p.Descriptor)
		var err error
		for _, part := range parts {
			err = cmp.Or(err, proto.UnmarshalOptions{Merge: true}.Unmarshal(part.data, m))
		}
		out, printErr := protojson.MarshalOptions{}.MarshalAppend(w.out, m)
		if err != nil || printErr != nil {
			return faultf("the value is outside the range of %s", p.Descriptor.FullName())
		}
		w.out = out
		return nil
	}
	pieces := p.gather(parts)
	switch {
	case p.form == asAny:
		return w.any(p, pieces)
	case p.form == asOnlyField:
		return w.field(p.fields[0], pieces)
	case len(pieces) == 0:
		w.out = append(w.out, "null"...)
		return nil
	}
	f := pieces[0].field
	if f.kind == protoreflect.DoubleKind {
		if number := f.last(pieces).Float(); math.IsNaN(number) || math.IsInf(number, 0) {
			return faultf("JSON has no number for %v", number)
		}
	}
	return w.field(f, takeField(&pieces, f))
}

func (w *printer) any(p *Plan, pieces []piece) *fault {
	url := p.fields[0].last(takeField(&pieces, p.fields[0])).String()
	body := []piece{{data: p.fields[1].last(pieces).Bytes()}}
	if url == "" && len(body[0].data) == 0 {
		w.out = append(w.out, "{}"...)
		return nil
	}
	inner, err := p.planner.typeOf(url)
	if err == nil {
		err = w.record(inner, body[0].data)
	}
	if err != nil {
		return err
	}
	w.out = appendString(append(w.out, `{"@type":`...), url)
	if inner.form == asObject {
		err = w.members(inner, body)
	} else {
		w.out = append(w.out, `,"value":`...)
		err = w.message(inner, body)
	}
	w.out = append(w.out, '}')
	return err
}

func (p *Planner) typeOf(url string) (*Plan, *fault) {
	d, err := p.find(url[strings.LastIndexByte(url, '/')+1:])
	if err != nil {
		return nil, faultf("an Any has a JSON form only if the schema defines its type, and %.200q is not defined", url)
	}
	return p.Plan(d), nil
}

func (e *encoder) wellKnown(p *Plan, v *jsontree.Value) *fault {
	switch p.form {
	case asAny:
		return e.any(p, v)
	case asOnlyField:
		return e.field(p.fields[0], v)
	case asValue:
		return e.field(p.fields[valueFields[v.Kind]], v)
	}
	m := dynamicpb.NewMessage(p.Descriptor)
	if v.Kind == jsontree.String && protojson.Unmarshal(v.Append(nil), m) == nil {
		if out, err := (proto.MarshalOptions{Deterministic: true}).MarshalAppend(e.out, m); err == nil {
			e.out = out
			return nil
		}
	}
	return mismatch(stringExamples[p.Descriptor.Name()], v)
}

func (e *encoder) any(p *Plan, v *jsontree.Value) *fault {
	if v.Kind == jsontree.Object && len(v.Members) == 0 {
		return nil
	}
	url := v.Get("@type")
	if url == nil || url.Kind != jsontree.String {
		return mismatch(`an object with "@type"`, v)
	}
	inner, err := p.planner.typeOf(url.Text)
	if err != nil {
		return err
	}
	content := &jsontree.Value{Kind: jsontree.Object, Members: slices.DeleteFunc(v.Members, func(m jsontree.Member) bool { return m.Key == "@type" })}
	if inner.form != asObject {
		if content = content.Get("value"); content == nil {
			return mismatch(`an object with "value"`, v)
		}
	}
	body := encoder{depth: e.depth}
	if err := body.message(inner, content); err != nil {
		return err
	}
	if e.scalar(p.fields[0], piece{data: []byte(url.Text)}); len(body.out) > 0 {
		e.scalar(p.fields[1], piece{data: body.out})
	}
	return nil
}
