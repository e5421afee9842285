package ui

import (
	"fmt"
	"slices"

	"github.com/kanon/kanon/internal/base/terminal"
	"github.com/kanon/kanon/internal/client/dependants"
)

// pageBudget bounds what a confirmation reads of the cluster.
var pageBudget = dependants.Budget{Records: 1_000_000, Time: kafkaTimeout}

// findDependants lists in a change what relies on its versions, as
// far as the visitor may see it, and what was not looked at.
func (v *visit) findDependants(c *change) error {
	report, err := v.Usage.Dependants(v.Call, c.versions, pageBudget)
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
		for _, name := range version.Readers {
			add("", "%s has declared that it reads version %d.", name, version.Version)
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
