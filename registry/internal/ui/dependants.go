package ui

import (
	"fmt"
	"slices"

	"github.com/kanon/kanon/internal/base/terminal"
	"github.com/kanon/kanon/internal/client/dependants"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/inprocess"
)

// pageBudget bounds what a confirmation reads of the cluster.
var pageBudget = dependants.Budget{Records: 1_000_000, Time: kafkaTimeout}

// findDependants lists in a change what relies on its versions, as
// far as the visitor may see it, and what was not looked at.
func (v *visit) findDependants(c *change) error {
	search := dependants.Search{
		Ignored: v.OwnTopics, Budget: pageBudget, NoKafka: errTopicsHidden,
		MayReadTopic: func(topic string) bool { return v.RequireTopic(registry.Read, topic) == nil },
	}
	if !v.HideTopics {
		search.Kafka, search.NoKafka = v.Kafka()
	}
	report, err := inprocess.FindDependants(v.r.Context(), v.registry, search, c.versions)
	if err != nil {
		return err
	}
	add := func(link, format string, args ...any) {
		line := dependant{fmt.Sprintf(format, args...), link}
		if !slices.Contains(c.Dependants[:min(len(c.Dependants), maxDependants)], line) {
			c.Dependants = append(c.Dependants, line)
		}
	}
	for _, version := range report.Versions {
		for _, topic := range version.Topics {
			add(link("topic", "name", topic.Name), "Topic %s: %s of version %d.", topic.Name, terminal.Count(topic.Records, "record"), version.Version)
		}
		for _, alias := range version.Aliases {
			add("", "%s is an alias of this subject.", alias)
		}
		for _, referrer := range version.Referrers {
			add(link("subject", "name", referrer.Subject, "version", referrer.Version),
				"Version %d of %s refers to version %d.", referrer.Version, referrer.Subject, version.Version)
		}
	}
	for _, gap := range report.Gaps {
		c.Gaps = append(c.Gaps, dependant{Text: gap.Text})
	}
	return nil
}
