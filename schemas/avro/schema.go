// Package avro reads Avro schemas and their data as Apache Avro's Java library
// does: what it accepts, how it prints a schema, and how a reader's schema
// resolves a writer's.
package avro

import (
	"strings"
	"sync"

	"github.com/kanon/kanon/schemas"
)

// Format is the schemas.Format of Avro.
type Format struct{}

// Type returns schemas.Avro.
func (Format) Type() schemas.Type { return schemas.Avro }

// Parse returns a *Schema. Lenient parsing leaves defaults and namespaces
// unchecked, and allows any letters in names.
func (Format) Parse(source schemas.Source, options schemas.ParseOptions) (schemas.Schema, error) {
	p := newParser(options)
	if err := p.references(source.References); err != nil {
		return nil, err
	}
	p.lenient = options.Lenient
	root, err := p.document(source.Text)
	if err != nil {
		return nil, err
	}
	s := &Schema{source: source, root: root, referenced: p.referenced, limits: p.limits.Limits}
	// Printing moves each definition to its first use, which can nest them
	// deeper than they were written. The stored text must load again.
	if (p.usedEarly || len(source.References) > 0) && s.printedDepth() > p.limits.SchemaDepth {
		return nil, p.tooDeep(0)
	}
	return s, nil
}

// Names lists the full names that text defines, and those that it only uses.
func (Format) Names(text string) (schemas.Names, error) {
	p := newParser(schemas.ParseOptions{Lenient: true})
	p.lenient = true
	if _, err := p.read(text); err != nil {
		return schemas.Names{}, err
	}
	var names schemas.Names
	for _, node := range p.definitions {
		names.Defined = append(names.Defined, node.Name)
	}
	for _, use := range p.undefined() {
		names.Needed = append(names.Needed, use.node.Name)
	}
	return names, nil
}

// Schema is a parsed Avro schema. It implements schemas.Schema.
type Schema struct {
	source schemas.Source
	root   *Node
	limits schemas.Limits
	// referenced holds the top-level types of the referenced schemas.
	referenced []*Node

	canonical lazy[string]
	compiled  lazy[*codec]
	heights   lazy[map[*Node]int]
}

// lazy is a value that is computed on first use.
type lazy[T any] struct {
	once  sync.Once
	value T
}

func (l *lazy[T]) get(compute func() T) T {
	l.once.Do(func() { l.value = compute() })
	return l.value
}

// Root returns the top-level type.
func (s *Schema) Root() *Node { return s.root }

// Limits returns the limits that the schema was parsed with, defaults filled in.
//
// Limits is for Kanon's own packages. Programs should not need it.
func (s *Schema) Limits() schemas.Limits { return s.limits }

// Format returns Format{}.
func (s *Schema) Format() schemas.Format { return Format{} }

// Source returns what the schema was parsed from.
func (s *Schema) Source() schemas.Source { return s.source }

// Name is the full name of a top-level record, and "" for any other type.
func (s *Schema) Name() string {
	if s.root.Kind != Record {
		return ""
	}
	return s.root.Name
}

// Canonical is the compact text that Apache Avro prints, with docs and defaults.
// It is not the specification's Parsing Canonical Form.
func (s *Schema) Canonical() string {
	return s.canonical.get(func() string { return s.print(asWritten, s.referenced) })
}

// Normalized is Canonical with properties and aliases sorted.
func (s *Schema) Normalized() string { return s.print(normalized, s.referenced) }

// Identity disregards the order of properties and aliases, and whether a type
// is referenced or written out.
func (s *Schema) Identity() string { return s.print(sorted, nil) }

// Render knows the format "resolved", which writes out referenced types.
func (s *Schema) Render(format string) (string, error) {
	if !strings.EqualFold(format, "resolved") {
		return "", nil
	}
	return s.print(asWritten, nil), nil
}

// Codec returns the schema's only codec, whatever the name.
func (s *Schema) Codec(string) (schemas.Codec, error) { return s.codec(), nil }

// Select returns the schema's codec and all of payload: Avro has no selector.
func (s *Schema) Select(payload []byte) (schemas.Codec, []byte, error) {
	return s.codec(), payload, nil
}
