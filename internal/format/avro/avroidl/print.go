package avroidl

import (
	"slices"

	"github.com/kanon/kanon/internal/base/jsontree"
)

// Schema is a type in Avro's JSON form, with every type that it uses written out.
type Schema struct {
	Text string
	// Lines says where each line of Text was declared. Every named type and every
	// field starts a line.
	Lines []Place
}

type printer struct {
	*Document
	out     []byte
	lines   []Place
	printed map[string]bool
}

func (d *Document) print(v *jsontree.Value) *Schema {
	p := &printer{Document: d, lines: []Place{{d.top, 0}}, printed: map[string]bool{}}
	p.schema(v, "")
	return &Schema{string(p.out), p.lines}
}

func (p *printer) raw(text string) { p.out = append(p.out, text...) }

// startLine starts the line of a declaration.
func (p *printer) startLine(v *jsontree.Value) {
	if len(p.out) == 0 {
		p.lines = nil
	} else {
		p.raw("\n")
	}
	p.lines = append(p.lines, p.places[v])
}

func (p *printer) schema(v *jsontree.Value, namespace string) {
	v = bare(v)
	switch {
	case v.Kind == jsontree.Array:
		p.list(v, func(branch *jsontree.Value) { p.schema(branch, namespace) })
	case v.Kind == jsontree.String && p.definitions[v.Text] != nil && !p.printed[v.Text]:
		p.definition(v.Text, namespace)
	default:
		p.object(v, elementKeys[textAt(v, "type")], func(element *jsontree.Value) { p.schema(element, namespace) })
	}
}

func (p *printer) definition(full, enclosing string) {
	p.printed[full] = true
	p.startLine(p.definitions[full])
	v := *p.definitions[full]
	v.Members = slices.Clone(v.Members)
	namespace, name := splitName(full)
	set(&v, "name", str(name))
	if namespace != enclosing {
		v.Members = slices.Insert(v.Members, 2, jsontree.Member{Key: "namespace", Value: str(namespace)})
	}
	if len(fieldsOf(&v)) == 0 {
		p.out = v.Append(p.out)
		return
	}
	p.object(&v, "fields", func(fields *jsontree.Value) {
		p.list(fields, func(field *jsontree.Value) {
			p.startLine(field)
			p.object(field, "type", func(kind *jsontree.Value) { p.schema(kind, namespace) })
		})
	})
}

func (p *printer) list(v *jsontree.Value, item func(*jsontree.Value)) {
	p.raw("[")
	for i, each := range v.Items {
		if i > 0 {
			p.raw(",")
		}
		item(each)
	}
	p.raw("]")
}

// object prints a value as it is, except that inner prints the member of that key.
func (p *printer) object(v *jsontree.Value, key string, inner func(*jsontree.Value)) {
	if key == "" || v.Get(key) == nil {
		p.out = v.Append(p.out)
		return
	}
	separator := "{"
	for _, m := range v.Members {
		p.raw(separator)
		separator = ","
		p.out = append(jsontree.AppendString(p.out, m.Key), ':')
		if m.Key == key {
			inner(m.Value)
		} else {
			p.out = m.Value.Append(p.out)
		}
	}
	p.raw("}")
}
