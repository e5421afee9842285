package avro

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf16"

	"github.com/kanon/kanon/internal/base/jsontree"
)

// style says how much of a schema's spelling a printer keeps.
type style uint8

const (
	// asWritten keeps the order of properties and aliases.
	asWritten style = iota
	// sorted sorts them, and the keys inside values.
	sorted
	// normalized also respells defaults by their type and drops empty docs.
	normalized
)

type printer struct {
	out   []byte
	style style
	// known holds the types that are printed as their names.
	known          map[*Node]bool
	depth, deepest int
}

// printBuffers spares each print a second copy of its text.
var printBuffers = sync.Pool{New: func() any { return new([]byte) }}

// printNested returns the schema's text, and how deeply that nests.
func (s *Schema) printNested(style style, known []*Node) (text string, depth int) {
	buffer := printBuffers.Get().(*[]byte)
	defer printBuffers.Put(buffer)
	p := &printer{out: (*buffer)[:0], style: style, known: map[*Node]bool{}}
	for _, n := range known {
		p.known[n] = true
	}
	p.node(s.root, "")
	*buffer = p.out
	return string(p.out), p.deepest
}

func (s *Schema) print(style style, known []*Node) string {
	text, _ := s.printNested(style, known)
	return text
}

// printedDepth returns the nesting of the canonical text, and keeps that text.
func (s *Schema) printedDepth() int {
	text, depth := s.printNested(asWritten, s.referenced)
	s.canonical.get(func() string { return text })
	return depth
}

func (p *printer) raw(text string)    { p.out = append(p.out, text...) }
func (p *printer) quoted(text string) { p.out = jsontree.AppendString(p.out, text) }

// key starts a member that is not its object's first.
func (p *printer) key(key string) {
	p.out = append(jsontree.AppendString(append(p.out, ','), key), ':')
}

func (p *printer) member(key, text string) {
	p.key(key)
	p.quoted(text)
}

func (p *printer) list(length int, item func(int)) {
	p.raw("[")
	for i := range length {
		if i > 0 {
			p.raw(",")
		}
		item(i)
	}
	p.raw("]")
}

// nameIn is the shortest spelling of a full name within a namespace.
func nameIn(full, namespace string) string {
	if own, name := splitName(full); own == namespace && !slices.Contains(kindNames[:], name) {
		return name
	}
	return full
}

func (p *printer) node(n *Node, namespace string) {
	switch {
	case n.Kind == Union:
		p.list(len(n.Branches), func(i int) { p.node(n.Branches[i], namespace) })
	case n.Name != "" && p.known[n]:
		p.quoted(nameIn(n.Name, namespace))
	case n.Kind <= String && (n.written == nil || !slices.ContainsFunc(n.written.Members, func(m jsontree.Member) bool { return !n.reserves(m.Key) })):
		p.quoted(n.Kind.String())
	default:
		p.definition(n, namespace)
	}
}

func (p *printer) definition(n *Node, namespace string) {
	p.raw(`{"type":`)
	if p.style == asWritten {
		p.quoted(n.written.Get("type").Text)
	} else {
		p.quoted(n.Kind.String())
	}
	if n.Name != "" {
		namespace = p.name(n, namespace)
	}
	switch n.Kind {
	case Record, Array, Map:
		p.contents(n, namespace)
	case Enum:
		p.key("symbols")
		p.list(len(n.Symbols), func(i int) { p.quoted(n.Symbols[i]) })
		if n.DefaultSymbol != "" {
			p.member("default", n.DefaultSymbol)
		}
	case Fixed:
		p.key("size")
		p.out = strconv.AppendInt(p.out, int64(n.Size), 10)
	}
	p.properties(properties(n.written, n.reserves), n)
	p.aliases(n.Aliases, func(alias string) string { return nameIn(alias, namespace) })
	p.raw("}")
}

// name prints a named type's name and doc, and returns its namespace.
func (p *printer) name(n *Node, enclosing string) string {
	p.known[n] = true
	namespace, name := splitName(n.Name)
	p.member("name", name)
	if namespace != enclosing {
		p.member("namespace", namespace)
	}
	if _, given := optionalText(n.written, "doc"); given && (n.Doc != "" || p.style != normalized) {
		p.member("doc", n.Doc)
	}
	return namespace
}

func (p *printer) contents(n *Node, namespace string) {
	p.depth++
	p.deepest = max(p.deepest, p.depth)
	if n.Kind == Record {
		p.key("fields")
		p.list(len(n.Fields), func(i int) { p.field(n.Fields[i], namespace) })
	} else {
		p.key(elemKey(n.Kind))
		p.node(n.Elem, namespace)
	}
	p.depth--
}

func (p *printer) field(f *Field, namespace string) {
	p.raw(`{"name":`)
	p.quoted(f.Name)
	p.raw(`,"type":`)
	p.node(f.Type, namespace)
	if _, given := optionalText(f.written, "doc"); given {
		p.member("doc", f.Doc)
	}
	if f.fallback != nil {
		p.raw(`,"default":`)
		if p.style == asWritten {
			p.raw(f.Default)
		} else {
			p.out = appendValue(p.out, f.fallback, f.Type, p.style)
		}
	}
	if order := f.sorts(); order != "" {
		p.member("order", order)
	}
	p.aliases(f.Aliases, func(alias string) string { return alias })
	p.properties(properties(f.written, fieldKey), nil)
	p.raw("}")
}

// sorts is the field's order, or "" for the default one.
func (f *Field) sorts() string { return strings.TrimPrefix(f.order(), "ascending") }

func (p *printer) aliases(aliases []string, spell func(string) string) {
	if len(aliases) == 0 {
		return
	}
	if p.style != asWritten {
		aliases = slices.SortedFunc(slices.Values(aliases), compareJava)
	}
	p.key("aliases")
	p.list(len(aliases), func(i int) { p.quoted(spell(aliases[i])) })
}

// properties prints the custom properties of a type, or with n nil of a field.
func (p *printer) properties(members []jsontree.Member, n *Node) {
	if p.style != asWritten {
		var leading []string
		if n != nil && n.Logical != "" {
			leading = []string{"logicalType", "precision", "scale"}[:1+min(n.Precision, 1)+min(n.Scale, 1)]
		}
		// A key that does not lead has the index -1, which is last without its sign.
		rank := func(m jsontree.Member) uint { return uint(slices.Index(leading, m.Key)) }
		slices.SortFunc(members, func(a, b jsontree.Member) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), compareKeys(a, b)) })
	}
	for _, member := range members {
		p.key(member.Key)
		p.out = appendValue(p.out, member.Value, nil, p.style)
	}
}

// properties returns the members of an object that Avro gives no meaning to.
func properties(object *jsontree.Value, reserved func(string) bool) []jsontree.Member {
	if object == nil {
		return nil
	}
	var members []jsontree.Member
	for _, member := range object.Members {
		if !reserved(member.Key) {
			members = append(members, member)
		}
	}
	return members
}

func (n *Node) reserves(key string) bool {
	switch key {
	case "type", "name", "namespace", "doc", "aliases", "fields", "symbols", "items", "values", "size":
		return true
	}
	return key == "default" && n.Kind == Enum
}

func fieldKey(key string) bool {
	switch key {
	case "name", "type", "doc", "default", "order", "aliases":
		return true
	}
	return false
}

// compareJava orders strings by UTF-16 code unit.
func compareJava(a, b string) int {
	return slices.Compare(utf16.Encode([]rune(a)), utf16.Encode([]rune(b)))
}

func compareKeys(a, b jsontree.Member) int { return compareJava(a.Key, b.Key) }

func sortedJSON(v *jsontree.Value) []byte {
	if v == nil {
		return nil
	}
	return appendValue(nil, v, nil, sorted)
}

// appendValue appends a property's value, or a default of the type n.
func appendValue(dst []byte, v *jsontree.Value, n *Node, style style) []byte {
	if n != nil && n.Kind == Union && len(n.Branches) > 0 {
		n = n.Branches[0]
	}
	if n == nil || style != normalized {
		n = &primitives[Null]
	}
	switch v.Kind {
	case jsontree.Number:
		return appendNumber(dst, v.Text, n.Kind)
	case jsontree.Array:
		dst = append(dst, '[')
		for i, item := range v.Items {
			dst = appendValue(separate(dst, i), item, n.Elem, style)
		}
		return append(dst, ']')
	case jsontree.Object:
		members := v.Members
		if style != asWritten {
			members = slices.SortedFunc(slices.Values(members), compareKeys)
		}
		dst = append(dst, '{')
		for i, member := range members {
			dst = append(jsontree.AppendString(separate(dst, i), member.Key), ':')
			dst = appendValue(dst, member.Value, n.typeOf(member.Key), style)
		}
		return append(dst, '}')
	}
	return v.Append(dst)
}

// separate appends the comma that stands before every item but the first.
func separate(dst []byte, index int) []byte {
	if index > 0 {
		return append(dst, ',')
	}
	return dst
}

// typeOf returns the type of a record's field or a map's value, or nil.
func (n *Node) typeOf(key string) *Node {
	if i := n.FieldIndex(key); i >= 0 {
		return n.Fields[i].Type
	}
	return n.Elem
}

// appendNumber keeps the digits of an integer, and respells any other number.
func appendNumber(dst []byte, text string, kind Kind) []byte {
	if text == "-0" {
		text = "0"
	}
	switch {
	case kind == Float:
		return appendDouble(dst, shortFloat(float32(parseDouble(text))))
	case kind == Double || strings.Trim(text, "-0123456789") != "":
		return appendDouble(dst, parseDouble(text))
	}
	return append(dst, text...)
}

// StandAlone prints the type as a schema of its own, with all that it refers to
// written out.
//
// StandAlone is for Kanon's own packages. Programs should not need it.
func (n *Node) StandAlone() string {
	p := &printer{known: map[*Node]bool{}}
	p.node(n, "")
	return string(p.out)
}
