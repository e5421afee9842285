package rest

import (
	"cmp"
	"slices"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/registry"
)

// anyNamespace is what a client sends when it does not know its cluster's ID.
const anyNamespace = "-"

func associationsOfResource(c *call) (any, error) {
	namespace, name := c.variables[0], c.variables[1]
	return c.associations(func(a *registry.Association) bool {
		return a.ResourceName == name && (namespace == anyNamespace || a.ResourceNamespace == namespace)
	})
}

func associationsOfResourceID(c *call) (any, error) {
	return c.associations(func(a *registry.Association) bool { return a.ResourceID == c.variables[0] })
}

func associationsOfSubject(c *call) (any, error) {
	subject := subjectname.Clean(c.subject())
	return c.associations(func(a *registry.Association) bool { return subjectname.Clean(a.Subject) == subject })
}

func (c *call) associations(wanted func(*registry.Association) bool) (any, error) {
	types := c.queryValues()["associationType"]
	return page(c, slices.Values(slices.DeleteFunc(c.registry.Associations(), func(a *registry.Association) bool {
		return !wanted(a) || len(types) > 0 && !slices.Contains(types, a.AssociationType) ||
			a.ResourceType != cmp.Or(c.query("resourceType"), a.ResourceType) ||
			a.Lifecycle != cmp.Or(c.query("lifecycle"), a.Lifecycle)
	})), unboundedPage), nil
}
