package keyregistry

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/keyset"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/httpd"
	"github.com/kanon/kanon/registry/internal/rest"
)

// keyReleased is the outcome in the audit line of an answer with a plain data key.
const keyReleased = "key released"

// subject returns the subject under which a name's data keys are kept, provided
// that the caller has the right on both.
func (c *call) subject(right registry.Right, name string) (string, error) {
	qualified := subjectname.Clean(c.Qualify(name))
	if name == "" || qualified == "" || !utf8.ValidString(qualified) || strings.ContainsFunc(qualified, unicode.IsControl) {
		return "", invalid("subject", "it is missing or has a control character")
	}
	subject := c.schemas().KeySubject(qualified)
	return subject, cmp.Or(c.require(right, qualified), c.require(right, subject))
}

// dekID returns the data key that the path and the query name. Its version is 0
// if the path has none.
func (c *call) dekID(right registry.Right) (id keyset.DEKID, err error) {
	id.KEK = c.Var("kek")
	if id.Subject, err = c.subject(right, c.Var("subject")); err != nil {
		return id, err
	}
	if id.Algorithm, err = keyset.ParseAlgorithm(c.Query("algorithm")); err != nil {
		return id, httpd.Errorf(http.StatusBadRequest, "Invalid algorithm: %v.", err)
	}
	id.Version, err = rest.ParseVersion(c.Var("version"))
	return id, err
}

// selection is a KEK with some versions of one data key, oldest first.
type selection struct {
	kek  keyset.KEK
	deks []keyset.DEK
}

// selectDEKs returns the version that id names, or all for version 0. With
// deleted, soft-deleted keys count. It fails if there is none.
func selectDEKs(keys *keyset.Set, id keyset.DEKID, deleted bool) (selection, error) {
	kek, err := kekIn(keys, id.KEK, deleted)
	if err != nil {
		return selection{}, err
	}
	deks := slices.DeleteFunc(keys.Versions(id), func(dek keyset.DEK) bool {
		return dek.Deleted && !deleted || id.Version > 0 && dek.Version != id.Version
	})
	if len(deks) == 0 {
		return selection{}, notFound(keyset.Name{DEK: id})
	}
	if id.Version == keyset.Latest {
		deks = deks[len(deks)-1:]
	}
	return selection{kek, deks}, nil
}

// subjectsUnder lists the subjects with a data key under a KEK that the caller may read.
func (c *call) subjectsUnder(keys *keyset.Set, kek string) (subjects []string) {
	deleted := c.Flag("deleted")
	for dek := range keys.Under(kek) {
		if (deleted || !dek.Deleted) && c.Allows(registry.Read, dek.Subject) {
			subjects = append(subjects, dek.Subject)
		}
	}
	return slices.Compact(subjects)
}

func listSubjects(c *call) (any, error) {
	return freshest(c.Context(), c.Registry, func(keys *keyset.Set) (any, error) {
		kek, err := kekIn(keys, c.Var("kek"), c.Flag("deleted"))
		return httpd.Page(c.Call, slices.Values(c.subjectsUnder(keys, kek.Name)), httpd.Unbounded), err
	})
}

func listVersions(c *call) (any, error) {
	id, err := c.dekID(registry.Read)
	if err != nil {
		return nil, err
	}
	deleted := c.Flag("deleted")
	return freshest(c.Context(), c.Registry, func(keys *keyset.Set) (any, error) {
		var versions []int
		for _, dek := range keys.Versions(id) {
			if deleted || !dek.Deleted {
				versions = append(versions, dek.Version)
			}
		}
		_, err := kekIn(keys, id.KEK, deleted)
		return httpd.Page(c.Call, slices.Values(versions), httpd.Unbounded), err
	})
}

func (r *Registry) findDEK(ctx context.Context, id keyset.DEKID, deleted bool) (selection, error) {
	return find(ctx, r, func(keys *keyset.Set) (selection, error) { return selectDEKs(keys, id, deleted) })
}

// getDEK adds the plain key under a shared KEK for a caller who may decrypt. Others
// get the wrapped key alone, which is of use to those who may call the KMS.
func getDEK(c *call) (any, error) {
	id, err := c.dekID(registry.Read)
	if err != nil {
		return nil, err
	}
	id.Version = cmp.Or(id.Version, 1)
	found, err := c.findDEK(c.Context(), id, c.Flag("deleted"))
	if err != nil {
		return nil, err
	}
	dek := found.deks[0]
	if !found.kek.Shared || !c.Principal.MayDecrypt(dek.Subject) {
		return dek, nil
	}
	plain, err := c.unwrap(c.Context(), found.kek, dek.Wrapped)
	if err != nil {
		return nil, err
	}
	return c.release(dek, plain), nil
}

func (c *call) release(dek keyset.DEK, plain []byte) keyset.DEK {
	c.Audit(keyReleased, "key", dek.String())
	dek.Plain = plain
	return dek
}

// A key keeps its timestamp through a soft delete and back, so that neither
// postpones its expiry.

func deleteDEKs(c *call) (any, error) {
	if c.Flag("permanent") {
		return destroyDEKs(c)
	}
	return nil, c.markDEKs(true)
}

func undeleteDEKs(c *call) (any, error) { return nil, c.markDEKs(false) }

func (c *call) markDEKs(deleted bool) error {
	id, err := c.dekID(registry.Write)
	if err != nil {
		return err
	}
	return c.write(func(keys *keyset.Set) (records []keyset.Record, err error) {
		found, err := selectDEKs(keys, id, true)
		if found.kek.Deleted && !deleted {
			return nil, httpd.Errorf(keyset.CodeKEKDeleted, "KEK %q must be undeleted first.", id.KEK)
		}
		for _, dek := range found.deks {
			if dek.Deleted != deleted {
				dek.Deleted = deleted
				records = append(records, dek.Record())
			}
		}
		return records, err
	})
}

// destroyDEKs deletes for good. Confluent's answer has no body, so what that made
// unreadable is said in a header and in the log.
func destroyDEKs(c *call) (any, error) {
	id, err := c.dekID(registry.Admin)
	if err != nil {
		return nil, err
	}
	var loss string
	err = c.write(func(keys *keyset.Set) (records []keyset.Record, err error) {
		found, err := selectDEKs(keys, id, true)
		if err != nil {
			return nil, err
		}
		loss = keyset.Loss(found.deks)
		for _, dek := range found.deks {
			if !dek.Deleted {
				return nil, httpd.Errorf(keyset.CodeNotSoftDeleted, "The key must be soft-deleted first. Deleting it for good then makes %s unreadable.", loss)
			}
			records = append(records, keys.Tombstones(keyset.Name{DEK: dek.DEKID})...)
		}
		return records, nil
	})
	if err != nil {
		return nil, err
	}
	c.config.Logger.Warn("a data key was deleted for good", "unreadable", loss)
	c.Header().Set("Warning", "299 kanon "+strconv.QuoteToASCII(fmt.Sprintf("This made %s unreadable.", loss)))
	return nil, nil
}
