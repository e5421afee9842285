package rest

import (
	"slices"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/httpd"
	"github.com/kanon/kanon/registry/internal/usage"
)

func (c *call) byID() (*registry.Version, error) {
	id, err := c.id()
	if err != nil {
		return nil, err
	}
	v, err := c.registry.ByID(c.Context(), id, c.Qualify(c.Query("subject")))
	return c.noted(usage.FetchByID, v), err
}

func getSchema(c *call) (any, error) {
	v, err := c.byID()
	if err != nil {
		return nil, err
	}
	answer, err := c.show(v, schemaObject)
	if err == nil && c.Flag("fetchMaxId") {
		answer.highestID = c.registry.HighestID(v)
	}
	return answer, err
}

func getSchemaText(c *call) (any, error) {
	v, err := c.byID()
	if err != nil {
		return nil, err
	}
	text, err := c.text(v)
	return httpd.Text(text), err
}

// describeHolders answers with a page of the versions that hold the path's ID.
func describeHolders[T any](c *call, describe func(*registry.Version) T) (any, error) {
	id, err := c.id()
	if err != nil {
		return nil, err
	}
	holders, err := c.registry.Holders(c.Context(), id, c.Qualify(c.Query("subject")), c.Flag("deleted"))
	return mapped(page(c, slices.Values(holders), unboundedPage), describe), err
}

// mapped never returns nil, which would be encoded as null.
func mapped[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func subjectsOfID(c *call) (any, error) {
	return describeHolders(c, func(v *registry.Version) string { return v.Subject })
}

func versionsOfID(c *call) (any, error) {
	type subjectVersion struct {
		Subject string `json:"subject"`
		Version int    `json:"version"`
	}
	return describeHolders(c, func(v *registry.Version) subjectVersion { return subjectVersion{v.Subject, v.Number} })
}

func getSchemaByGUID(c *call) (any, error) {
	guid, ok := registry.ParseGUID(c.Var("guid"))
	if !ok {
		return nil, &registry.Error{Code: registry.CodeSchemaNotFound, Message: "Schema not found: that is not a GUID."}
	}
	v, err := c.registry.ByGUID(c.Context(), guid)
	if err != nil {
		return nil, err
	}
	return c.show(c.noted(usage.FetchByID, v), guidObject)
}

func idsOfGUID(c *call) (any, error) {
	type contextID struct {
		Context string `json:"context"`
		ID      int    `json:"id"`
	}
	var versions []*registry.Version
	if guid, ok := registry.ParseGUID(c.Var("guid")); ok {
		versions = c.registry.IDsOf(guid)
	}
	return mapped(versions, func(v *registry.Version) contextID { return contextID{subjectname.Context(v.Subject), v.ID} }), nil
}

func listSchemas(c *call) (any, error) {
	ruleType := c.Query("ruleType")
	hasType := func(rule registry.Rule) bool { return rule.Type == ruleType }
	versions := page(c, func(yield func(*registry.Version) bool) {
		for v := range c.registry.Schemas(c.Qualify(c.Query("subjectPrefix")), c.Flag("deleted"), c.Flag("latestOnly")) {
			if (ruleType == "" || slices.ContainsFunc(v.RuleSet.Rules(), hasType)) && !yield(v) {
				return
			}
		}
	}, boundedPage)
	var aliases map[string][]string
	if c.Flag("aliases") {
		aliases = c.registry.Aliases()
	}
	answers := make([]*versionAnswer, len(versions))
	for i, v := range versions {
		var err error
		if answers[i], err = c.show(v, versionObject); err != nil {
			return nil, err
		}
		answers[i].aliases = aliases[v.Subject]
	}
	return answers, nil
}

func listTypes(*call) (any, error) { return formats.Types(), nil }
