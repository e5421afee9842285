package protobuf

import "github.com/kanon/kanon/internal/format/datum"

// Values implements datum.Source.
func (c *codec) Values() datum.Records { return c.Plan.Values(c.set) }

// MessageNames lists the top-level messages for datum.Messages.
func (s *schema) MessageNames() []string {
	var names []string
	for _, m := range s.set.Effective().Messages {
		names = append(names, "."+m.FullName)
	}
	return names
}
