// Package protobuf reads Protobuf schemas as Confluent's registry does, and
// converts their records to and from JSON as its console tools do.
//
// A schema is the text of a file, or a FileDescriptorProto in base64. A proto2
// or proto3 file need only parse and name types that exist; what protoc would
// refuse in it is a [schemas.Warning]. A file of edition 2023 must compile.
//
// The files under google/protobuf, google/type
// and confluent that the registry knows can be imported without a reference.
package protobuf

import (
	"encoding/base64"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/kanon/kanon/internal/base/schemalimit"
	"github.com/kanon/kanon/internal/format/proto/protofile"
	"github.com/kanon/kanon/internal/format/proto/protorecord"
	"github.com/kanon/kanon/schemas"
)

// Format is the schemas.Format of Protobuf.
type Format struct{}

// Type returns schemas.Protobuf.
func (Format) Type() schemas.Type { return schemas.Protobuf }

// Parse reads a schema. Lenient lets unknown type names pass. ValidateFields
// also refuses what would keep a message from being read or written, such as
// two fields with one number.
func (Format) Parse(source schemas.Source, options schemas.ParseOptions) (schemas.Schema, error) {
	set, err := protofile.Load(source, options)
	if err == nil && !options.Lenient {
		err = set.CheckNames()
	}
	if err == nil && !options.Lenient {
		err = set.CheckEdition()
	}
	if err == nil && options.ValidateFields {
		err = set.CheckUsable()
	}
	if err != nil {
		return nil, err
	}
	return &schema{source: source, set: set, canonical: sync.OnceValue(set.Root.Canonical)}, nil
}

// Names lists the imports that are not built in. A file does not know its own
// path, so it defines no name.
func (Format) Names(text string) (schemas.Names, error) {
	file, err := protofile.Parse(text, schemalimit.New(schemas.ParseOptions{Lenient: true}))
	if err != nil {
		return schemas.Names{}, err
	}
	var names schemas.Names
	seen := map[string]bool{}
	for _, path := range file.AllImports() {
		if !seen[path] && !protofile.IsBuiltIn(path) {
			names.Needed, seen[path] = append(names.Needed, path), true
		}
	}
	return names, nil
}

type schema struct {
	source    schemas.Source
	set       *protofile.Set
	canonical func() string

	plannerOnce sync.Once
	planner     *protorecord.Planner
	codecs      sync.Map // from *protofile.Message to *codec
}

// Files gives the syntax trees to the packages of this module that need them.
func (s *schema) Files() *protofile.Set { return s.set }

func (s *schema) Format() schemas.Format { return Format{} }

func (s *schema) Source() schemas.Source { return s.source }

func (s *schema) Canonical() string { return s.canonical() }

func (s *schema) Identity() string { return s.canonical() }

func (s *schema) Normalized() string { return s.set.Normalized() }

func (s *schema) Warnings(normalize bool) []schemas.Warning { return s.set.Warnings(normalize) }

func (s *schema) Name() string {
	switch file := s.set.Effective(); {
	case len(file.Messages) > 0:
		return file.Messages[0].FullName
	case len(file.Enums) > 0:
		return file.Enums[0].FullName
	}
	return ""
}

func (s *schema) Render(format string) (string, error) {
	switch strings.ToLower(format) {
	case "ignore_extensions":
		return s.set.Root.WithoutExtensions(), nil
	case "serialized":
		descriptor, err := s.set.Descriptor()
		if err != nil {
			return "", err
		}
		data, err := proto.MarshalOptions{Deterministic: true}.Marshal(descriptor)
		return base64.StdEncoding.EncodeToString(data), err
	}
	return "", nil
}
