package protorecord

import (
	"cmp"
	"encoding/base64"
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
	if p.form == asTimestamp {
		var room [2]piece
		pieces := p.gatherInto(room[:0], parts)
		seconds := p.fields[0].last(takeField(&pieces, p.fields[0])).Int()
		out, ok := appendTimestamp(w.out, seconds, p.fields[1].last(pieces).Int())
		if !ok {
			return faultf("the value is outside the range of %s", p.Descriptor.FullName())
		}
		w.out = out
		return nil
	}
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
	w.out = appendString(append(w.out, `{"@type":`...), url)
	inner := p.planner.typeOf(url)
	if inner == nil {
		w.out = append(w.out, `,"`+anyBytesKey+`":"`...)
		w.out = append(base64.StdEncoding.AppendEncode(w.out, body[0].data), `"}`...)
		return nil
	}
	err := w.record(inner, body[0].data)
	if err != nil {
		return err
	}
	if inner.form == asObject {
		err = w.members(inner, body)
	} else {
		w.out = append(w.out, `,"value":`...)
		err = w.message(inner, body)
	}
	w.out = append(w.out, '}')
	return err
}

// anyBytesKey holds, in base64, the content of an Any whose type is unknown.
// Protobuf's JSON has no form for that, and no field can have this name.
const anyBytesKey = "@value"

// typeOf returns the plan of the type that an Any names, or nil if it is unknown.
func (p *Planner) typeOf(url string) *Plan {
	if p.types == nil {
		return nil
	}
	d, err := p.types.AnyType(url[strings.LastIndexByte(url, '/')+1:])
	if err != nil {
		return nil
	}
	return p.Plan(d)
}

func (e *encoder) wellKnown(p *Plan, v *jsontree.Value) *fault {
	switch p.form {
	case asAny:
		return e.any(p, v)
	case asOnlyField:
		return e.field(p.fields[0], v)
	case asValue:
		return e.field(p.fields[valueFields[v.Kind]], v)
	case asTimestamp:
		if out, ok := appendTimestampBody(e.out, v.Text); ok {
			e.out = out
			return nil
		}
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
	body, err := e.anyContent(p, url.Text, v)
	if err != nil {
		return err
	}
	e.scalar(p.fields[0], piece{data: []byte(url.Text)})
	if len(body) > 0 {
		e.scalar(p.fields[1], piece{data: body})
	}
	return nil
}

// anyContent encodes the message inside the JSON object of an Any.
func (e *encoder) anyContent(p *Plan, url string, v *jsontree.Value) ([]byte, *fault) {
	if encoded := v.Get(anyBytesKey); encoded != nil && len(v.Members) == 2 {
		value, err := p.fields[1].parse(encoded)
		return value.data, err
	}
	inner := p.planner.typeOf(url)
	if inner == nil {
		return nil, faultf("the type %.200q is not defined in the schema, so give its bytes in base64 as %q", url, anyBytesKey)
	}
	content := &jsontree.Value{Kind: jsontree.Object, Members: slices.DeleteFunc(v.Members, func(m jsontree.Member) bool { return m.Key == "@type" })}
	if inner.form != asObject {
		content = content.Get("value")
		if content == nil {
			return nil, mismatch(`an object with "value"`, v)
		}
	}
	body := encoder{depth: e.depth}
	err := body.message(inner, content)
	return body.out, err
}
