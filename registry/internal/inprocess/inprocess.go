// Package inprocess offers the registry of this process to the record path.
package inprocess

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/records"
	"github.com/kanon/kanon/internal/format/references"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/schemas"
)

const (
	cacheSize = 1000
	// latestTTL is short because asking costs no request.
	latestTTL = time.Second
)

// Registry answers with the rights of the caller. What a reader or writer has
// learned through it stays in that reader or writer, so callers with different
// rights must not share one. Each error wraps the registry's own.
func Registry(caller registry.Caller) records.Registry { return local{caller} }

type local struct{ caller registry.Caller }

func (local) Config() records.Config {
	return records.Config{CacheSize: cacheSize, LatestTTL: latestTTL}
}

func (l local) SchemaOf(ctx context.Context, name records.Name, hint string) (*records.Schema, error) {
	return l.schema(Find(ctx, l.caller, name, hint))
}

func (l local) Latest(ctx context.Context, subject string, properties map[string]string) (*records.Schema, error) {
	if len(properties) == 0 {
		return l.schema(l.caller.Version(ctx, subject, registry.Latest, false))
	}
	return l.schema(l.caller.LatestWith(ctx, subject, properties, false))
}

func (l local) Version(ctx context.Context, subject string, version int) (*records.Schema, error) {
	return l.schema(l.caller.Version(ctx, subject, version, version != registry.Latest))
}

func (l local) Versions(ctx context.Context, subject string, deleted bool) ([]int, error) {
	versions, err := l.caller.Versions(ctx, subject, deleted)
	var numbers []int
	for _, v := range versions {
		if deleted || !v.Deleted {
			numbers = append(numbers, v.Number)
		}
	}
	return numbers, classify(err)
}

func (l local) VersionOf(ctx context.Context, subject string, name records.Name, deleted bool) (int, error) {
	versions, err := l.caller.Versions(ctx, subject, deleted)
	if err != nil {
		return 0, classify(err)
	}
	guid, hasGUID := registry.ParseGUID(name.GUID)
	for _, v := range slices.Backward(versions) {
		// An alias may lead to another context, where the ID means another schema.
		sameID := v.ID == name.ID && subjectname.Context(v.Subject) == subjectname.Context(subject)
		if (deleted || !v.Deleted) && (hasGUID && v.GUID == guid && (name.ID == 0 || v.ID == name.ID) || !hasGUID && sameID) {
			return v.Number, nil
		}
	}
	return 0, records.Markf(records.ErrNotFound, "%s is not registered under the subject %q", name, subject)
}

func (l local) Reference(ctx context.Context, subject string, version int) (references.Schema, error) {
	v, err := l.caller.Version(ctx, subject, version, version != registry.Latest)
	if err != nil {
		return references.Schema{}, classify(err)
	}
	return references.Schema{Subject: v.Subject, Version: v.Number, Text: v.Text, References: v.References}, nil
}

func (l local) IDOf(_ context.Context, guid, context string) (int, error) {
	parsed, _ := registry.ParseGUID(guid) // What is no GUID has no ID.
	for _, v := range l.caller.IDsOf(parsed) {
		if subjectname.Context(v.Subject) == context {
			return v.ID, nil
		}
	}
	return 0, nil
}

func (l local) Associated(_ context.Context, cluster, topic string, key bool) (subject string, _ error) {
	for _, a := range l.caller.Associations() {
		if a.ResourceName != topic || a.AssociationType != records.Side(key) || cluster != "-" && a.ResourceNamespace != cluster {
			continue
		}
		if subject != "" {
			return "", fmt.Errorf("the registry associates several subjects with the %ss of topic %q", records.Side(key), topic)
		}
		subject = a.Subject
	}
	return subject, nil
}

// Submit cannot register on a follower. Its error then wraps a *registry.NotLeaderError.
func (l local) Submit(ctx context.Context, s records.Submission) (*records.Schema, error) {
	request := registry.Request{Subject: s.Subject, Normalize: s.Normalize, Definition: registry.Definition{
		Type: s.SchemaType, Text: s.Schema, References: s.References, Metadata: s.Metadata, RuleSet: s.RuleSet,
	}}
	if s.Register {
		return l.schema(l.caller.Register(ctx, registry.Registration{Request: request}))
	}
	return l.schema(l.caller.Lookup(ctx, request, false))
}

func (l local) schema(v *registry.Version, err error) (*records.Schema, error) {
	if err != nil {
		return nil, classify(err)
	}
	return &records.Schema{
		Name: records.Name{ID: v.ID, GUID: v.GUID.String()}, Subject: v.Subject, Version: v.Number,
		Type: v.Type, Metadata: v.Metadata, RuleSet: v.RuleSet,
		Parse: func(schemas.Format) (schemas.Schema, error) {
			schema, err := l.caller.Parse(v)
			return schema, classify(err)
		},
	}, nil
}

// classify gives the registry's error the kind that the record path goes by.
func classify(err error) error {
	if err == nil {
		return nil
	}
	status := http.StatusServiceUnavailable
	if refusal, ok := errors.AsType[*registry.Error](err); ok {
		status = refusal.Code / 100
	}
	return records.MarkStatus(status, err)
}
