package rulechain

import (
	"fmt"
	"slices"

	"github.com/kanon/kanon/internal/format/datum"
	"github.com/kanon/kanon/schemas/contract"
	"github.com/kanon/kanon/serde/rules"
)

// Loss is a field that a rule acts on in one version and no longer in the next.
type Loss struct {
	Rule contract.Rule
	// Path is "" if the rule's fields are all gone, and it acts on no other.
	Path string
}

func (l Loss) String() string {
	if l.Path == "" {
		return fmt.Sprintf("no field would have one of the tags %v, so the rule %q would act on nothing", l.Rule.Tags, l.Rule.Name)
	}
	return fmt.Sprintf("the field '%s' would lose the tag by which the rule %q acts on it", l.Path, l.Rule.Name)
}

// Losses compares what the tagged domain rules of two versions act on. A rule that
// the next version does not have was removed on purpose, and is no loss.
func Losses(previous, next rules.Contract) []Loss {
	before, errBefore := datum.Of(previous.Codec)
	after, errAfter := datum.Of(next.Codec)
	if errBefore != nil || errAfter != nil || previous.RuleSet == nil || next.RuleSet == nil {
		return nil
	}
	var losses []Loss
	for _, rule := range next.RuleSet.DomainRules {
		i := slices.IndexFunc(previous.RuleSet.DomainRules, func(old contract.Rule) bool { return old.Name == rule.Name })
		if i < 0 || rule.Disabled || len(rule.Tags) == 0 {
			continue
		}
		was := datum.Select(before.Type(), previous.Metadata, previous.RuleSet.DomainRules[i].Tags)
		is := datum.Select(after.Type(), next.Metadata, rule.Tags)
		lost := datum.Lost(was, is)
		for _, spot := range lost {
			losses = append(losses, Loss{rule, spot.Path()})
		}
		if len(lost) == 0 && slices.ContainsFunc(was.Spots(), datum.Spot.Acts) && !slices.ContainsFunc(is.Spots(), datum.Spot.Acts) {
			losses = append(losses, Loss{Rule: rule})
		}
	}
	return losses
}

// CanFollow returns an error if a serializer must not register next after latest:
// one of next's write rules cannot run, or a rule would protect less than before.
// Next has the metadata and rules that it would inherit.
func (c *Config) CanFollow(latest, next rules.Contract) error {
	if err := c.CanWrite(next.RuleSet); err != nil {
		return err
	}
	if losses := Losses(latest, next); len(losses) > 0 {
		return fmt.Errorf("%s: give the schema its tags, or write with the subject's latest version", losses[0])
	}
	return nil
}
