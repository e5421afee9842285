package rest

import (
	"cmp"
	"slices"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/httpd"
	"github.com/kanon/kanon/registry/internal/usage"
)

// schemaRequest reads the body of a registration, a lookup or a check.
func (c *call) schemaRequest() (registry.Registration, error) {
	request, err := decodeRegistration(c.Body)
	request.Subject, request.Normalize, request.Force = c.subject(), c.Flag("normalize"), c.Flag("force")
	return request, cmp.Or(err, c.checkFormat())
}

func decodeRegistration(body []byte) (request registry.Registration, err error) {
	err = jsontree.ReadFields(string(body), func(fields *jsontree.Fields) error {
		request = registry.Registration{
			Request:       registry.Request{Definition: registry.DecodeDefinition(fields)},
			Version:       fields.Int("version", 0),
			Tags:          tagEdits(fields, "schemaTagsToAdd", "schemaTagsToRemove"),
			PropagateTags: jsontree.Decode[bool](fields, "propagateSchemaTags"),
		}
		if id := fields.Int("id", -1); id >= 0 {
			request.ID = new(id)
		}
		return nil
	})
	return request, httpd.BadBody(err)
}

func register(c *call) (any, error) {
	return c.recallOr(registry.Write, usage.Register, registrationObject, func(request registry.Registration) (*registry.Version, error) {
		return c.registry.Register(c.Context(), request)
	})
}

func lookup(c *call) (any, error) {
	return c.recallOr(registry.Read, usage.Fetch, versionObject, func(request registry.Registration) (*registry.Version, error) {
		return c.registry.Lookup(c.Context(), request.Request, c.Flag("deleted"))
	})
}

// recallOr answers with the version that the body came to before, or else with
// the one that find makes of it.
func (c *call) recallOr(right registry.Right, kind usage.Kind, shape shape, find func(registry.Registration) (*registry.Version, error)) (any, error) {
	spelling := registry.SpellingOf(c.Body)
	if !c.Flag("force") && !c.Flag("deleted") {
		if v := c.registry.Recall(c.Context(), right, c.subject(), spelling, c.Flag("normalize")); v != nil {
			return c.show(c.noted(kind, v), shape)
		}
	}
	request, err := c.schemaRequest()
	if err != nil {
		return nil, err
	}
	if request.ID == nil && request.Version == 0 && request.Tags.Add == nil && request.Tags.Remove == nil {
		request.Spelling = spelling
	}
	v, err := find(request)
	if err != nil {
		return nil, err
	}
	return c.show(c.noted(kind, v), shape)
}

func (c *call) byVersion(deleted bool) (*registry.Version, error) {
	number, err := c.version()
	if err != nil {
		return nil, err
	}
	return c.registry.Version(c.Context(), c.subject(), number, deleted)
}

func getVersion(c *call) (any, error) {
	v, err := c.byVersion(c.Flag("deleted"))
	if err != nil {
		return nil, err
	}
	return c.show(c.noted(usage.Fetch, v), versionObject)
}

func getVersionText(c *call) (any, error) {
	v, err := c.byVersion(c.Flag("deleted"))
	if err != nil {
		return nil, err
	}
	text, err := c.text(c.noted(usage.Fetch, v))
	return httpd.Text(text), err
}

func referencedBy(c *call) (any, error) {
	target, err := c.byVersion(true)
	if err != nil {
		return nil, err
	}
	ids := mapped(c.registry.Referrers(target, c.Flag("deleted")), func(v *registry.Version) int { return v.ID })
	slices.Sort(ids)
	return page(c, slices.Values(slices.Compact(ids)), boundedPage), nil
}

func latestWithMetadata(c *call) (any, error) {
	keys, values := c.QueryValues()["key"], c.QueryValues()["value"]
	properties := map[string]string{}
	for i := range min(len(keys), len(values)) {
		properties[keys[i]] = values[i]
	}
	v, err := c.registry.LatestWith(c.Context(), c.subject(), properties, c.Flag("deleted"))
	if err != nil {
		return nil, err
	}
	return c.show(c.noted(usage.Fetch, v), versionObject)
}

// listed returns whether the deleted and deletedOnly parameters ask for something
// that is live, or is not.
func (c *call) listed() func(live bool) bool {
	deleted, deletedOnly := c.Flag("deleted"), c.Flag("deletedOnly")
	return func(live bool) bool { return live != deletedOnly || deleted && !deletedOnly }
}

func listSubjects(c *call) (any, error) {
	prefix := c.Qualify(c.Query("subjectPrefix"))
	if c.PathContext() == "" && !c.QueryValues().Has("subjectPrefix") {
		prefix = subjectname.AllContexts
	}
	listed := c.listed()
	return page(c, func(yield func(string) bool) {
		for subject, live := range c.registry.Subjects(prefix) {
			if listed(live) && !yield(subject) {
				return
			}
		}
	}, unboundedPage), nil
}

func listVersions(c *call) (any, error) {
	versions, err := c.registry.Versions(c.Context(), c.subject(), c.Flag("deleted") || c.Flag("deletedOnly"))
	listed, asNegative := c.listed(), c.Flag("deletedAsNegative")
	var numbers []int
	for _, v := range versions {
		if asNegative && v.Deleted {
			numbers = append(numbers, -v.Number)
		} else if asNegative || listed(!v.Deleted) {
			numbers = append(numbers, v.Number)
		}
	}
	return page(c, slices.Values(numbers), unboundedPage), err
}

func deleteSubject(c *call) (any, error) {
	return c.registry.DeleteSubject(c.Context(), c.subject(), c.Flag("permanent"))
}

func deleteVersion(c *call) (any, error) {
	number, err := c.version()
	if err != nil {
		return nil, err
	}
	return c.registry.DeleteVersion(c.Context(), c.subject(), number, c.Flag("permanent"))
}
