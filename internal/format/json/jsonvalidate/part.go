package jsonvalidate

import (
	"context"

	"github.com/kanon/kanon/internal/format/json/jsonmodel"
	"github.com/kanon/kanon/schemas"
)

// Accepts reports whether a well-formed part of a record is valid under one of the
// schema's nodes.
func (v *Validator) Accepts(n *jsonmodel.Node, text []byte) bool {
	budget := recordBudget(context.Background(), text)
	p := passes.Get().(*pass)
	verdict := p.run(n, text, v.limits, &budget)
	passes.Put(p)
	return verdict == accepted || verdict == undecided && v.first(context.Background(), n, text) == nil
}

// Limits returns the limits that the validator keeps to, defaults filled in.
func (v *Validator) Limits() schemas.Limits { return v.limits }
