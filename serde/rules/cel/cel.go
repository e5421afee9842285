// Package cel runs the rules of the types CEL and CEL_FIELD, and inline rules. They
// are written in the Common Expression Language:
//
//	serializer, err := avro.NewSerializer[Order](client, serde.Executors(cel.Executors()...))
//
// A CEL rule sees the record as message. A CEL_FIELD rule runs on each field that
// shares one of its tags, and sees value, name, fullName, typeName, tags, and the
// enclosing record as message. "guard ; body" runs the body only if the guard holds.
//
// The setting cel.cost.limit bounds the work of one rule on one record.
package cel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/kanon/kanon/internal/format/celexpr"
	"github.com/kanon/kanon/internal/format/datum"
	"github.com/kanon/kanon/schemas/contract"
	"github.com/kanon/kanon/serde/rules"
)

// Executors returns the executors of CEL and CEL_FIELD.
func Executors() []rules.Executor { return []rules.Executor{recordExecutor{}, fieldExecutor{}} }

// expression is a compiled "guard ; body".
type expression struct {
	guard, body *celexpr.Program
	// broken is why the body does not compile, which matters only once the guard holds.
	broken error
	// isFalse is the error of a condition that does not hold, and nil for a transform.
	isFalse error
}

func compile(c *rules.Context, root *datum.Type, scope celexpr.Scope) (*expression, error) {
	options, err := celexpr.ReadOptions(c.Param, c.Setting)
	if err != nil {
		return nil, err
	}
	compiler := celexpr.NewCompiler(root, options)
	guard, body := celexpr.Split(c.Rule.Expr, c.Param)
	e := &expression{}
	if guard != "" {
		if e.guard, err = compiler.Compile(guard, scope); err != nil {
			return nil, fmt.Errorf("its guard, the text before the first semicolon, does not compile: %w", err)
		}
	}
	if e.body, err = compiler.Compile(body, scope); err != nil {
		e.broken = fmt.Errorf("its expression does not compile: %w", err)
	}
	if c.Rule.Kind == contract.Condition {
		e.isFalse = fmt.Errorf("%w: %s", rules.ErrFalse, body)
	}
	return e, nil
}

// run returns a transform's result, or datum.Keep if there is nothing to change.
func (e *expression) run(in *celexpr.Input) (any, error) {
	if e.guard != nil {
		// A guard that fails does not hold, but a limit must not turn a rule off.
		holds, err := e.guard.Eval(in)
		if errors.Is(err, celexpr.ErrCost) {
			return nil, err
		}
		if holds != true {
			return datum.Keep{}, nil
		}
	}
	if e.broken != nil {
		return nil, e.broken
	}
	result, err := e.body.Eval(in)
	switch {
	case err != nil || e.isFalse == nil:
		return result, err
	case result == false:
		return nil, e.isFalse
	}
	return datum.Keep{}, nil
}

type recordExecutor struct{}

func (recordExecutor) Type() string { return "CEL" }

func (recordExecutor) Compile(c *rules.Context) (rules.Func, error) {
	records, err := datum.Of(c.Codec)
	if err != nil {
		return nil, err
	}
	e, err := compile(c, records.Type(), celexpr.Scope{celexpr.Message: records.Type()})
	if err != nil {
		return nil, err
	}
	return func(_ context.Context, body []byte) ([]byte, error) {
		record, err := records.Open(body)
		if err != nil {
			return nil, err
		}
		result, err := e.run(&celexpr.Input{Message: record})
		if err != nil {
			return nil, err
		}
		if _, isObject := result.(datum.Object); result == (datum.Keep{}) || isObject && result == record {
			return body, nil
		}
		if result == nil {
			return nil, errors.New("the transform gave null")
		}
		if body, err = records.Encode(result); err != nil {
			return nil, datum.Misfit(err)
		}
		return body, nil
	}, nil
}

// Reads lets the broker repeat a condition whose fields no later transform changes.
func (recordExecutor) Reads(c *rules.Context) (fields []string, known bool) {
	e, err := compile(c, &datum.Type{Kind: datum.Unknown}, celexpr.Scope{celexpr.Message: nil})
	if err != nil || e.broken != nil {
		return nil, false
	}
	fields, known = e.body.Fields()
	if e.guard != nil && known {
		guarded, known := e.guard.Fields()
		return append(fields, guarded...), known
	}
	return fields, known
}

type fieldExecutor struct{}

func (fieldExecutor) Type() string { return "CEL_FIELD" }

func (fieldExecutor) Compile(c *rules.Context) (rules.Func, error) {
	rule, err := datum.NewFieldRule(c.Codec, c.Metadata, c.RuleSet, c.Rule)
	if rule == nil {
		return nil, err
	}
	e, err := compile(c, rule.Type(), celexpr.Scope{celexpr.Message: rule.Type(), celexpr.Value: nil})
	if err != nil {
		return nil, err
	}
	// The Java client shows unsigned Protobuf integers as int unless it is asked not to.
	signed := !strings.EqualFold(cmp.Or(c.Param("cel.unsigned.field.type"), c.Setting("cel.unsigned.field.type")), "uint")
	return func(_ context.Context, body []byte) ([]byte, error) {
		var current datum.Leaf
		in := celexpr.Input{Leaf: &current}
		return rule.Run(body, func(leaf datum.Leaf, value any) (any, error) {
			if !leaf.Kind.Primitive() {
				return datum.Keep{}, nil
			}
			current, in.This = leaf, value
			if n, fits := datum.AsInt(value, 64); signed && fits && leaf.Kind != datum.Double && leaf.Kind != datum.Float {
				in.This = n
			}
			return e.run(&in)
		})
	}, nil
}
