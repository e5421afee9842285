package contractcheck

import (
	"fmt"
	"slices"

	"github.com/kanon/kanon/internal/client/keyset"
	"github.com/kanon/kanon/internal/format/datum"
	"github.com/kanon/kanon/internal/format/rulechain"
	"github.com/kanon/kanon/schemas/contract"
)

// checkFieldRules looks at each place that a field rule selects.
func (c *checker) checkFieldRules() {
	set := c.next.RuleSet
	if set.EnableAt == "CLIENT" && len(c.live(set.Rules())) > 0 {
		c.report(clientsDisagree, "", "Leave enableAt out, or set execution.environment=CLIENT in every Java client.",
			"The rule set is enabled at CLIENT, which Confluent's Java client skips by default while the other clients run it.")
	}
	for _, rule := range c.live(set.Rules()) {
		if rule.Type == keyset.FieldRule || rule.Type == keyset.PayloadRule {
			c.checkKeyParameters(rule)
		}
	}
	for _, rule := range c.live(set.DomainRules) {
		if !rulechain.OnFields(rule) {
			continue
		}
		if datum.Shadowed(rule, set.DomainRules) {
			c.report(actsOnNothing, "", "Give the rule other tags, or join the two rules.",
				"%s never runs, because an earlier transform has the same tags, mode and type.", c.title(rule))
			continue
		}
		acts := false
		for _, message := range c.next.messages {
			if !c.proceed() {
				return
			}
			acts = c.checkFieldRule(rule, message) || acts
		}
		if !acts {
			c.reportIdle(rule)
		}
	}
}

func (c *checker) reportIdle(rule contract.Rule) {
	reason := fmt.Sprintf("no field that it can work on has one of the tags %v", rule.Tags)
	if len(rule.Tags) == 0 {
		reason = "no field passes its guard"
	} else if rule.Type != keyset.FieldRule {
		reason += " and passes its guard"
	}
	c.report(actsOnNothing, "", "Tag the fields that the rule is meant for, or remove the rule.", "%s acts on nothing: %s.", c.title(rule), reason)
}

// checkFieldRule reports whether the rule acts on some field of the message.
func (c *checker) checkFieldRule(rule contract.Rule, message datum.Message) bool {
	selection := datum.Select(message.Type(), c.next.Metadata, rule.Tags)
	spots := selection.Spots()
	for _, spot := range spots {
		c.checkPlace(rule, message, spot, spots)
	}
	if rule.Type == keyset.FieldRule {
		c.checkEncryption(rule, message, spots)
	} else {
		spots = c.checkFieldExpression(rule, message, spots)
		c.checkFieldValues(rule, message, selection, spots)
	}
	return slices.ContainsFunc(spots, datum.Spot.Acts)
}

// disagree reports a spot that Confluent's clients treat differently.
func (c *checker) disagree(message datum.Message, spot datum.Spot, fix, format string, args ...any) {
	finding := c.report(clientsDisagree, spot.Path(), fix, format, args...)
	show(finding, c.holding(message, spot, fmt.Sprintf("what becomes of '%s' depends on the client", spot.Path())))
}

// checkPlace looks at where a tag stands, whatever the rule does with the values.
func (c *checker) checkPlace(rule contract.Rule, message datum.Message, spot datum.Spot, all []datum.Spot) {
	path := spot.Path()
	isRecord := spot.Type.Kind == datum.Record && !spot.Field.Whole
	switch {
	case spot.Type.Kind == datum.Unknown:
		c.report(protectsNothing, path, "Give the property a type.", "The tag on '%s' protects nothing: rules skip a value whose schema has no type.", path)
	case isRecord && !slices.ContainsFunc(all, func(inner datum.Spot) bool { return inner.Inherited && inner.Site == spot.Site }):
		c.report(protectsNothing, path, "Declare the fields within it, and tag those.",
			"The tag on '%s' protects nothing: the rule %q finds no plain field declared within it.", path, rule.Name)
	case isRecord:
		c.disagree(message, spot, "Tag the fields within it instead.",
			"The tagged field '%s' holds a record: Kanon and Confluent's Java client apply the rule %q to the plain fields within it, and its Python client to none.", path, rule.Name)
	case spot.Field.Whole && rule.Type != keyset.FieldRule && len(rule.Tags) > 0:
		c.report(protectsNothing, path, "Tag the fields within it instead.",
			"The tag on '%s' protects nothing: the rule %q does not enter a tagged message or map.", path, rule.Name)
	case spot.Recursive && spot.Acts():
		c.disagree(message, spot, "Keep the field out of the recursive record, or use no Python client.",
			"The field '%s' lies in a recursive record: Confluent's Python client applies the rule %q only at the top, and the other clients at every depth.", path, rule.Name)
	case spot.Acts() && isAbsentable(spot) && rule.Kind == contract.Transform && len(rule.Tags) > 0:
		c.report(clientsDisagree, path, "Make the property required, or let it be null.",
			"The property '%s' may be absent but not null: under the rule %q, Confluent's Java client writes null for it when it is absent.", path, rule.Name)
	}
}

// isAbsentable reports whether a spot is a JSON property that may be left out, but
// may not be null.
func isAbsentable(spot datum.Spot) bool {
	nullable := slices.ContainsFunc(spot.Field.Type.Variants(), func(t *datum.Type) bool { return t.Kind == datum.Null })
	return spot.Field.FullName == "" && spot.Field.Optional && !nullable && !spot.Element
}

// checkFieldValues looks at the values that a CEL_FIELD rule is given.
func (c *checker) checkFieldValues(rule contract.Rule, message datum.Message, selection *datum.Selection, reached []datum.Spot) {
	for _, spot := range reached {
		switch {
		case spot.Type.Kind == datum.Null && spot.Field.FullName == "":
			c.report(clientsDisagree, spot.Path(), "Start the expression with the guard typeName != 'NULL' ;",
				"The property '%s' may be null: Kanon and Confluent's Java client then run the rule %q on it, and its Python client does not.", spot.Path(), rule.Name)
		case spot.Element && rule.Kind == contract.Condition:
			c.disagree(message, spot, "Use a CEL rule with all() instead.",
				"The condition %q applies to the items of '%s', for which it never fails in Confluent's clients, though it does in Kanon.", rule.Name, spot.Path())
		}
	}
	if rule.Kind != contract.Condition || len(rule.Tags) == 0 {
		return
	}
	for _, spot := range datum.Select(message.Type(), nil, nil).Spots() {
		if spot.Type.Kind == datum.Boolean && !spot.Element && !slices.ContainsFunc(selection.At(spot.Steps), datum.Spot.Acts) {
			c.report(clientsDisagree, spot.Path(), "Use a CEL rule instead.",
				"Confluent's clients fail the condition %q whenever '%s' is false, though the rule does not select that field; Kanon does not.", rule.Name, spot.Path())
			return
		}
	}
}
