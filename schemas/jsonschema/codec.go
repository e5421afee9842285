package jsonschema

import (
	"context"
	"math/rand/v2"

	"github.com/kanon/kanon/internal/base/jsonscan"
	"github.com/kanon/kanon/internal/format/json/jsonmodel"
	"github.com/kanon/kanon/internal/format/json/jsonsolve"
	"github.com/kanon/kanon/internal/format/json/jsonvalidate"
	"github.com/kanon/kanon/schemas"
)

// codec has little to convert: a record's body is its JSON text.
type codec struct {
	root              *jsonmodel.Node
	validator, strict *jsonvalidate.Validator
	limits            schemas.Limits
}

func (c *codec) Name() string               { return c.root.Annotation("title") }
func (c *codec) Selector() []byte           { return nil }
func (c *codec) Validate(body []byte) error { return c.validator.Validate(body) }

func (c *codec) ValidateContext(ctx context.Context, body []byte) error {
	return c.validator.ValidateContext(ctx, body)
}

func (c *codec) AppendJSON(dst, body []byte, options schemas.JSONOptions) ([]byte, error) {
	return c.AppendBody(dst, body, options)
}

func (c *codec) AppendBody(dst, text []byte, options schemas.JSONOptions) ([]byte, error) {
	if options.FillDefaults {
		text = c.withDefaults(text)
	}
	check := c.validator.Validate
	if options.StrictFormats {
		check = c.strict.Validate
	}
	if options.SkipValidation {
		check = c.validator.WellFormed
	}
	if err := check(text); err != nil {
		return dst, err
	}
	return jsonscan.AppendCompact(dst, text), nil
}

func (c *codec) Sample(random *rand.Rand) ([]byte, error) {
	text, err := jsonsolve.Sample(c.root, random)
	if err != nil {
		return nil, err
	}
	return []byte(text), nil
}
