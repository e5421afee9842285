package impact

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/client/allrules"
	"github.com/kanon/kanon/internal/client/records"
	"github.com/kanon/kanon/internal/format/celexpr"
	"github.com/kanon/kanon/internal/format/rulechain"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/contract"
	"github.com/kanon/kanon/serde/rules"
)

// Conditions says what new conditions would have made of a topic's records.
type Conditions struct {
	// Refused counts the records that a condition fails on, and ByRule the same by the
	// first such condition.
	Refused  int64            `json:"refused"`
	ByRule   map[string]int64 `json:"byRule"`
	Examples []Example        `json:"examples,omitempty"`
	// Unchecked counts, by the reason, the other records with a schema on which not
	// every condition could be tried.
	Unchecked map[string]int64 `json:"unchecked"`
}

func newConditions() *Conditions {
	return &Conditions{ByRule: map[string]int64{}, Unchecked: map[string]int64{}}
}

func (c *Conditions) add(other *Conditions) {
	c.Refused += other.Refused
	for name, count := range other.ByRule {
		c.ByRule[name] += count
	}
	for reason, count := range other.Unchecked {
		c.Unchecked[reason] += count
	}
	c.Examples = firstExamples(append(c.Examples, other.Examples...))
}

var engines = allrules.Config(allrules.Options{})

// judge tries the write conditions of a rule set on records.
type judge struct {
	key        bool
	conditions []contract.Rule
	// target is the schema that records are converted to, as a producer would write
	// them from now on. Its Schema is nil if the subject has no version.
	target rules.Contract
	reader *records.Reader[judgement]
}

// judgement is the plan for the records of one schema and message.
type judgement struct {
	// Each of convert and chain is nil if there is nothing to do.
	convert func([]byte) ([]byte, error)
	chain   *rulechain.Chain
	// unchecked is why some condition is not tried, or "".
	unchecked string
}

func newJudge(ctx context.Context, options Options) (*judge, error) {
	j := &judge{key: options.Key, target: rules.Contract{Schema: options.Candidate}}
	for _, rule := range engines.Active(options.RuleSet, rulechain.Domain, rules.Write) {
		if rule.Kind == contract.Condition {
			j.conditions = append(j.conditions, rule)
		}
	}
	if len(j.conditions) == 0 {
		return nil, errors.New("the rule set has no enabled condition that runs on a write")
	}
	if err := j.checkSyntax(); err != nil {
		return nil, err
	}
	local, err := storedRecords(options)
	if err != nil {
		return nil, err
	}
	latest, err := local.Registry.Latest(ctx, options.Subject, nil)
	if err == nil {
		j.target.Metadata = latest.Metadata
	}
	if err == nil && j.target.Schema == nil {
		j.target.Schema, err = local.Parse(latest)
	}
	if err != nil && !errors.Is(err, records.ErrNotFound) {
		return nil, err
	}
	j.reader = records.NewReader(records.ReaderConfig[judgement]{Local: local, Parse: local.Parse, Plan: j.plan, TrustHeader: true})
	return j, nil
}

// checkSyntax keeps a slip in an expression from counting as a refusal of every record.
func (j *judge) checkSyntax() error {
	for _, rule := range j.conditions {
		if !strings.HasPrefix(rule.Type, "CEL") {
			continue
		}
		guard, body := celexpr.Split(rule.Expr, (&rules.Context{Rule: rule}).Param)
		if err := cmp.Or(celexpr.CheckSyntax(cmp.Or(guard, "true")), celexpr.CheckSyntax(body)); err != nil {
			return fmt.Errorf("the condition %q is not CEL: %w", rule.Name, err)
		}
	}
	return nil
}

func (j *judge) plan(_ context.Context, w records.Written) (plan judgement, err error) {
	// The writer's own transforms have hidden some values from any later look.
	stored := w.Writer.Contract(w.Schema, w.Codec)
	transforms := slices.DeleteFunc(engines.Active(stored.RuleSet, rulechain.Domain, rules.Write),
		func(rule contract.Rule) bool { return rule.Kind == contract.Condition })
	stored.RuleSet = &contract.RuleSet{
		DomainRules:   slices.Concat(j.conditions, transforms),
		EncodingRules: engines.Active(stored.RuleSet, rulechain.Encoding, rules.Write),
	}
	_, hidden := engines.Conditions(w.Place, stored)
	if len(hidden) > 0 {
		plan.unchecked = fmt.Sprintf("%q has no executor here, or reads what the rules of %s encrypt or change", hidden[0], w.Writer)
	}
	target := j.target
	if target.Schema == nil || target.Schema.Format().Type() != w.Writer.Type {
		target = stored
	}
	if target.Codec, err = target.Schema.Codec(w.Codec.Name()); err != nil {
		target = stored
	}
	if converter, ok := target.Schema.(schemas.Converter); ok {
		if plan.convert, err = converter.Convert(w.Schema); err != nil {
			return judgement{unchecked: fmt.Sprintf("the records of %s cannot be converted to the new schema", w.Writer)}, nil //nolint:nilerr // It is reported.
		}
	}
	target.RuleSet = &contract.RuleSet{
		DomainRules: slices.DeleteFunc(slices.Clone(j.conditions), func(rule contract.Rule) bool { return slices.Contains(hidden, rule.Name) }),
	}
	plan.chain, _ = engines.Conditions(w.Place, target)
	return plan, nil
}

// try counts one record that has a schema. It fails only if the registry gives no answer.
func (j *judge) try(ctx context.Context, record *kgo.Record, counts *Conditions) error {
	plan, body, err := j.reader.Open(ctx, record.Topic, *records.Part(record, j.key), record)
	if records.Transient(err) || ctx.Err() != nil {
		return fmt.Errorf("looking up a record's schema: %w", cmp.Or(ctx.Err(), err))
	}
	if err == nil && plan.chain != nil && plan.convert != nil {
		body, err = plan.convert(body)
	}
	if err == nil && plan.chain != nil {
		_, err = plan.chain.Run(ctx, body, rulechain.Origin{})
	}
	refusal, refused := errors.AsType[*rules.Error](err)
	_, corrupt := errors.AsType[*schemas.RecordError](err)
	switch {
	case refused && !corrupt:
		counts.Refused++
		counts.ByRule[refusal.Rule]++
		if len(counts.Examples) < maxExamples {
			counts.Examples = append(counts.Examples, Example{record.Partition, record.Offset, refusal.Error()})
		}
	case err != nil:
		counts.Unchecked["they cannot be read"]++
	case plan.unchecked != "":
		counts.Unchecked[plan.unchecked]++
	}
	return nil
}
