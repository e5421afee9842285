package avro

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/kanon/kanon/internal/base/excerpt"
	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/base/schemalimit"
	"github.com/kanon/kanon/schemas"
)

// jsonLevels is the most JSON nesting that one level of a schema takes: a
// record, its list of fields, a field and a union.
const jsonLevels = 4

// largestFixed is the largest size that Java can hold in an array.
const largestFixed = math.MaxInt32 - 8

// primitives are shared by all uses of a type that has no properties.
var primitives = [...]Node{{Kind: Null}, {Kind: Boolean}, {Kind: Int}, {Kind: Long}, {Kind: Float}, {Kind: Double}, {Kind: Bytes}, {Kind: String}}

func primitive(name string) *Node {
	if kind := slices.Index(kindNames[:len(primitives)], name); kind >= 0 {
		return &primitives[kind]
	}
	return nil
}

// parser reads a schema after those it refers to, into one table of names.
type parser struct {
	limits      *schemalimit.Budget
	lenient     bool
	defined     map[string]*Node
	definitions []*Node
	visited     map[*schemas.Source]bool
	referenced  []*Node

	// The rest belongs to the text being read.
	text      string
	early     map[string]earlyUse
	usedEarly bool
	defaults  defaultChecker
}

func newParser(options schemas.ParseOptions) *parser {
	return &parser{limits: schemalimit.New(options), defined: map[string]*Node{}}
}

func (p *parser) fail(at *jsontree.Value, format string, args ...any) error {
	return &schemas.SyntaxError{Position: schemas.PositionAt(p.text, at.Start), Message: fmt.Sprintf(format, args...)}
}

func (p *parser) tooDeep(offset int) error {
	return p.fail(&jsontree.Value{Start: offset}, "%s", p.limits.TooDeep())
}

// references reads each referenced schema once, after its own references.
func (p *parser) references(references []schemas.Reference) error {
	for _, reference := range references {
		if reference.Source == nil {
			return &schemas.SyntaxError{Reference: reference.Name, Message: "the schema is missing"}
		}
		if p.visited[reference.Source] {
			continue
		}
		if p.visited == nil {
			p.visited = map[*schemas.Source]bool{}
		}
		p.visited[reference.Source] = true
		if len(p.visited) > p.limits.References {
			return p.limits.TooManyReferences()
		}
		if err := p.references(reference.Source.References); err != nil {
			return err
		}
		p.lenient = true
		root, err := p.document(reference.Source.Text)
		if syntax, ok := errors.AsType[*schemas.SyntaxError](err); ok {
			syntax.Reference = reference.Name
		}
		if err != nil {
			return err
		}
		p.referenced = append(p.referenced, root)
	}
	return nil
}

// document reads a text in which every name must resolve.
func (p *parser) document(text string) (*Node, error) {
	first := len(p.definitions)
	root, err := p.read(text)
	if err != nil {
		return nil, err
	}
	if uses := p.undefined(); len(uses) > 0 {
		return nil, p.fail(uses[0].at, "the type %q is not defined here or in a reference", uses[0].node.Name)
	}
	if p.usedEarly && !p.lenient {
		// Types that were only names when a default was checked are known now.
		p.defaults = defaultChecker{}
		for _, node := range p.definitions[first:] {
			for _, f := range node.Fields {
				if err := p.checkDefault(f); err != nil {
					return nil, err
				}
			}
		}
	}
	return root, nil
}

func (p *parser) read(text string) (*Node, error) {
	p.text, p.early, p.usedEarly, p.defaults = text, nil, false, defaultChecker{}
	tree, err := jsontree.Parse(text, jsontree.Options{MaxDepth: jsonLevels * (p.limits.SchemaDepth + 1), Comments: true, Schema: p.limits})
	if err != nil {
		return nil, err
	}
	return p.node(tree, "", 0)
}

func (p *parser) node(v *jsontree.Value, namespace string, depth int) (*Node, error) {
	switch v.Kind {
	case jsontree.String:
		return p.use(v, namespace), nil
	case jsontree.Array:
		return p.union(v, namespace, depth)
	case jsontree.Object:
		return p.object(v, namespace, depth)
	case jsontree.Null:
		return nil, p.fail(v, `null is not a type; write "null" in quotes`)
	}
	return nil, p.fail(v, "a type is a name, an object or an array, not a %s", v.Kind)
}

// member returns a member that the object must have.
func (p *parser) member(object *jsontree.Value, owner, key string, kind jsontree.Kind) (*jsontree.Value, error) {
	v := object.Get(key)
	if v == nil {
		return nil, p.fail(object, "the %s has no %q", owner, key)
	}
	if v.Kind != kind {
		return nil, p.fail(v, "the %s's %q must be a JSON %s, not %s", owner, key, kind, brief(v))
	}
	return v, nil
}

// optionalText returns a member that is a string; any other counts as absent.
func optionalText(object *jsontree.Value, key string) (string, bool) {
	if v := object.Get(key); v != nil && v.Kind == jsontree.String {
		return v.Text, true
	}
	return "", false
}

func (p *parser) object(v *jsontree.Value, namespace string, depth int) (*Node, error) {
	kind, err := p.member(v, "schema", "type", jsontree.String)
	if err != nil {
		return nil, err
	}
	switch kind.Text {
	case "record", "error":
		return p.named(Record, v, namespace, depth+1)
	case "enum":
		return p.named(Enum, v, namespace, depth)
	case "fixed":
		return p.named(Fixed, v, namespace, depth)
	case "array":
		return p.container(Array, v, namespace, depth+1)
	case "map":
		return p.container(Map, v, namespace, depth+1)
	}
	plain := primitive(kind.Text)
	if plain == nil || len(v.Members) == 1 {
		return p.use(kind, namespace), nil
	}
	n := &Node{Kind: plain.Kind, written: v}
	n.readLogical()
	return n, nil
}

// elemKey is the member that holds the Elem of an array or a map.
func elemKey(kind Kind) string {
	if kind == Array {
		return "items"
	}
	return "values"
}

func (p *parser) container(kind Kind, v *jsontree.Value, namespace string, depth int) (*Node, error) {
	if depth > p.limits.SchemaDepth {
		return nil, p.tooDeep(v.Start)
	}
	written := v.Get(elemKey(kind))
	if written == nil {
		return nil, p.fail(v, "the %s has no %q", kind, elemKey(kind))
	}
	elem, err := p.node(written, namespace, depth)
	return &Node{Kind: kind, Elem: elem, written: v}, err
}

func (p *parser) union(v *jsontree.Value, namespace string, depth int) (*Node, error) {
	n := &Node{Kind: Union, Branches: make([]*Node, len(v.Items))}
	for i, item := range v.Items {
		if item.Kind == jsontree.Array {
			return nil, p.fail(item, "a union cannot hold another union")
		}
		var err error
		if n.Branches[i], err = p.node(item, namespace, depth); err != nil {
			return nil, err
		}
	}
	if _, i := index(n.Branches, (*Node).Label); i >= 0 {
		return nil, p.fail(v.Items[i], "the union holds %q twice", n.Branches[i].Label())
	}
	return n, nil
}

func (p *parser) named(kind Kind, v *jsontree.Value, namespace string, depth int) (*Node, error) {
	if depth > p.limits.SchemaDepth {
		return nil, p.tooDeep(v.Start)
	}
	n := &Node{Kind: kind, written: v}
	n.Doc, _ = optionalText(v, "doc")
	err := p.readNames(n, namespace)
	if err != nil {
		return nil, err
	}
	switch kind {
	case Record:
		err = p.readFields(n, depth)
	case Enum:
		err = p.readSymbols(n)
	default:
		err = p.readSize(n)
	}
	if err != nil {
		return nil, err
	}
	return p.define(n)
}

func (p *parser) readFields(n *Node, depth int) error {
	list, err := p.member(n.written, "record", "fields", jsontree.Array)
	if err != nil {
		return err
	}
	namespace, _ := splitName(n.Name)
	fields := make([]Field, len(list.Items))
	n.Fields = make([]*Field, len(fields))
	for i, item := range list.Items {
		n.Fields[i], fields[i].written = &fields[i], item
		if err := p.readField(&fields[i], namespace, depth); err != nil {
			return err
		}
	}
	var i int
	n.places, i = index(n.Fields, func(f *Field) string { return f.Name })
	if i >= 0 {
		return p.fail(list.Items[i], "the record %s has two fields named %q", n.Name, fields[i].Name)
	}
	return nil
}

func (p *parser) readField(f *Field, namespace string, depth int) error {
	v := f.written
	if v.Kind != jsontree.Object {
		return p.fail(v, "a field must be a JSON object, not %s", brief(v))
	}
	name, err := p.member(v, "field", "name", jsontree.String)
	if err != nil {
		return err
	}
	if err := p.checkName(name, "field name", name.Text); err != nil {
		return err
	}
	f.Name = name.Text
	f.Doc, _ = optionalText(v, "doc")
	written := v.Get("type")
	if written == nil {
		return p.fail(v, `the field %q has no "type"`, f.Name)
	}
	if f.Type, err = p.node(written, namespace, depth); err != nil {
		return err
	}
	if order := v.Get("order"); order != nil && !slices.Contains([]string{"ascending", "descending", "ignore"}, f.order()) {
		return p.fail(order, `the order must be "ascending", "descending" or "ignore", not %s`, brief(order))
	}
	if f.Aliases, err = p.aliases(v, func(alias *jsontree.Value) (string, error) { return alias.Text, nil }); err != nil {
		return err
	}
	return p.readDefault(f)
}

// order is the field's sort order in lower case, or "".
func (f *Field) order() string {
	order, _ := optionalText(f.written, "order")
	return strings.ToLower(order)
}

func (p *parser) readSymbols(n *Node) error {
	list, err := p.member(n.written, "enum", "symbols", jsontree.Array)
	if err != nil {
		return err
	}
	n.Symbols = make([]string, len(list.Items))
	for i, item := range list.Items {
		if item.Kind != jsontree.String {
			return p.fail(item, "a symbol must be a JSON string, not %s", brief(item))
		}
		if err := p.checkName(item, "symbol", item.Text); err != nil {
			return err
		}
		n.Symbols[i] = item.Text
	}
	var i int
	n.places, i = index(n.Symbols, func(symbol string) string { return symbol })
	if i >= 0 {
		return p.fail(list.Items[i], "the enum %s has the symbol %q twice", n.Name, n.Symbols[i])
	}
	var given bool
	n.DefaultSymbol, given = optionalText(n.written, "default")
	if given && !slices.Contains(n.Symbols, n.DefaultSymbol) {
		return p.fail(n.written.Get("default"), "the default %q is not a symbol of the enum %s", n.DefaultSymbol, n.Name)
	}
	return nil
}

func (p *parser) readSize(n *Node) error {
	size, err := p.member(n.written, "fixed type", "size", jsontree.Number)
	if err != nil {
		return err
	}
	if n.Size, err = strconv.Atoi(size.Text); err != nil || n.Size < 0 || n.Size > largestFixed {
		return p.fail(size, "the size must be a whole number from 0 to %d, not %s", largestFixed, brief(size))
	}
	n.readLogical()
	return nil
}

// index maps each key to its item's place, unless there are few enough to scan.
// It also returns the place of the first item whose key came before, or -1.
func index[T any](items []T, key func(T) string) (places map[string]int, repeated int) {
	const scanned = 24
	if len(items) <= scanned {
		var keys [scanned]string
		for i, item := range items {
			keys[i] = key(item)
			if slices.Contains(keys[:i], keys[i]) {
				return nil, i
			}
		}
		return nil, -1
	}
	places = make(map[string]int, len(items))
	for i, item := range items {
		places[key(item)] = i
		if len(places) <= i {
			return nil, i
		}
	}
	return places, -1
}

// brief is a value's JSON text, cut to fit in a message.
func brief(v *jsontree.Value) string { return excerpt.Of(v.String(), 60) }
