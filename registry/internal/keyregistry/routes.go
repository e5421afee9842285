package keyregistry

import (
	_ "embed"
	"net/http"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/keyset"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/httpd"
	"github.com/kanon/kanon/registry/internal/rest"
)

// components describes the parameters and bodies that the routes name.
//
//go:embed components.yaml
var components []byte

// call is one request to the key registry.
type call struct {
	*httpd.Call
	*Registry
}

// Mount adds the routes of the key registry.
func (r *Registry) Mount(h *httpd.Handler) {
	httpd.Mount(h, httpd.Family[*call]{
		Routes: routes(), Components: components, Consumes: rest.BodyTypes(), Produces: rest.MediaTypes(), InContexts: true,
		Begin: r.begin, CatchUp: r.log.CatchUp,
	})
}

func (r *Registry) begin(c *httpd.Call) (*call, error) {
	if name := c.Var("kek"); name != "" {
		if err := keyset.CheckName(name); err != nil {
			return nil, invalid("name", err)
		}
	}
	return &call{c, r}, nil
}

func routes() []httpd.Route[*call] {
	const (
		get, post, put, remove = http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete

		keks    = "/dek-registry/v1/keks"
		kek     = keks + "/{kek}"
		dek     = kek + "/deks/{subject}"
		version = dek + "/versions/{version}"
	)
	return []httpd.Route[*call]{
		{Method: get, Path: keks, Handle: listKEKs, Summary: "List the key-encryption keys (KEKs)", Query: "subjectPrefix deleted offset limit", Answer: "[string]"},
		{Method: post, Path: keks, Handle: primary(createKEK), Summary: "Create a KEK", Query: "testSharing", Body: "KEK", Answer: "KEK"},
		{Method: get, Path: kek, Handle: getKEK, Summary: "Read a KEK", Query: "deleted", Answer: "KEK"},
		{Method: put, Path: kek, Handle: primary(updateKEK), Summary: "Change a KEK's kmsProps, doc or sharing", Query: "testSharing", Body: "KEKUpdate", Answer: "KEK"},
		{Method: remove, Path: kek, Handle: primary(deleteKEK), Summary: "Delete a KEK that has no data keys", Query: "permanent"},
		{Method: post, Path: kek + "/undelete", Handle: primary(undeleteKEK), Summary: "Undo the soft delete of a KEK"},
		{Method: post, Path: kek + "/test", Handle: testKEK, Summary: "Try the KMS of a shared KEK", Answer: "KEK"},

		{Method: get, Path: kek + "/deks", Handle: listSubjects, Summary: "List the subjects that have a data key under a KEK", Query: "deleted offset limit", Answer: "[string]"},
		{Method: post, Path: kek + "/deks", Handle: primary(createDEK), Summary: "Create a data key for the subject in the body", Body: "NewDEK", Answer: "DEK"},
		{Method: post, Path: dek, Handle: primary(createDEK), Summary: "Create a data key", Query: "rewrap", Body: "NewDEK", Answer: "DEK"},
		{Method: get, Path: dek, Handle: getDEK, Summary: "Read version 1 of a data key", Query: "algorithm deleted", Answer: "DEK"},
		{Method: remove, Path: dek, Handle: primary(deleteDEKs), Summary: "Delete all versions of a data key; for good, that makes its records unreadable", Query: "algorithm permanent"},
		{Method: post, Path: dek + "/undelete", Handle: primary(undeleteDEKs), Summary: "Undo the soft delete of all versions of a data key", Query: "algorithm"},
		{Method: get, Path: dek + "/versions", Handle: listVersions, Summary: "List the versions of a data key", Query: "algorithm deleted offset limit", Answer: "[integer]"},
		{Method: get, Path: version, Handle: getDEK, Summary: "Read a version of a data key", Query: "algorithm deleted", Answer: "DEK"},
		{Method: remove, Path: version, Handle: primary(deleteDEKs), Summary: "Delete a version of a data key; for good, that makes its records unreadable", Query: "algorithm permanent"},
		{Method: post, Path: version + "/undelete", Handle: primary(undeleteDEKs), Summary: "Undo the soft delete of a version of a data key", Query: "algorithm"},

		{Method: get, Path: "/kanon/v1/keys", Handle: exportKeys, Summary: "Read all keys, wrapped, for a backup", Answer: "Keys"},
		{Method: post, Path: "/kanon/v1/keys", Handle: importKeys, Summary: "Store records of a keys topic with their timestamps", Body: "[KeyRecord]"},
	}
}

// primary refuses a write on a standby, whose keys are a copy of another registry's.
func primary(handle func(*call) (any, error)) func(*call) (any, error) {
	return func(c *call) (any, error) {
		if err := c.schemas().RequirePrimary(); err != nil {
			return nil, err
		}
		return handle(c)
	}
}

func (r *Registry) schemas() registry.Caller { return r.config.Schemas.For(nil) }

func (c *call) require(right registry.Right, subject string) error {
	if c.Allows(right, subject) {
		return nil
	}
	return httpd.Errorf(registry.CodeForbidden, "This needs the %s right on %q.", right, subject)
}

func (c *call) requireAdmin() error { return c.require(registry.Admin, subjectname.AllContexts) }

func invalid(field string, reason any) error {
	return httpd.Errorf(keyset.CodeInvalid, "Invalid %s: %v.", field, reason)
}

func notFound(name keyset.Name) error {
	return httpd.Errorf(keyset.CodeNotFound, "Key not found: %s.", name)
}

func exists(name keyset.Name, deleted bool) error {
	if deleted {
		return httpd.Errorf(keyset.CodeExists, "Key already exists, but is soft-deleted: %s. Undelete it to use it again.", name)
	}
	return httpd.Errorf(keyset.CodeExists, "Key already exists: %s.", name)
}
