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
	// Message and Spot are unset if the rule's fields are all gone, and it acts on no other.
	Message datum.Message
	Spot    datum.Spot
}

func (l Loss) String() string {
	if l.Spot.Steps == nil {
		return fmt.Sprintf("no field would have one of the tags %v, so the rule %q would act on nothing", l.Rule.Tags, l.Rule.Name)
	}
	return fmt.Sprintf("the field '%s' would lose the tag by which the rule %q acts on it", l.Spot.Path(), l.Rule.Name)
}

// Losses compares what the tagged domain rules of two versions act on, in each
// message that both have. A rule that the next version does not have was removed on
// purpose, and is no loss. It does not use the versions' codecs.
func Losses(previous, next rules.Contract) []Loss {
	if previous.RuleSet == nil || next.RuleSet == nil {
		return nil
	}
	before, after := datum.Messages(previous.Schema), datum.Messages(next.Schema)
	var losses []Loss
	for _, rule := range next.RuleSet.DomainRules {
		i := slices.IndexFunc(previous.RuleSet.DomainRules, func(old contract.Rule) bool { return old.Name == rule.Name })
		if i < 0 || rule.Disabled || len(rule.Tags) == 0 {
			continue
		}
		found, acted, acts := len(losses), false, false
		for _, message := range after {
			is := datum.Select(message.Type(), next.Metadata, rule.Tags)
			acts = acts || slices.ContainsFunc(is.Spots(), datum.Spot.Acts)
			old, ok := datum.Counterpart(before, message)
			if !ok {
				continue
			}
			was := datum.Select(old.Type(), previous.Metadata, previous.RuleSet.DomainRules[i].Tags)
			acted = acted || slices.ContainsFunc(was.Spots(), datum.Spot.Acts)
			for _, spot := range datum.Lost(was, is) {
				losses = append(losses, Loss{rule, message, spot})
			}
		}
		if len(losses) == found && acted && !acts {
			losses = append(losses, Loss{Rule: rule})
		}
	}
	return losses
}

// CanFollow returns an error if a serializer must not register next after latest:
// one of next's write rules cannot run, or a rule would protect less than before.
// Next has the metadata and rules that it would inherit, and latest may be zero.
func (c *Config) CanFollow(latest, next rules.Contract) error {
	if err := c.CanWrite(next.RuleSet); err != nil {
		return err
	}
	if losses := Losses(latest, next); len(losses) > 0 {
		return fmt.Errorf("%s: give the schema its tags, or write with the subject's latest version", losses[0])
	}
	return nil
}
