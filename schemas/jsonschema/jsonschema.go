// Package jsonschema reads JSON Schema drafts 4, 6, 7, 2019-09 and 2020-12 as
// Confluent Schema Registry does, and validates records against them. A schema
// without a known $schema is draft 7. No file or URL is ever opened.
package jsonschema

import (
	"fmt"
	"strings"

	"github.com/kanon/kanon/internal/format/json/jsonmodel"
	"github.com/kanon/kanon/schemas"
)

// Format is the schemas.Format of JSON Schema.
type Format struct{}

// Type returns schemas.JSON.
func (Format) Type() schemas.Type { return schemas.JSON }

// Parse loads a schema. There is no check against a meta-schema: a keyword is
// refused only if it cannot be understood. Under options.Lenient such a keyword
// is ignored, and a $ref that leads nowhere fails only the records that reach it.
func (Format) Parse(source schemas.Source, options schemas.ParseOptions) (schemas.Schema, error) {
	root, err := jsonmodel.Load(source, options)
	if err != nil {
		return nil, err
	}
	for _, property := range root.Properties {
		if options.ValidateFields && strings.HasPrefix(property.Name, "$$") {
			return nil, &schemas.SyntaxError{
				Position: schemas.PositionAt(source.Text, property.Schema.Value.Start),
				Message:  fmt.Sprintf("the property name %q cannot start with $$", property.Name),
			}
		}
	}
	return newSchema(source, root, options.Limits.WithDefaults()), nil
}

// Names returns the text's $id, and each other document that a $ref names, as
// it is written there.
func (Format) Names(text string) (schemas.Names, error) { return jsonmodel.Names(text) }
