package serde

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/records"
	"github.com/kanon/kanon/internal/format/references"
)

// BindRegistry is for Kanon's own packages, and is not covered by its promise of
// compatibility. It returns the client as the record path sees it.
func BindRegistry(client *Client) records.Registry { return registry{client} }

// registry answers the record path's questions with a client's requests and caches.
type registry struct{ *Client }

func (r registry) Config() records.Config { return r.path }

func (r registry) SchemaOf(ctx context.Context, name records.Name, hint string) (*records.Schema, error) {
	return forPath(r.Client.SchemaOf(ctx, Frame{ID: name.ID, GUID: name.GUID}, hint))
}

func (r registry) Latest(ctx context.Context, subject string, properties map[string]string) (*records.Schema, error) {
	asked := versionRequest(subject, Latest)
	if len(properties) > 0 {
		asked.action += fmt.Sprintf(" with metadata %v", properties)
		asked.path, asked.query = subjectname.Path(subject)+"/metadata", url.Values{}
	}
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		asked.query.Add("key", key)
		asked.query.Add("value", properties[key])
	}
	return forPath(r.fetch(ctx, asked))
}

func (r registry) Version(ctx context.Context, subject string, version int) (*records.Schema, error) {
	return forPath(r.read(ctx, versionTTL, evenIfDeleted(subject, version)))
}

func (r registry) Versions(ctx context.Context, subject string, deleted bool) ([]int, error) {
	var numbers []int
	action := fmt.Sprintf("listing the versions of subject %q", subject)
	err := r.call(ctx, action, http.MethodGet, subjectname.Path(subject)+"/versions", withDeleted(url.Values{}, deleted), nil, &numbers)
	slices.Sort(numbers)
	return numbers, err
}

func (r registry) VersionOf(ctx context.Context, subject string, name records.Name, deleted bool) (int, error) {
	qualified := r.path.Qualify(subject)
	context, id := subjectname.Context(qualified), name.ID
	if id == 0 && name.GUID != "" {
		var err error
		if id, err = r.IDOf(ctx, name.GUID, context); err != nil {
			return 0, err
		}
	}
	query := withDeleted(url.Values{}, deleted)
	if hint := r.path.Whole(context); hint != "" {
		query.Set("subject", hint)
	}
	var holders []struct {
		Subject string
		Version int
	}
	err := r.call(ctx, "listing the versions of "+name.String(), http.MethodGet, "/schemas/ids/"+strconv.Itoa(id)+"/versions", query, nil, &holders)
	if err != nil {
		return 0, err
	}
	versionIn := func(subject string) (version int) {
		for _, holder := range holders {
			if subjectname.In(context, holder.Subject) == subject {
				version = max(version, holder.Version)
			}
		}
		return version
	}
	if version := versionIn(qualified); version > 0 {
		return version, nil
	}
	// The subject may be an alias, and the list gives only real names.
	latest, err := r.get(ctx, versionRequest(subject, Latest))
	if err != nil {
		return 0, err
	}
	if version := versionIn(r.path.Qualify(latest.Subject)); version > 0 {
		return version, nil
	}
	return 0, records.Markf(ErrNotFound, "%s is not registered under the subject %q", name, subject)
}

// Reference takes nothing from the cache, where a version that was since deleted
// and replaced could linger.
func (r registry) Reference(ctx context.Context, subject string, version int) (references.Schema, error) {
	found, err := r.get(ctx, evenIfDeleted(subject, version))
	if err != nil {
		return references.Schema{}, err
	}
	return found.unresolved(), nil
}

func (r registry) IDOf(ctx context.Context, guid, context string) (int, error) {
	ids, err := r.idsOf(ctx, guid)
	return ids[context], err
}

func (r registry) Associated(ctx context.Context, cluster, topic string, key bool) (string, error) {
	side := records.Side(key)
	path := "/associations/resources/" + url.PathEscape(cluster) + "/" + url.PathEscape(topic)
	query := url.Values{"resourceType": {"topic"}, "associationType": {side}}
	return r.associations.Load(ctx, path+"?"+side, records.Forever, func(ctx context.Context) (string, error) {
		var found []struct{ Subject string }
		err := r.call(ctx, fmt.Sprintf("reading the associations of topic %q", topic), http.MethodGet, path, query, nil, &found)
		response, _ := errors.AsType[*sr.ResponseError](err)
		switch {
		case response != nil && response.StatusCode == http.StatusNotFound:
			return "", nil
		case err != nil || len(found) == 0:
			return "", err
		case len(found) > 1:
			return "", fmt.Errorf("the registry associates %d subjects with the %ss of topic %q", len(found), side, topic)
		default:
			return found[0].Subject, nil
		}
	})
}

func (r registry) Submit(ctx context.Context, submission records.Submission) (*records.Schema, error) {
	action, path := "looking up", subjectname.Path(submission.Subject)
	if submission.Register {
		action, path = "registering", path+"/versions"
	}
	var query url.Values
	if submission.Normalize {
		query = url.Values{"normalize": {"true"}}
	}
	action = fmt.Sprintf("%s the schema under subject %q", action, submission.Subject)
	found := &answer{Subject: submission.Subject, ID: -1, SchemaType: submission.SchemaType}
	if err := r.call(ctx, action, http.MethodPost, path, query, submission, found); err != nil {
		return nil, err
	}
	if found.ID < 0 {
		return nil, records.Markf(ErrUnavailable, "%s: the answer holds no ID", action)
	}
	r.keepContext(found, submission.Subject)
	byID := idRequest(found.ID, r.path.Hint(submission.Subject))
	if found.Schema == "" {
		// Many registries answer with the ID alone. The schema may still have
		// inherited rules, and only the registry's copy shows them.
		return r.withoutVersion(forPath(r.read(ctx, records.Forever, byID)))
	}
	registered, err := r.resolve(ctx, found)
	if err != nil {
		return nil, err
	}
	// A deserializer of this client now needs no request for the ID.
	r.schemas.Keep(byID.key(), registered)
	if !r.path.Leaves(found.Subject) {
		r.schemas.Keep(idRequest(found.ID, "").key(), registered)
	}
	return forPath(registered, nil)
}

// withoutVersion drops the version that a read by ID named, which may belong to
// another subject than the one that was asked about.
func (registry) withoutVersion(schema *records.Schema, err error) (*records.Schema, error) {
	if err == nil {
		schema.Subject, schema.Version = "", 0
	}
	return schema, err
}

// evenIfDeleted asks for a version that may be soft-deleted, since old records must
// stay readable after that.
func evenIfDeleted(subject string, version int) request {
	r := versionRequest(subject, version)
	r.query = withDeleted(url.Values{}, version != Latest)
	return r
}

func withDeleted(query url.Values, deleted bool) url.Values {
	if deleted {
		query.Set("deleted", "true")
	}
	return query
}

func forPath(registered *Registered, err error) (*records.Schema, error) {
	if err != nil {
		return nil, err
	}
	return registered.forPath(), nil
}
