package rest

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/auth"
	"github.com/kanon/kanon/registry/internal/httpd"
)

// anyName is what a client sends for a topic's name or its cluster's ID to match all.
const anyName = "-"

// maxBatchRequests bounds the resources in one batch, as each is a write of its own.
const maxBatchRequests = 1000

// associationQuery selects associations. An empty field matches all.
type associationQuery struct {
	registry.Resource
	Types     []string `json:"associationTypes"`
	Lifecycle string   `json:"lifecycle"`
	subject   string
}

func (q *associationQuery) matches(a *registry.Association) bool {
	fits := func(wanted, have string) bool { return wanted == "" || wanted == have }
	return (q.Name == anyName || fits(q.Name, a.ResourceName)) && (q.Namespace == anyName || fits(q.Namespace, a.ResourceNamespace)) &&
		fits(q.ID, a.ResourceID) && fits(q.Type, a.ResourceType) && fits(strings.ToUpper(q.Lifecycle), a.Lifecycle) &&
		fits(q.subject, subjectname.Clean(a.Subject)) && (len(q.Types) == 0 || slices.Contains(q.Types, a.AssociationType))
}

// associationAnswer shows frozen only where the lifecycle does not imply it.
type associationAnswer struct {
	*registry.Association
	Frozen *bool `json:"frozen,omitempty"`
}

func answerFor(a *registry.Association) associationAnswer {
	if a.Frozen == (a.Lifecycle == registry.Strong) {
		return associationAnswer{Association: a}
	}
	return associationAnswer{a, &a.Frozen}
}

// listAssociations serves the three reads, each of which has only some of the variables.
func listAssociations(c *call) (any, error) {
	query := associationQuery{
		Resource: registry.Resource{Name: c.Var("name"), Namespace: c.Var("namespace"), ID: c.Var("resourceId"), Type: c.Query("resourceType")},
		Types:    c.QueryValues()["associationType"], Lifecycle: c.Query("lifecycle"),
	}
	if c.Var("subject") != "" {
		query.subject = subjectname.Clean(c.subject())
	}
	return httpd.Page(c.Call, slices.Values(mapped(c.registry.FindAssociations(query.matches), answerFor)), httpd.Unbounded), nil
}

// resourceRequest is the body of a write, and one element of a batch.
type resourceRequest struct {
	registry.Resource
	Associations []struct {
		Op        registry.AssociationOp `json:"opType"`
		Type      string                 `json:"associationType"`
		Subject   string                 `json:"subject"`
		Lifecycle string                 `json:"lifecycle"`
		Frozen    *bool                  `json:"frozen"`
		Schema    json.RawMessage        `json:"schema"`
		Normalize bool                   `json:"normalize"`
		Cascade   bool                   `json:"cascadeLifecycle"`
	} `json:"associations"`
}

type resourceAnswer struct {
	registry.Resource
	Associations []associationInfo `json:"associations,omitempty"`
}

type associationInfo struct {
	Subject   string         `json:"subject"`
	Type      string         `json:"associationType"`
	Lifecycle string         `json:"lifecycle"`
	Frozen    *bool          `json:"frozen,omitempty"`
	Schema    *versionAnswer `json:"schema,omitempty"`
}

func resourceAnswerFor(resource registry.Resource, associations []registry.Associated) *resourceAnswer {
	resource.Type = cmp.Or(resource.Type, "topic")
	return &resourceAnswer{resource, mapped(associations, func(a registry.Associated) associationInfo {
		info := associationInfo{Subject: a.Subject, Type: a.AssociationType, Lifecycle: a.Lifecycle, Frozen: answerFor(a.Association).Frozen}
		if a.Version != nil {
			info.Schema = &versionAnswer{version: a.Version, shape: versionObject &^ withRecord, definition: a.Version.Definition}
		}
		return info
	})}
}

// changeAssociations carries out one resource's request. An op, if given, is that of
// all its elements. It returns nothing for a dry run.
func (c *call) changeAssociations(request resourceRequest, op registry.AssociationOp) ([]registry.Associated, error) {
	context, err := httpd.ContextName(cmp.Or(c.Query("context"), c.PathContext()))
	if err != nil {
		return nil, err
	}
	changes := make([]registry.AssociationChange, len(request.Associations))
	for i, sent := range request.Associations {
		change := registry.AssociationChange{Op: cmp.Or(op, sent.Op), Type: sent.Type, Lifecycle: sent.Lifecycle, Frozen: sent.Frozen, Cascade: sent.Cascade}
		if change.Op == registry.DeleteAssociation {
			change.Type = cmp.Or(change.Type, "value")
		}
		if sent.Subject != "" {
			change.Subject = subjectname.In(context, sent.Subject)
		}
		if len(sent.Schema) > 0 && string(sent.Schema) != "null" {
			registration, err := decodeRegistration(sent.Schema)
			if err != nil {
				return nil, err
			}
			registration.Normalize = sent.Normalize
			change.Schema = &registration
		}
		changes[i] = change
	}
	changed, err := c.registry.ChangeAssociations(c.Context(), request.Resource, changes, c.Flag("dryRun"))
	if c.Flag("dryRun") {
		return nil, err
	}
	return changed, err
}

// writeAssociations serves POST, which creates, and PUT, which has the resource's ID in its path.
func writeAssociations(c *call) (any, error) {
	var request resourceRequest
	if err := c.DecodeBody(&request); err != nil {
		return nil, err
	}
	op := registry.CreateAssociation
	if id := c.Var("resourceId"); id != "" {
		request.ID, op = id, registry.UpsertAssociation
	}
	written, err := c.changeAssociations(request, op)
	return resourceAnswerFor(request.Resource, written), err
}

func deleteAssociations(c *call) (any, error) {
	types := c.QueryValues()["associationType"]
	if len(types) == 0 {
		types = []string{""}
	}
	changes := mapped(types, func(associationType string) registry.AssociationChange {
		return registry.AssociationChange{Op: registry.DeleteAssociation, Type: associationType, Cascade: c.Flag("cascadeLifecycle")}
	})
	resource := registry.Resource{ID: c.Var("resourceId"), Type: c.Query("resourceType")}
	removed, err := c.registry.ChangeAssociations(c.Context(), resource, changes, c.Flag("dryRun"))
	if err == nil && len(removed) == 0 {
		err = httpd.Errorf(registry.CodeAssociationNotFound, "The resource %q has no such association.", resource.ID)
	}
	return nil, err
}

// batch answers each request of a batch on its own, under the status 207.
func batch[Request any](c *call, answer func(Request) (*resourceAnswer, error)) (any, error) {
	var body struct {
		Requests []Request `json:"requests"`
	}
	if err := c.DecodeBody(&body); err != nil {
		return nil, err
	}
	if len(body.Requests) == 0 || len(body.Requests) > maxBatchRequests {
		return nil, httpd.Errorf(registry.CodeInvalidAssociation, "A batch takes 1 to %d requests.", maxBatchRequests)
	}
	type result struct {
		Error  *httpd.Refusal  `json:"error,omitempty"`
		Result *resourceAnswer `json:"result,omitempty"`
	}
	results := make([]result, len(body.Requests))
	for i, request := range body.Requests {
		found, err := answer(request)
		if _, elsewhere := errors.AsType[*registry.NotLeaderError](err); elsewhere {
			return nil, err // The leader takes the whole batch. What is done already is a repeat there.
		}
		if err == nil {
			results[i].Result = found
			continue
		}
		results[i].Error = new(httpd.RefusalOf(err))
		if results[i].Error.Status == http.StatusForbidden {
			c.Audit(auth.Denied, "reason", err.Error())
		}
	}
	return httpd.Response{Status: http.StatusMultiStatus, Answer: map[string]any{"results": results}}, nil
}

func mutateAssociations(c *call) (any, error) {
	return batch(c, func(request resourceRequest) (*resourceAnswer, error) {
		written, err := c.changeAssociations(request, "")
		if err != nil || c.Flag("dryRun") {
			return resourceAnswerFor(request.Resource, nil), err
		}
		// The answer has all that the resource now has, with the schemas just registered.
		query := associationQuery{Resource: registry.Resource{ID: request.ID}}
		return resourceAnswerFor(request.Resource, mapped(c.registry.FindAssociations(query.matches), func(a *registry.Association) registry.Associated {
			if i := slices.IndexFunc(written, func(w registry.Associated) bool { return w.GUID == a.GUID }); i >= 0 {
				return written[i]
			}
			return registry.Associated{Association: a}
		})), nil
	})
}

func getAssociations(c *call) (any, error) {
	return batch(c, func(query associationQuery) (*resourceAnswer, error) {
		resource := query.Resource
		if query.ID != "" {
			query.Name, query.Namespace = "", ""
		} else if query.Name == "" || query.Namespace == "" {
			return nil, httpd.Errorf(registry.CodeInvalidAssociation, "Give a resourceId, or a resourceName and a resourceNamespace.")
		}
		var found []registry.Associated
		for _, a := range c.registry.FindAssociations(query.matches) {
			resource.Name, resource.Namespace = cmp.Or(resource.Name, a.ResourceName), cmp.Or(resource.Namespace, a.ResourceNamespace)
			resource.ID = cmp.Or(resource.ID, a.ResourceID)
			associated := registry.Associated{Association: a}
			if c.Flag("includeSchemas") {
				// An association that another registry left without a version is shown without one.
				associated.Version, _ = c.registry.Version(c.Context(), a.Subject, registry.Latest, false)
			}
			found = append(found, associated)
		}
		return resourceAnswerFor(resource, found), nil
	})
}
