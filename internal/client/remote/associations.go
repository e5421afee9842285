package remote

import (
	"context"
	"fmt"
	"net/http"

	"github.com/kanon/kanon/internal/base/subjectname"
)

// Association binds a resource, such as a topic, to a subject.
type Association struct {
	Subject           string `json:"subject"`
	GUID              string `json:"guid,omitempty"`
	ResourceName      string `json:"resourceName"`
	ResourceNamespace string `json:"resourceNamespace"`
	ResourceID        string `json:"resourceId"`
	ResourceType      string `json:"resourceType"`
	AssociationType   string `json:"associationType"`
	Lifecycle         string `json:"lifecycle"`
	Frozen            bool   `json:"frozen"`
}

func (a Association) String() string {
	return fmt.Sprintf("the %s association of %s %q with %q", a.AssociationType, a.ResourceType, a.ResourceName, a.Subject)
}

// Associations lists a subject's associations. It returns nil if the registry
// has no such thing, or does not show it to the caller.
func (c *Client) Associations(ctx context.Context, subject string) ([]Association, error) {
	var answer []struct {
		Association
		Frozen *bool `json:"frozen"`
	}
	if err := c.get(ctx, "/associations/subjects/"+subjectname.Segment(subject), nil, &answer); err != nil {
		return nil, unlessForeign(err)
	}
	associations := make([]Association, len(answer))
	for i, entry := range answer {
		associations[i] = entry.Association
		// Confluent leaves out a value that the lifecycle implies.
		associations[i].Frozen = entry.Frozen == nil && entry.Lifecycle == "STRONG" || entry.Frozen != nil && *entry.Frozen
	}
	return associations, nil
}

// Associate creates an association with a subject that has a live version. A
// strong one needs the subject to be in IMPORT mode.
func (c *Client) Associate(ctx context.Context, a Association) error {
	return c.do(ctx, http.MethodPost, "/associations", nil, map[string]any{
		"resourceName": a.ResourceName, "resourceNamespace": a.ResourceNamespace, "resourceId": a.ResourceID, "resourceType": a.ResourceType,
		"associations": []map[string]any{{"subject": a.Subject, "associationType": a.AssociationType, "lifecycle": a.Lifecycle, "frozen": a.Frozen}},
	}, nil)
}
