package contractcheck

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/format/celexpr"
	"github.com/kanon/kanon/internal/format/datum"
	"github.com/kanon/kanon/schemas/contract"
	"github.com/kanon/kanon/serde/rules"
)

const fixExpression = "Change the rule's expression in the same registration, or keep the field as it was."

// checkExpressions compiles each CEL and JSONata rule against the new schema.
func (c *checker) checkExpressions() {
	if len(c.next.messages) == 0 {
		return
	}
	set := c.next.RuleSet
	for _, rule := range c.live(set.Rules()) {
		isDomain := slices.ContainsFunc(set.DomainRules, func(other contract.Rule) bool { return other.Name == rule.Name })
		switch {
		case !c.proceed():
			return
		case rule.Type == "JSONATA" || rule.Type == "CEL_FIELD" && !isDomain:
			if _, err := engines.Compile(c.context(rule, c.next.messages[0])); err != nil {
				c.report(doesNotCompile, "", "Correct the rule.", "%s cannot run in Kanon: %v.", c.title(rule), err)
			}
		case rule.Type == "CEL" && isDomain:
			c.checkRecordRule(rule)
		case rule.Type == "CEL":
			// A migration's record has no schema.
			c.reportProblems(rule, nil, c.recordProblems(rule, &datum.Type{Kind: datum.Unknown}))
		}
	}
}

// checkRecordRule asks that a rule fits each message that it fitted before, and at least one.
func (c *checker) checkRecordRule(rule contract.Rule) {
	var first []celexpr.Problem
	settled := false
	for i, message := range c.next.messages {
		if !c.proceed() {
			return
		}
		problems := c.recordProblems(rule, message.Type())
		if i == 0 {
			first = slices.DeleteFunc(slices.Clone(problems), func(p celexpr.Problem) bool { return p.Guarded })
		}
		if len(problems) == 0 {
			settled = true
			c.checkResult(rule, message)
			continue
		}
		old, ok := c.counterpart(message)
		if !ok {
			continue
		}
		// A field that was never declared is no loss, if the rule asks whether it is there.
		before := c.recordProblems(rule, old.Type())
		problems = slices.DeleteFunc(problems, func(p celexpr.Problem) bool { return slices.Contains(before, p) })
		if len(problems) > 0 && !slices.ContainsFunc(before, func(p celexpr.Problem) bool { return !p.Guarded }) {
			settled = true
			c.reportProblems(rule, &message, problems)
		}
	}
	if !settled {
		c.reportProblems(rule, &c.next.messages[0], first)
	}
}

func (c *checker) counterpart(message datum.Message) (datum.Message, bool) {
	if c.old == nil {
		return datum.Message{}, false
	}
	return datum.Counterpart(c.old.messages, message)
}

// compiler returns a compiler for a rule's expression, and the expression's parts.
func (c *checker) compiler(rule contract.Rule, root *datum.Type) (compiler *celexpr.Compiler, guard, body string) {
	settings := c.context(rule, datum.Message{})
	options, _ := celexpr.ReadOptions(settings.Param, settings.Setting) // The settings are our own.
	guard, body = celexpr.Split(rule.Expr, settings.Param)
	return celexpr.NewCompiler(root, options), guard, body
}

func (c *checker) recordProblems(rule contract.Rule, root *datum.Type) []celexpr.Problem {
	compiler, guard, body := c.compiler(rule, root)
	scope := celexpr.Scope{celexpr.Message: root}
	program, problems := compiler.Check(body, scope)
	c.checkPatterns(rule, program)
	if program != nil && rule.Kind == contract.Condition && !program.CanBeBool() {
		problems = append(problems, celexpr.Problem{Text: "a condition must give true or false"})
	}
	if guard == "" {
		return problems
	}
	program, guardProblems := compiler.Check(guard, scope)
	c.checkPatterns(rule, program)
	return append(guardProblems, problems...)
}

// reportProblems reports the first problem. The message, if there is one, is
// searched for a record on which the rule fails with an error.
func (c *checker) reportProblems(rule contract.Rule, message *datum.Message, problems []celexpr.Problem) {
	if len(problems) == 0 {
		return
	}
	finding := c.report(doesNotCompile, problems[0].Field, fixExpression, "%s does not compile against the schema: %s.", c.title(rule), problems[0].Text)
	if message != nil {
		show(finding, c.failing(rule, *message, func(err error) bool { return !errors.Is(err, rules.ErrFalse) }))
	}
}

// failing finds a record on which a rule fails with an error of the wanted sort.
func (c *checker) failing(rule contract.Rule, message datum.Message, wanted func(error) bool) *compat.Example {
	run, broken := engines.Compile(c.context(rule, message))
	return c.search(message, sample(message), func(body []byte) string {
		err := broken
		if run != nil {
			_, err = run(context.Background(), body)
		}
		if err == nil || !wanted(err) {
			return ""
		}
		return "the rule fails: " + err.Error()
	})
}

// checkResult looks for a record that a transform turns into one that does not fit.
func (c *checker) checkResult(rule contract.Rule, message datum.Message) {
	if rule.Kind != contract.Transform {
		return
	}
	if example := c.failing(rule, message, func(err error) bool { return errors.Is(err, datum.ErrMisfit) }); example != nil {
		show(c.report(resultMisfits, "", "Make the rule's result a whole record of this schema.",
			"%s gives a result that does not fit the schema.", c.title(rule)), example)
	}
}

// checkPatterns warns of a pattern that does not say whether it means the whole string.
func (c *checker) checkPatterns(rule contract.Rule, program *celexpr.Program) {
	if program == nil {
		return
	}
	for _, pattern := range program.Patterns() {
		starts := strings.HasPrefix(pattern, "^") || strings.HasPrefix(pattern, ".*")
		if !starts || !strings.HasSuffix(pattern, "$") && !strings.HasSuffix(pattern, ".*") {
			c.report(clientsDisagree, "", "Start the pattern with ^ or .* and end it with $ or .*, or give the rule the parameter cel.regex.engine=re2.",
				"%s has the pattern %q, which must match a whole string in Kanon and Confluent's Java client, but only a part in its Go and Python clients.",
				c.title(rule), pattern)
		}
	}
}

// checkFieldExpression compiles a CEL_FIELD rule for each spot whose field can pass
// its guard, and returns those spots.
func (c *checker) checkFieldExpression(rule contract.Rule, message datum.Message, spots []datum.Spot) (reached []datum.Spot) {
	compiler, guard, body := c.compiler(rule, message.Type())
	guard = cmp.Or(guard, "true")
	gate, err := compiler.Compile(guard, celexpr.Scope{celexpr.Message: nil, celexpr.Value: nil})
	if err != nil {
		c.reportProblems(rule, &message, []celexpr.Problem{{Text: err.Error()}})
		return spots
	}
	c.checkPatterns(rule, gate)
	static := !gate.Uses(celexpr.Message) && !gate.Uses(celexpr.Value)
	type sort struct {
		holder *datum.Type
		kind   datum.Kind
	}
	checked := map[sort][]celexpr.Problem{}
	var problems []celexpr.Problem
	someFit := false
	for _, spot := range spots {
		if !spot.Type.Kind.Primitive() {
			continue
		}
		if static {
			holds, _ := gate.Eval(&celexpr.Input{Leaf: &datum.Leaf{Site: spot.Site, Kind: spot.Type.Kind}}) // A guard that fails does not hold.
			if holds != true {
				continue
			}
		}
		reached = append(reached, spot)
		key := sort{spot.Holder, spot.Type.Kind}
		if _, done := checked[key]; done || spot.Type.Kind == datum.Null || !c.proceed() {
			continue
		}
		scope := celexpr.Scope{celexpr.Message: spot.Holder, celexpr.Value: &datum.Type{Kind: spot.Type.Kind}}
		_, guardProblems := compiler.Check(guard, scope)
		program, bodyProblems := compiler.Check(body, scope)
		c.checkPatterns(rule, program)
		checked[key] = slices.DeleteFunc(append(guardProblems, bodyProblems...), func(p celexpr.Problem) bool { return p.Guarded })
		someFit = someFit || len(checked[key]) == 0
		for _, problem := range checked[key] {
			problem.Text, problem.Field = "at '"+spot.Path()+"', "+problem.Text, spot.Path()
			problems = append(problems, problem)
		}
	}
	// A guard that looks at values may keep the body from the fields that it does not fit.
	if static || !someFit {
		c.reportProblems(rule, &message, problems)
	}
	return reached
}

// checkInlineRules compiles the rules in the schema's text.
func (c *checker) checkInlineRules() {
	for _, message := range c.next.messages {
		checks := datum.NewChecks(message)
		if checks == nil {
			continue
		}
		compiler := celexpr.NewCompiler(message.Type(), celexpr.Options{Search: true})
		checks.All(func(check *datum.Check, t *datum.Type) {
			if !c.proceed() {
				return
			}
			_, problems := compiler.Check(check.Expr, celexpr.Scope{celexpr.This: t})
			if i := slices.IndexFunc(problems, func(p celexpr.Problem) bool { return !p.Guarded }); i >= 0 {
				c.report(doesNotCompile, problems[i].Field, fixExpression, "The inline rule %q does not compile against the schema: %s.", check.Name, problems[i].Text)
			}
		})
	}
}
