package contractcheck

import (
	"maps"
	"slices"
	"strings"

	"github.com/kanon/kanon/internal/format/datum"
	"github.com/kanon/kanon/internal/format/hazard"
	"github.com/kanon/kanon/schemas/contract"
)

// mayHaveTags is a quick test for metadata tags and inline rules, which have hazards
// even where there is no rule set.
func mayHaveTags(v hazard.Version) bool {
	text := v.Schema.Source().Text
	return v.Metadata != nil && len(v.Metadata.Tags) > 0 || strings.Contains(text, "confluent") && strings.Contains(text, "rules")
}

func tagsOf(rules []contract.Rule) (tags []string) {
	for _, rule := range rules {
		tags = append(tags, rule.Tags...)
	}
	return tags
}

// checkTags finds the tags that no rule reaches. A subject whose rules have never
// gone by tags may use them as mere labels.
func (c *checker) checkTags() {
	c.checkPatternsOfTags()
	named := tagsOf(c.live(c.next.RuleSet.DomainRules))
	known := tagsOf(c.next.RuleSet.DomainRules)
	if c.old != nil {
		known = append(known, tagsOf(c.old.RuleSet.Rules())...)
	}
	if len(known) == 0 {
		return
	}
	for _, message := range c.next.messages {
		if !c.proceed() {
			return
		}
		for _, spot := range datum.Select(message.Type(), c.next.Metadata, nil).Spots() {
			if len(spot.Tags) > 0 && !slices.ContainsFunc(spot.Tags, func(tag string) bool { return slices.Contains(named, tag) }) {
				c.report(protectsNothing, spot.Path(), "Name the tag in a rule, or remove it.",
					"The tag %s on '%s' protects nothing: no enabled rule names it.", spot.Tags[0], spot.Path())
			}
		}
		c.checkStrayTags(message.Type(), "", false, named, map[*datum.Type]bool{})
	}
}

// checkStrayTags finds the tags of rules that stand on no field, or on a field that
// rules do not reach.
func (c *checker) checkStrayTags(t *datum.Type, path string, unreached bool, named []string, seen map[*datum.Type]bool) {
	if t == nil || seen[t] {
		return
	}
	seen[t] = true
	stray := func(tags []string, path, reason string) {
		if i := slices.IndexFunc(tags, func(tag string) bool { return slices.Contains(named, tag) }); i >= 0 {
			place := "the record"
			if path != "" {
				place = "'" + path + "'"
			}
			c.report(protectsNothing, path, "Move the tag to a declared field.", "The tag %s in %s protects nothing: %s.", tags[i], place, reason)
		}
	}
	stray(t.Tags, path, "it stands on a type, and rules see only the tags of fields")
	for _, f := range t.Fields {
		inner := strings.TrimPrefix(path+"."+f.Name, ".")
		if unreached {
			stray(f.Tags, inner, "rules follow only properties, items, $ref, allOf, anyOf and oneOf")
		}
		c.checkStrayTags(f.Type, inner, unreached, named, seen)
	}
	for _, part := range append(slices.Clone(t.Branches), t.Elem) {
		c.checkStrayTags(part, path, unreached, named, seen)
	}
	for _, part := range t.Unreached {
		// A type that rules reach in one place may be out of their reach in another.
		if !unreached && c.proceed() {
			c.checkStrayTags(part, path, true, named, map[*datum.Type]bool{})
		} else {
			c.checkStrayTags(part, path, true, named, seen)
		}
	}
}

// checkPatternsOfTags finds the patterns in the metadata that match no field, or
// other fields in Confluent's Python client than in its Java client.
func (c *checker) checkPatternsOfTags() {
	if c.next.Metadata == nil {
		return
	}
	var spots []datum.Spot
	for _, message := range c.next.messages {
		spots = append(spots, datum.Select(message.Type(), nil, nil).Spots()...)
	}
	for _, pattern := range slices.Sorted(maps.Keys(c.next.Metadata.Tags)) {
		if !c.proceed() {
			return
		}
		matches := datum.Matcher(pattern)
		differs := slices.IndexFunc(spots, func(s datum.Spot) bool {
			return matches(s.FullName) != matches(strings.ReplaceAll(s.FullName, "[0]", ""))
		})
		if differs >= 0 {
			c.report(clientsDisagree, spots[differs].Path(), "Use an inline tag, or put * after the array's name.",
				"The tag pattern %q matches '%s' in only some clients: Kanon and Confluent's Java client call that field %s, and its Python client leaves the index out.",
				pattern, spots[differs].Path(), spots[differs].FullName)
		} else if !c.matchesSome(pattern) {
			c.report(protectsNothing, "", "Correct the pattern, or remove it.", "The tag pattern %q in the metadata matches no field.", pattern)
		}
	}
}

func (c *checker) matchesSome(pattern string) bool {
	const probe = "\x00"
	metadata := &contract.Metadata{Tags: map[string][]string{pattern: {probe}}}
	return slices.ContainsFunc(c.next.messages, func(message datum.Message) bool {
		return len(datum.Select(message.Type(), metadata, []string{probe}).Spots()) > 0
	})
}
