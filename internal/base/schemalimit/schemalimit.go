// Package schemalimit applies the limits on one schema and its references, so
// that every format counts alike and words its refusals alike. Each refusal
// names the server flag that sets the limit.
package schemalimit

import (
	"fmt"
	"math"

	"github.com/kanon/kanon/schemas"
)

// Budget is shared by all the texts of one parse. It is not safe for concurrent use.
type Budget struct {
	// Limits has its defaults filled in.
	schemas.Limits
	partsLeft int
}

// New returns the budget of one parse. A lenient parse is that of a stored
// schema, which must load, so its parts are limited only if options say so.
func New(options schemas.ParseOptions) *Budget {
	b := &Budget{Limits: options.Limits.WithDefaults()}
	b.partsLeft = b.SchemaParts
	if options.Lenient && options.Limits.SchemaParts == 0 {
		b.partsLeft = math.MaxInt
	}
	return b
}

// TakePart counts one part, and reports whether the schema is still within the limit.
func (b *Budget) TakePart() bool {
	b.partsLeft--
	return b.partsLeft >= 0
}

// TooManyParts is the refusal when TakePart fails.
func (b *Budget) TooManyParts() string {
	return fmt.Sprintf("the schema and its references have more parts than the limit of %d (max-schema-parts)", b.SchemaParts)
}

// TooDeep is the refusal of nesting beyond SchemaDepth.
func (b *Budget) TooDeep() string {
	return fmt.Sprintf("nesting is deeper than the limit of %d (max-schema-depth)", b.SchemaDepth)
}

// TooManyReferences is the refusal of a schema that reaches more than References others.
func (b *Budget) TooManyReferences() error {
	return &schemas.SyntaxError{Message: fmt.Sprintf("the schema reaches more references than the limit of %d (max-references)", b.References)}
}
