// Package jsonvalidate checks JSON documents against a JSON Schema. One pass
// over the bytes accepts most valid documents. Whatever it does not accept goes
// to santhosh-tekuri/jsonschema, which has the last word and gives the reasons.
package jsonvalidate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/kanon/kanon/internal/format/json/jsonmodel"
	"github.com/kanon/kanon/schemas"
)

const (
	// A record may take baseSteps, and byteSteps more for each of its bytes.
	baseSteps = 10_000_000
	byteSteps = 32
	// valueBytes is the memory that one decoded value is taken to need.
	valueBytes = 128
	// maxNesting bounds the subschemas that are being applied at one time.
	maxNesting = 10_000
)

var errNesting = fmt.Errorf("the schema refers to itself without end, or applies more than %d subschemas within each other", maxNesting)

// anything accepts every well-formed document.
var anything = new(jsonmodel.Node)

// Validator checks records against one schema. It is safe for concurrent use.
type Validator struct {
	root          *jsonmodel.Node
	limits        schemas.Limits
	strictFormats bool
	// references holds graphs of the reference validator, each used by one call at a time.
	references sync.Pool
}

// New returns a validator that keeps to the record limits.
func New(root *jsonmodel.Node, limits schemas.Limits) *Validator {
	return &Validator{root: root, limits: limits.WithDefaults()}
}

// NewStrict is New, but the validator checks every format of drafts 4 to 7 by
// the specification, and so refuses some records that Confluent's takes.
func NewStrict(root *jsonmodel.Node, limits schemas.Limits) *Validator {
	v := New(root, limits)
	v.strictFormats = true
	return v
}

// Validate returns nil or the first of the Failures.
func (v *Validator) Validate(data []byte) error { return v.ValidateContext(context.Background(), data) }

// ValidateContext is Validate, but starts no backtracking match once ctx has ended.
func (v *Validator) ValidateContext(ctx context.Context, data []byte) error {
	return v.first(ctx, v.root, data)
}

// WellFormed checks only the syntax and the limits.
func (v *Validator) WellFormed(data []byte) error {
	return v.first(context.Background(), anything, data)
}

func (v *Validator) first(ctx context.Context, n *jsonmodel.Node, data []byte) error {
	p := passes.Get().(*pass)
	p.own, p.strictFormats = recordBudget(ctx, data), v.strictFormats
	verdict := p.run(n, data, v.limits, &p.own)
	stopped := p.own.Err
	p.own.Context = nil
	passes.Put(p)
	if verdict == accepted {
		return nil
	}
	if stopped != nil {
		return &schemas.RecordError{Message: unchecked(stopped).Error()}
	}
	failures, err := v.failures(ctx, n, data)
	if err != nil {
		return &schemas.RecordError{Message: err.Error()}
	}
	if len(failures) > 0 {
		return failures[0]
	}
	return nil
}

// Failures asks the reference validator why a record is invalid. An error means
// that the record is not JSON or passes a limit.
func (v *Validator) Failures(data []byte) ([]*schemas.RecordError, error) {
	return v.failures(context.Background(), v.root, data)
}

func (v *Validator) failures(ctx context.Context, n *jsonmodel.Node, data []byte) ([]*schemas.RecordError, error) {
	budget := recordBudget(ctx, data)
	p := pass{data: data, limits: v.limits, budget: &budget}
	if !p.whole(anything) {
		return nil, p.malformed()
	}
	if len(data)+p.values*valueBytes > v.limits.RecordBytes {
		return nil, fmt.Errorf("the record is not valid, or needs more memory to check than the limit of %d bytes", v.limits.RecordBytes)
	}
	r, ok := v.references.Get().(*reference)
	if !ok {
		r = newReference()
		r.strictFormats = v.strictFormats
	}
	defer v.references.Put(r)
	failures := r.failures(n, data, &budget)
	if budget.Err != nil {
		return nil, unchecked(budget.Err)
	}
	return failures, nil
}

func unchecked(cause error) error { return fmt.Errorf("the record could not be checked: %w", cause) }

func recordBudget(ctx context.Context, data []byte) jsonmodel.Budget {
	return jsonmodel.Budget{Steps: baseSteps + byteSteps*len(data), Context: ctx}
}

// malformed says why the pass refused a document that no schema constrained.
func (p *pass) malformed() error {
	if p.fault != nil {
		return p.fault
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(p.data, new(json.RawMessage))); ok {
		return fmt.Errorf("the record is not JSON: %w at byte %d", syntax, syntax.Offset)
	}
	return errors.New("the record is not JSON: a string is not valid UTF-8")
}

// Tester tries many small, well-formed documents on any nodes under one budget.
// It is not safe for concurrent use.
type Tester struct {
	budget    *jsonmodel.Budget
	pass      pass
	reference *reference
}

// NewTester returns a tester that spends budget.
func NewTester(budget *jsonmodel.Budget) *Tester {
	return &Tester{budget: budget, reference: newReference()}
}

// Valid reports whether text is valid. Once the budget is spent, nothing is.
func (t *Tester) Valid(n *jsonmodel.Node, text string) bool {
	verdict := t.pass.run(n, []byte(text), schemas.Limits{}.WithDefaults(), t.budget)
	if verdict == undecided && t.pass.fault == nil && t.budget.Err == nil {
		return len(t.reference.failures(n, []byte(text), t.budget)) == 0 && t.budget.Err == nil
	}
	return verdict == accepted
}
