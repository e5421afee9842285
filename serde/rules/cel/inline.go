package cel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/kanon/kanon/internal/format/celexpr"
	"github.com/kanon/kanon/internal/format/datum"
	"github.com/kanon/kanon/serde/rules"
)

// maxViolations bounds the violations that one error lists.
const maxViolations = 100

var errEnough = errors.New("enough violations")

// inlineRule is a compiled inline rule, or the reason why it does not compile.
type inlineRule struct {
	program *celexpr.Program
	broken  error
}

// CompileInline compiles the rules in a schema's text. Its Func reports the first
// violated rule as a *rules.Error that lists all violations.
func (recordExecutor) CompileInline(c *rules.Context, records datum.Records, checks *datum.Checks) (rules.Func, error) {
	options, err := celexpr.ReadOptions(c.Param, c.Setting)
	if err != nil {
		return nil, err
	}
	options.Search = true
	compiler := celexpr.NewCompiler(records.Type(), options)
	compiled := map[*datum.Check]inlineRule{}
	checks.All(func(check *datum.Check, t *datum.Type) {
		program, err := compiler.Compile(check.Expr, celexpr.Scope{celexpr.This: t})
		compiled[check] = inlineRule{program, err}
	})
	most := maxViolations
	if strings.EqualFold(c.Setting("validation.rules.fail.fast"), "true") {
		most = 1
	}
	return func(_ context.Context, body []byte) ([]byte, error) {
		var in celexpr.Input
		var first *datum.Check
		var violations []string
		err := checks.Walk(body, func(check *datum.Check, path string, value any) error {
			in.This = value
			reason := compiled[check].violation(check, &in)
			if reason == "" {
				return nil
			}
			first = cmp.Or(first, check)
			violations = append(violations, fmt.Sprintf("%s: %s: %s", cmp.Or(path, "the record"), check.Name, reason))
			if len(violations) == most {
				return errEnough
			}
			return nil
		})
		if first == nil {
			return body, err
		}
		return nil, &rules.Error{Rule: first.Name, Mode: rules.Write, Err: fmt.Errorf("%w: %s", rules.ErrFalse, strings.Join(violations, "; "))}
	}, nil
}

// violation says why a value breaks the rule, or returns "".
func (r inlineRule) violation(check *datum.Check, in *celexpr.Input) string {
	if r.broken != nil {
		return "it does not compile: " + r.broken.Error()
	}
	result, err := r.program.Eval(in)
	if err != nil {
		return err.Error()
	}
	switch result {
	case true:
		return ""
	case false:
		return cmp.Or(check.Doc, check.Expr)
	}
	if reason, ok := result.(string); ok {
		return reason
	}
	return datum.Mismatch("a boolean or a string", result).Error()
}
