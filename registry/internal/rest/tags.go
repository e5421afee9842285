package rest

import (
	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/httpd"
	"github.com/kanon/kanon/schemas"
)

func retag(c *call) (any, error) {
	number, err := c.version()
	if err != nil {
		return nil, err
	}
	var retagging registry.Retagging
	err = jsontree.ReadFields(string(c.Body), func(fields *jsontree.Fields) error {
		retagging = registry.Retagging{
			TagEdits:      tagEdits(fields, "tagsToAdd", "tagsToRemove"),
			NewVersion:    fields.Int("newVersion", 0),
			Metadata:      jsontree.Decode[*registry.Metadata](fields, "metadata"),
			RuleSet:       jsontree.Decode[*registry.RuleSet](fields, "ruleSet"),
			RulesToMerge:  jsontree.Decode[*registry.RuleSet](fields, "rulesToMerge"),
			RulesToRemove: jsontree.Decode[[]string](fields, "rulesToRemove"),
		}
		return nil
	})
	if err != nil {
		return nil, httpd.BadBody(err)
	}
	v, err := c.registry.Retag(c.Context(), c.subject(), number, retagging)
	if err != nil {
		return nil, err
	}
	return c.show(v, registrationObject)
}

func tagEdits(fields *jsontree.Fields, add, remove string) registry.TagEdits {
	return registry.TagEdits{Add: jsontree.Decode[[]schemas.EntityTags](fields, add), Remove: jsontree.Decode[[]schemas.EntityTags](fields, remove)}
}
