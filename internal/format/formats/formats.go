// Package formats is the one list of schema formats. Code outside the format
// folders looks a format up here instead of switching on its type.
package formats

import (
	"fmt"

	"github.com/kanon/kanon/compat"
	avrorules "github.com/kanon/kanon/compat/avro"
	jsonrules "github.com/kanon/kanon/compat/jsonschema"
	protorules "github.com/kanon/kanon/compat/protobuf"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/avro"
	"github.com/kanon/kanon/schemas/jsonschema"
	"github.com/kanon/kanon/schemas/protobuf"
)

// Format is a format with its compatibility rules.
type Format struct {
	schemas.Format
	compat.Checker
}

var all = []Format{
	{avro.Format{}, avrorules.Checker{}},
	{jsonschema.Format{}, jsonrules.Checker{}},
	{protobuf.Format{}, protorules.Checker{}},
}

// For returns the format of a type. Case matters.
func For(schemaType schemas.Type) (Format, error) {
	for _, format := range all {
		if format.Type() == schemaType {
			return format, nil
		}
	}
	return Format{}, fmt.Errorf("%q is not a schema type; the types are %v", schemaType, Types())
}

// Types lists every format's type.
func Types() []schemas.Type {
	types := make([]schemas.Type, len(all))
	for i, format := range all {
		types[i] = format.Type()
	}
	return types
}

// Parse reads a schema of any type.
func Parse(schemaType schemas.Type, source schemas.Source, options schemas.ParseOptions) (schemas.Schema, error) {
	format, err := For(schemaType)
	if err != nil {
		return nil, err
	}
	return format.Parse(source, options)
}
