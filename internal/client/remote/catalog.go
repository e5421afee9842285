package remote

import (
	"fmt"
	"maps"
	"slices"

	"github.com/kanon/kanon/internal/base/subjectname"
)

// Catalog holds versions by their places.
type Catalog map[Key]Version

// Fetch returns a version, or an error if the catalog lacks it.
func (c Catalog) Fetch(key Key) (Version, error) {
	v, ok := c[key]
	if !ok {
		return v, fmt.Errorf("%v does not exist", key)
	}
	return v, nil
}

// Keys returns the places in order.
func (c Catalog) Keys() []Key { return slices.SortedFunc(maps.Keys(c), Key.Compare) }

// Sorted returns the versions by subject and number.
func (c Catalog) Sorted() []Version {
	return slices.SortedFunc(maps.Values(c), func(a, b Version) int { return a.Key().Compare(b.Key()) })
}

// ContextID is an ID within its context.
type ContextID struct {
	Context string
	ID      int
}

// ContextID returns the version's ID within its context.
func (v Version) ContextID() ContextID { return ContextID{subjectname.Context(v.Subject), v.ID} }

// ByID returns one of the versions that have each ID.
func (c Catalog) ByID() map[ContextID]Version {
	holders := make(map[ContextID]Version, len(c))
	for _, v := range c.Sorted() {
		holders[v.ContextID()] = v
	}
	return holders
}

// Conflicts lists the versions that cannot be copied into target, because their
// place or their ID means another schema there.
func (c Catalog) Conflicts(target Catalog) (conflicts []string) {
	for _, key := range c.Keys() {
		if have, exists := target[key]; exists && have.ID != c[key].ID {
			conflicts = append(conflicts, fmt.Sprintf("%v has the ID %d in the source and %d in the target", key, c[key].ID, have.ID))
		}
	}
	return append(conflicts, c.IDConflicts(target)...)
}

// IDConflicts is Conflicts for the IDs alone.
func (c Catalog) IDConflicts(target Catalog) (conflicts []string) {
	holders := target.ByID()
	for _, want := range c.Sorted() {
		holder, held := holders[want.ContextID()]
		if held && !want.SameSchema(holder, c.Fetch) {
			conflicts = append(conflicts, fmt.Sprintf("the ID %d of %v is another schema in the target, where %v has it", want.ID, want.Key(), holder.Key()))
		}
	}
	return conflicts
}
