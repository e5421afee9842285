package jsonschema

import (
	"slices"
	"sync"

	"github.com/kanon/kanon/internal/format/json/jsonmodel"
	"github.com/kanon/kanon/internal/format/json/jsonvalidate"
	"github.com/kanon/kanon/schemas"
)

type schema struct {
	source    schemas.Source
	root      *jsonmodel.Node
	canonical func() string
	codec     *codec
}

func newSchema(source schemas.Source, root *jsonmodel.Node, limits schemas.Limits) *schema {
	return &schema{
		source:    source,
		root:      root,
		codec:     &codec{root: root, validator: jsonvalidate.New(root, limits), strict: jsonvalidate.NewStrict(root, limits), limits: limits},
		canonical: sync.OnceValue(func() string { return jsonmodel.Canonical(root.Value) }),
	}
}

// Root is what jsonmodel.Of looks for.
func (s *schema) Root() *jsonmodel.Node { return s.root }

func (s *schema) Format() schemas.Format { return Format{} }
func (s *schema) Source() schemas.Source { return s.source }
func (s *schema) Name() string           { return s.root.Annotation("title") }
func (s *schema) Canonical() string      { return s.canonical() }
func (s *schema) Normalized() string     { return jsonmodel.Sorted(s.root.Value) }

// Identity heeds the order of keys, as Confluent does.
func (s *schema) Identity() string { return s.canonical() }

func (s *schema) Warnings(bool) []schemas.Warning { return slices.Clone(s.root.Document.Warnings) }

func (s *schema) Render(string) (string, error) { return "", nil }

func (s *schema) Codec(string) (schemas.Codec, error) { return s.codec, nil }

func (s *schema) Select(payload []byte) (schemas.Codec, []byte, error) {
	return s.codec, payload, nil
}
