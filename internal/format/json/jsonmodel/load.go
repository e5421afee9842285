package jsonmodel

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/base/schemalimit"
	"github.com/kanon/kanon/schemas"
)

// Document is one schema text: the one being loaded, or one that it refers to.
type Document struct {
	Text  string
	Draft Draft
	// Name is the name of the reference that brought it in; "" for the main one.
	Name string
	// Warnings holds the first few flaws that loading let pass in the text.
	Warnings []schemas.Warning

	root       *jsontree.Value
	resource   *Resource
	references map[string]*Document
	lenient    bool
}

// Of returns the root node of a schema that schemas/jsonschema parsed.
func Of(schema schemas.Schema) (*Node, error) {
	if loaded, ok := schema.(interface{ Root() *Node }); ok {
		return loaded.Root(), nil
	}
	return nil, fmt.Errorf("a %s schema is not a JSON Schema", schema.Format().Type())
}

// Load returns the root node of a schema. Under options.Lenient, and in
// references, a faulty keyword is left out instead of refused.
func Load(source schemas.Source, options schemas.ParseOptions) (*Node, error) {
	l := newLoader(options)
	main, err := l.read(source.Text, "", Draft7)
	if err != nil {
		return nil, err
	}
	main.lenient = options.Lenient
	if err := l.readReferences(main, &source); err != nil {
		return nil, err
	}
	root := l.node(main, main.root)
	l.resolveAll()
	if l.err != nil {
		return nil, l.err
	}
	return root, nil
}

type loader struct {
	limits    *schemalimit.Budget
	documents []*Document
	nodes     map[*jsontree.Value]*Node
	patterns  map[string]*Pattern
	pending   []pendingRef
	index
	// err is the first fault.
	err error
}

func newLoader(options schemas.ParseOptions) *loader {
	return &loader{limits: schemalimit.New(options), nodes: map[*jsontree.Value]*Node{}, patterns: map[string]*Pattern{}}
}

func (d *Document) fault(at *jsontree.Value, format string, args ...any) error {
	return &schemas.SyntaxError{Position: schemas.PositionAt(d.Text, at.Start), Reference: d.Name, Message: fmt.Sprintf(format, args...)}
}

func (l *loader) refuse(d *Document, at *jsontree.Value, format string, args ...any) {
	if !d.lenient && l.err == nil {
		l.err = d.fault(at, format, args...)
	}
}

func (l *loader) read(text, name string, inherited Draft) (*Document, error) {
	root, err := jsontree.Parse(text, jsontree.Options{MaxDepth: l.limits.SchemaDepth, Schema: l.limits})
	if err != nil {
		if syntax, ok := errors.AsType[*schemas.SyntaxError](err); ok {
			syntax.Reference = name
		}
		return nil, err
	}
	d := &Document{Text: text, Draft: inherited, Name: name, root: root, lenient: true}
	if !isSchema(root) {
		return nil, d.fault(root, "a JSON Schema is an object or a boolean, not %s", article(root.Kind))
	}
	if long := longNumber(root); long != nil {
		return nil, d.fault(long, "the number is longer than the limit of %d characters", MaxNumberLength)
	}
	if declared := root.Get("$schema"); declared != nil {
		d.Draft = cmp.Or(draftsByPath[officialPath(declared.Text)], Draft7)
	}
	l.documents = append(l.documents, d)
	return d, nil
}

// readReferences reads every schema that source reaches, each once.
func (l *loader) readReferences(main *Document, source *schemas.Source) error {
	documents := map[*schemas.Source]*Document{source: main}
	for queue := []*schemas.Source{source}; len(queue) > 0; queue = queue[1:] {
		parent := documents[queue[0]]
		parent.references = make(map[string]*Document, len(queue[0].References))
		for _, reference := range queue[0].References {
			if reference.Source == nil {
				continue
			}
			if documents[reference.Source] == nil {
				if len(documents) > l.limits.References {
					return l.limits.TooManyReferences()
				}
				child, err := l.read(reference.Source.Text, reference.Name, parent.Draft)
				if err != nil {
					return err
				}
				documents[reference.Source], queue = child, append(queue, reference.Source)
			}
			parent.references[reference.Name] = documents[reference.Source]
		}
	}
	return nil
}

func longNumber(v *jsontree.Value) *jsontree.Value {
	if v.End-v.Start <= MaxNumberLength {
		return nil
	}
	if v.Kind == jsontree.Number {
		return v
	}
	var long *jsontree.Value
	for _, item := range v.Items {
		long = cmp.Or(long, longNumber(item))
	}
	for _, member := range v.Members {
		long = cmp.Or(long, longNumber(member.Value))
	}
	return long
}

func isSchema(v *jsontree.Value) bool { return v.Kind == jsontree.Object || v.Kind == jsontree.Bool }

func article(kind jsontree.Kind) string {
	switch kind {
	case jsontree.Null:
		return "null"
	case jsontree.Array, jsontree.Object:
		return "an " + kind.String()
	}
	return "a " + kind.String()
}

// unloaded stands for the subschemas past the limit on parts, in a schema that is refused.
var unloaded = new(Node)

// node loads the subschema written as v.
func (l *loader) node(d *Document, v *jsontree.Value) *Node {
	if n := l.nodes[v]; n != nil {
		return n
	}
	if !l.limits.TakePart() {
		if l.err == nil {
			l.err = d.fault(v, "%s", l.limits.TooManyParts())
		}
		return unloaded
	}
	n := &Node{Value: v, Document: d}
	l.nodes[v] = n
	if !isSchema(v) {
		l.refuse(d, v, "expected a schema, which is an object or a boolean, but found %s", article(v.Kind))
	} else if v.Text == "false" {
		n.Excluded = AllTypes
	}
	onlyRef := d.Draft <= Draft7 && v.Get("$ref") != nil
	for _, member := range v.Members {
		k := keyword{loader: l, n: n, name: member.Key, value: member.Value}
		if !k.core() && !onlyRef {
			_ = k.general() || k.scalar() || k.array() || k.object()
		}
	}
	n.RequiredPlaces = make([]int, len(n.Required))
	for i, name := range n.Required {
		n.RequiredPlaces[i] = n.Place(name)
	}
	if n.Tuple != nil && d.Draft < Draft2020 {
		n.Rest = n.AdditionalItems
	}
	if d.Draft == Draft4 && !onlyRef {
		n.applyExclusiveFlags()
	}
	return n
}

// applyExclusiveFlags gives draft 4's boolean exclusive bounds their later form.
func (n *Node) applyExclusiveFlags() {
	if flag := n.Value.Get("exclusiveMinimum"); flag != nil && flag.Text == "true" {
		n.ExclusiveMinimum = n.Minimum
	}
	if flag := n.Value.Get("exclusiveMaximum"); flag != nil && flag.Text == "true" {
		n.ExclusiveMaximum = n.Maximum
	}
}
