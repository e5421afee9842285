package registry

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/base/subjectname"
)

// The lifecycles of an association.
const (
	// Weak binds a resource to a subject that has a life of its own.
	Weak = "WEAK"
	// Strong makes the subject the resource's own. Nothing else may be bound to it or
	// refer to it, and it is deleted together with the association.
	Strong = "STRONG"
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
	// Created and Updated are in milliseconds. Unless the stored value says when it was
	// created, both are the time of its record.
	Created int64 `json:"createTs,omitempty"`
	Updated int64 `json:"updateTs,omitempty"`

	// key and stored are the bytes of the record, which another registry may have written.
	key    string
	stored []byte
}

func decodeAssociation(key entryKey, _ *jsontree.Fields, record Record) (any, error) {
	a := &Association{key: key.subject, stored: slices.Clone(record.Value)}
	err := json.Unmarshal(record.Value, a)
	a.Created, a.Updated = cmp.Or(a.Created, record.Timestamp), record.Timestamp
	return a, err
}

// entry gives a new association its GUID and its bytes, which are Confluent's.
func (a *Association) entry() entry {
	var guid GUID
	rand.Read(guid[:])
	guid[6], guid[8] = guid[6]&0x0f|0x40, guid[8]&0x3f|0x80 // These bits mark a random UUID.
	a.GUID = guid.String()
	quoted := func(text string) []byte { return jsontree.AppendString(nil, text) }
	a.key = fmt.Sprintf(`{"keytype":"ASSOC","tenant":"default","resourceName":%s,"resourceNamespace":%s,"resourceType":%s,"associationType":%s,"subject":%s,"magic":0}`,
		quoted(a.ResourceName), quoted(a.ResourceNamespace), quoted(a.ResourceType), quoted(a.AssociationType), quoted(a.Subject))
	a.stored = jsontree.AppendAny(nil, struct {
		Tenant string `json:"tenant"`
		*Association
	}{"default", a})
	return scopeEntry(associationKind, a.key, a)
}

// Associations lists the associations of readable subjects.
func (c Caller) Associations() []*Association {
	return c.FindAssociations(func(*Association) bool { return true })
}

// FindAssociations is Associations for those that wanted accepts.
func (c Caller) FindAssociations(wanted func(*Association) bool) []*Association {
	return c.state().findAssociations(func(a *Association) bool { return wanted(a) && c.allows(Read, subjectname.Clean(a.Subject)) })
}

func (s *state) findAssociations(wanted func(*Association) bool) (found []*Association) {
	for _, a := range s.associations.Scan {
		if wanted(a) {
			found = append(found, a)
		}
	}
	return found
}

func (s *state) associationsOf(subject string) []*Association {
	return s.findAssociations(func(a *Association) bool { return subjectname.Clean(a.Subject) == subject })
}

func isStrong(a *Association) bool { return a.Lifecycle == Strong }

// requireUnassociated refuses, with that code, to leave an associated subject
// without a live version.
func (s *state) requireUnassociated(subject string, code int) error {
	for _, a := range s.associationsOf(subject) {
		return fail(code, "Subject '%s' must keep a live version while it is associated with the %s %q.", subject, a.ResourceType, a.ResourceName)
	}
	return nil
}

// requireReferable refuses references, made in a subject, to another that a resource owns.
func (s *state) requireReferable(subject string, references []Reference) error {
	if len(references) == 0 {
		return nil
	}
	targets := map[string]bool{}
	for _, reference := range references {
		targets[subjectname.Beside(subject, reference.Subject)] = true
	}
	for _, a := range s.findAssociations(func(a *Association) bool { return isStrong(a) && targets[a.Subject] }) {
		return fail(CodeNotPermitted, "Subject '%s' has a strong association and cannot be referenced.", a.Subject)
	}
	return nil
}
