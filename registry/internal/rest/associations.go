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
	namespace, name := c.Var("namespace"), c.Var("name")
	return c.associations(func(a *registry.Association) bool {
		return a.ResourceName == name && (namespace == anyNamespace || a.ResourceNamespace == namespace)
	})
}

func associationsOfResourceID(c *call) (any, error) {
	return c.associations(func(a *registry.Association) bool { return a.ResourceID == c.Var("resourceId") })
}

func associationsOfSubject(c *call) (any, error) {
	subject := subjectname.Clean(c.subject())
	return c.associations(func(a *registry.Association) bool { return subjectname.Clean(a.Subject) == subject })
}

func (c *call) associations(wanted func(*registry.Association) bool) (any, error) {
	types := c.QueryValues()["associationType"]
	return page(c, slices.Values(slices.DeleteFunc(c.registry.Associations(), func(a *registry.Association) bool {
		return !wanted(a) || len(types) > 0 && !slices.Contains(types, a.AssociationType) ||
			a.ResourceType != cmp.Or(c.Query("resourceType"), a.ResourceType) ||
			a.Lifecycle != cmp.Or(c.Query("lifecycle"), a.Lifecycle)
	})), unboundedPage), nil
}
