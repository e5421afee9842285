package contractcheck

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/format/datum"
	"github.com/kanon/kanon/internal/format/rulechain"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/contract"
	"github.com/kanon/kanon/serde/rules"
)

// checkMigrations runs the step between the previous and the new version on sample
// records, in both directions.
func (c *checker) checkMigrations() {
	if c.old == nil {
		return
	}
	for _, mode := range []rules.Mode{rules.Upgrade, rules.Downgrade} {
		active := engines.Active(c.next.RuleSet, rulechain.Migration, mode)
		if len(active) == 0 {
			continue
		}
		// Like a CEL rule, a migration may be meant for only one message of several.
		var first *compat.Finding
		for _, message := range c.next.messages {
			old, ok := c.counterpart(message)
			if !ok {
				continue
			}
			finding := c.tryMigration(mode, active, old, message)
			if finding == nil {
				first = nil
				break
			}
			if first == nil {
				first = finding
			}
		}
		if first != nil {
			reported := c.report(first.Rule, "", first.Fix, "%s", first.Message)
			reported.Version, reported.Direction, reported.Example = c.old.Number, first.Direction, first.Example
		}
	}
}

// tryMigration returns nil if it saw nothing go wrong.
func (c *checker) tryMigration(mode rules.Mode, active []contract.Rule, old, next datum.Message) *compat.Finding {
	// Domain rules play no part, so the versions get only the step's own rules.
	set := &contract.RuleSet{MigrationRules: c.next.RuleSet.MigrationRules}
	path := []rules.Contract{
		{Schema: c.old.Schema, Codec: old.Codec},
		{Schema: c.next.Schema, Codec: next.Codec, Metadata: c.next.Metadata, RuleSet: set},
	}
	from, to, direction := old, next, compat.NewReadsOld
	if mode == rules.Downgrade {
		slices.Reverse(path)
		from, to, direction = next, old, compat.OldReadsNew
	}
	chain, err := engines.Read(rulechain.Place{}, rulechain.Reading{Versions: path, Downgrade: mode == rules.Downgrade})
	if err != nil || chain == nil {
		return nil
	}
	repeated := slices.IndexFunc(active, func(rule contract.Rule) bool {
		return slices.ContainsFunc(c.old.RuleSet.Rules(), func(old contract.Rule) bool {
			return old.Name == rule.Name && old.Expr == rule.Expr && !old.Disabled
		})
	})
	example := c.search(from, sample(from), func(body []byte) string {
		result, err := chain.Run(context.Background(), body, rulechain.Origin{})
		if err == nil {
			err = validate(to, result)
		}
		switch {
		case errors.Is(err, datum.ErrMisfit) || err != nil && repeated >= 0 && !errors.Is(err, rules.ErrUnsupported):
			return err.Error()
		case err == nil && repeated >= 0:
			return changed(path, body, result)
		}
		return ""
	})
	switch {
	case example == nil:
		return nil
	case repeated >= 0:
		return &compat.Finding{
			Rule: runsTwice, Direction: direction, Example: example,
			Message: fmt.Sprintf("%s already covers the step to the previous version, and would now run a second time.", c.title(active[repeated])),
			Fix:     "Register the version with a rule set of its own that leaves the old migration rules out.",
		}
	}
	target := map[rules.Mode]string{rules.Upgrade: "new", rules.Downgrade: "previous"}[mode]
	return &compat.Finding{
		Rule: resultMisfits, Direction: direction, Example: example,
		Message: fmt.Sprintf("%s turns a record into one that does not fit the %s version.", c.title(active[len(active)-1]), target),
		Fix:     fmt.Sprintf("Make the rule's result a whole record of the %s version.", target),
	}
}

func validate(message datum.Message, body []byte) error {
	if err := message.Codec.Validate(body); err != nil {
		return datum.Misfit(err)
	}
	return nil
}

// changed describes a migration's result, or returns "" if the record would have been
// read the same without the migration.
func changed(path []rules.Contract, body, result []byte) string {
	from, to := path[0], path[1]
	if converter, ok := to.Schema.(schemas.Converter); ok {
		if convert, err := converter.Convert(from.Schema); err == nil {
			body, _ = convert(body) // No body differs from the result.
		}
	}
	got, _ := datum.AppendText(to.Codec, nil, result) // The result is valid.
	plain, _ := datum.AppendText(to.Codec, nil, body)
	if bytes.Equal(canonical(got), canonical(plain)) {
		return ""
	}
	return fmt.Sprintf("it is read as %s", got)
}

// canonical sorts the members of JSON text.
func canonical(text []byte) []byte {
	var value any
	_ = json.Unmarshal(text, &value) // Other text is null.
	return jsontree.AppendAny(nil, value)
}
