package avroidl

import (
	"slices"
	"strings"

	"github.com/kanon/kanon/internal/base/jsontree"
)

// parser reads one IDL file into the JSON form of its types. After the first
// fault it sees only the end of the file, so that every loop ends.
type parser struct {
	*reader
	source    *Source
	next      token
	namespace string
	depth     int
}

func (p *parser) take() token {
	taken := p.next
	p.next = token{}
	if p.err == nil {
		p.next = scan(p.source.Text, taken.offset+len(taken.text))
	}
	return taken
}

func (p *parser) at(texts ...string) bool { return p.err == nil && slices.Contains(texts, p.next.text) }

func (p *parser) accept(text string) bool {
	found := p.at(text)
	if found {
		p.take()
	}
	return found
}

func (p *parser) expected(what string) {
	p.fail(Place{p.source, p.next.offset}, "expected %s, found %v", what, p.next)
}

func (p *parser) expect(text string) {
	if !p.accept(text) {
		p.expected(`"` + text + `"`)
	}
}

// until reports whether more comes before the closing sign, which it takes.
func (p *parser) until(closing string) bool { return p.err == nil && !p.accept(closing) }

// list reads items with commas between them, and the closing sign.
func (p *parser) list(closing string, item func()) {
	for more := !p.at(closing); more; more = p.accept(",") {
		item()
	}
	p.expect(closing)
}

func (p *parser) identifier() string {
	if p.next.kind != wordToken {
		p.expected("a name")
	}
	return strings.ReplaceAll(p.take().text, "`", "")
}

// objectHere returns an empty object that is known to start at the next token.
func (p *parser) objectHere() *jsontree.Value {
	v := &jsontree.Value{Kind: jsontree.Object}
	p.places[v] = Place{p.source, p.next.offset}
	return v
}

// nest counts one level of nesting until the function that it returns is called.
func (p *parser) nest() func() {
	p.depth++
	if p.depth > maxDepth {
		p.fail(Place{p.source, p.next.offset}, "the nesting is deeper than %d levels", maxDepth)
	}
	return func() { p.depth-- }
}

func (p *parser) file() {
	p.take()
	if p.accept("namespace") {
		p.namespace = p.identifier()
		p.expect(";")
	}
	if p.accept("schema") {
		main, _ := p.fullType()
		p.expect(";")
		if p.source == p.top {
			p.main = main
		}
	}
	for p.err == nil && p.next.kind != endToken {
		p.declaration(false)
	}
}

func (p *parser) declaration(inProtocol bool) {
	if p.accept("import") {
		p.importStatement()
		return
	}
	v, doc := p.objectHere(), p.next.doc
	annotations := p.annotations()
	switch {
	case p.at("record", "error", "enum", "fixed"):
		p.namedType(v, doc, annotations)
	case inProtocol:
		p.message()
	case p.accept("protocol"):
		p.namespace, _ = splitName(qualify(p.identifier(), p.namespaceOf(annotations)))
		p.expect("{")
		for p.until("}") {
			p.declaration(true)
		}
	default:
		p.expected("protocol, record, enum, fixed or import")
	}
}

func (p *parser) importStatement() {
	if !p.at("idl", "protocol", "schema") {
		p.expected("idl, protocol or schema")
	}
	syntax := Syntax(p.take().text)
	at := Place{p.source, p.next.offset}
	name := p.text()
	p.expect(";")
	p.include(syntax, name, at)
}

// message reads a message and drops it, as a registry holds only types.
func (p *parser) message() {
	if p.next.kind != wordToken {
		p.expected(`a declaration or "}"`)
	}
	p.fullType()
	p.identifier()
	p.expect("(")
	p.list(")", func() {
		kind, optional := p.fullType()
		p.variable(kind, optional, "")
	})
	if p.accept("throws") {
		p.list(";", func() { p.identifier() })
		return
	}
	p.accept("oneway")
	p.expect(";")
}

func (p *parser) annotations() *jsontree.Value {
	annotations := p.objectHere()
	for p.accept("@") {
		name := p.identifier()
		p.expect("(")
		set(annotations, name, p.value())
		p.expect(")")
	}
	return annotations
}

// namespaceOf takes @namespace out of the annotations. Without it, the enclosing one holds.
func (p *parser) namespaceOf(annotations *jsontree.Value) string {
	given := annotations.Get("namespace")
	if given == nil {
		return p.namespace
	}
	if given.Kind != jsontree.String {
		p.fail(p.places[annotations], "@namespace takes a string")
	}
	remove(annotations, "namespace")
	return given.Text
}

// annotate makes annotations the properties of a type or field.
func (p *parser) annotate(v, annotations *jsontree.Value) {
	for _, m := range annotations.Members {
		if old := v.Get(m.Key); old != nil && old.String() != m.Value.String() {
			p.fail(p.places[annotations], "@%s cannot replace what the declaration itself gives", m.Key)
		}
		set(v, m.Key, m.Value)
	}
	// Apache Avro spells out the scale of a decimal.
	logical, isField := v.Get("logicalType"), v.Get("name") != nil && v.Get("size") == nil
	if logical != nil && logical.Text == "decimal" && !isField && v.Get("precision") != nil && v.Get("scale") == nil {
		set(v, "scale", number("0"))
	}
}

func setDoc(v *jsontree.Value, comment string) {
	if comment != "" {
		set(v, "doc", str(docText(comment)))
	}
}

func (p *parser) namedType(v *jsontree.Value, doc string, annotations *jsontree.Value) {
	kind := p.take().text
	name := qualify(p.identifier(), p.namespaceOf(annotations))
	set(v, "type", str(kind))
	set(v, "name", str(name))
	setDoc(v, doc)
	switch kind {
	case "fixed":
		p.expect("(")
		set(v, "size", p.value())
		p.expect(")")
		p.expect(";")
	case "enum":
		p.symbols(v)
	default:
		outer := p.namespace
		p.namespace, _ = splitName(name)
		set(v, "fields", p.fields())
		p.namespace = outer
	}
	p.annotate(v, annotations)
	p.define(name, v)
}

func (p *parser) symbols(enum *jsontree.Value) {
	symbols := &jsontree.Value{Kind: jsontree.Array}
	p.expect("{")
	p.list("}", func() {
		p.annotations() // A schema has no place for those of a symbol.
		symbols.Items = append(symbols.Items, str(p.identifier()))
	})
	set(enum, "symbols", symbols)
	if p.accept("=") {
		set(enum, "default", str(p.identifier()))
		p.expect(";")
	}
}

func (p *parser) fields() *jsontree.Value {
	fields := &jsontree.Value{Kind: jsontree.Array}
	p.expect("{")
	for p.until("}") {
		doc := p.next.doc
		kind, optional := p.fullType()
		for more := true; more; more = p.accept(",") {
			fields.Items = append(fields.Items, p.variable(kind, optional, doc))
		}
		p.expect(";")
	}
	return fields
}

// variable reads a field from after its type, which several fields may share.
func (p *parser) variable(kind *jsontree.Value, optional bool, doc string) *jsontree.Value {
	if p.next.doc != "" {
		doc = p.next.doc
	}
	field, annotations := p.objectHere(), p.annotations()
	set(field, "name", str(p.identifier()))
	set(field, "type", kind)
	setDoc(field, doc)
	if p.accept("=") {
		fallback := p.value()
		set(field, "default", fallback)
		if optional && fallback.Kind != jsontree.Null {
			set(field, "type", union(kind.Items[1], kind.Items[0]))
		}
	}
	p.annotate(field, annotations)
	return field
}

// logicalTypes gives the type and the logical type of the keywords that have both.
var logicalTypes = map[string][2]string{
	"date": {"int", "date"}, "time_ms": {"int", "time-millis"}, "uuid": {"string", "uuid"}, "decimal": {"bytes", "decimal"},
	"timestamp_ms": {"long", "timestamp-millis"}, "local_timestamp_ms": {"long", "local-timestamp-millis"},
}

// fullType reads a type with its annotations, and reports whether it ends in "?".
func (p *parser) fullType() (v *jsontree.Value, optional bool) {
	defer p.nest()()
	annotations := p.annotations()
	v = p.plainType()
	if v.Kind == jsontree.String && len(annotations.Members) > 0 {
		p.fail(p.places[annotations], "the use of a named type cannot be annotated; put the annotation before the field's name")
	}
	if v.Kind == jsontree.Object {
		p.annotate(v, annotations)
	}
	if v.Kind != jsontree.Array && p.accept("?") {
		return union(str("null"), v), true
	}
	return v, false
}

func (p *parser) plainType() *jsontree.Value {
	v := p.objectHere()
	logical, isLogical := logicalTypes[p.next.text]
	switch {
	case p.accept("union"):
		v.Kind = jsontree.Array
		p.expect("{")
		p.list("}", func() {
			branch, _ := p.fullType()
			v.Items = append(v.Items, branch)
		})
	case p.at("array", "map"):
		kind := p.take().text
		p.expect("<")
		element, _ := p.fullType()
		p.expect(">")
		set(v, "type", str(kind))
		set(v, elementKeys[kind], element)
	case p.at(primitives...):
		set(v, "type", str(p.take().text))
	case isLogical:
		set(v, "type", str(logical[0]))
		set(v, "logicalType", str(logical[1]))
		if p.take().text == "decimal" {
			p.digits(v)
		}
	default:
		v.Kind, v.Text = jsontree.String, qualify(p.identifier(), p.namespace)
	}
	return v
}

func (p *parser) digits(decimal *jsontree.Value) {
	p.expect("(")
	precision, scale := p.value(), number("0")
	if p.accept(",") {
		scale = p.value()
	}
	p.expect(")")
	set(decimal, "precision", precision)
	set(decimal, "scale", scale)
}

func (p *parser) text() string {
	if p.next.kind == stringToken {
		if text, ok := unquote(p.next.text); ok {
			p.take()
			return text
		}
	}
	p.expected("a string with Java's escapes")
	return ""
}

// value reads JSON, in which strings and numbers are spelt as in Java.
func (p *parser) value() *jsontree.Value {
	defer p.nest()()
	v := &jsontree.Value{Text: "null"}
	switch {
	case p.accept("null"):
	case p.at("true", "false"):
		v.Kind, v.Text = jsontree.Bool, p.take().text
	case p.accept("["):
		v.Kind = jsontree.Array
		p.list("]", func() { v.Items = append(v.Items, p.value()) })
	case p.accept("{"):
		v.Kind = jsontree.Object
		p.list("}", func() {
			key := p.text()
			p.expect(":")
			// A repeated key is settled when the schema is parsed.
			v.Members = append(v.Members, jsontree.Member{Key: key, Value: p.value()})
		})
	case p.next.kind == stringToken:
		return str(p.text())
	case (p.next.kind == numberToken || p.at("NaN", "Infinity")) && number(p.next.text) != nil:
		return number(p.take().text)
	default:
		p.expected("a value")
	}
	return v
}
