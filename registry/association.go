package registry

import (
	"encoding/json"
	"slices"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/base/subjectname"
)

// Association binds a resource, such as a topic, to a subject.
type Association struct {
	Subject           string `json:"subject"`
	GUID              string `json:"guid,omitempty"`
	ResourceName      string `json:"resourceName"`
	ResourceNamespace string `json:"resourceNamespace"`
	ResourceID        string `json:"resourceId,omitempty"`
	ResourceType      string `json:"resourceType"`
	AssociationType   string `json:"associationType"`
	Lifecycle         string `json:"lifecycle,omitempty"`
	Frozen            bool   `json:"frozen"`

	stored []byte
}

func decodeAssociation(_ entryKey, _ *jsontree.Fields, record Record) (any, error) {
	a := &Association{stored: slices.Clone(record.Value)}
	return a, json.Unmarshal(record.Value, a)
}

// Associations lists the associations of readable subjects.
func (c Caller) Associations() []*Association {
	return slices.DeleteFunc(c.state().associations.Values(), func(a *Association) bool {
		return !c.allows(Read, subjectname.Clean(a.Subject))
	})
}
