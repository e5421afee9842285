package keyregistry

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/keyset"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/httpd"
)

// keyIDForms are how the key IDs of the known KMS types start.
var keyIDForms = map[string]struct {
	start   *regexp.Regexp
	example string
}{
	"aws-kms":   {regexp.MustCompile(`^arn:aws[a-z-]*:kms:`), "arn:aws:kms:"},
	"azure-kms": {regexp.MustCompile(`^https://`), "https://"},
	"gcp-kms":   {regexp.MustCompile(`^projects/`), "projects/"},
	"hcvault":   {regexp.MustCompile(`^https?://`), "https:// or http://"},
}

// kekIn returns a KEK, with deleted also a soft-deleted one.
func kekIn(keys *keyset.Set, name string, deleted bool) (keyset.KEK, error) {
	kek, found := keys.KEK(name)
	if !found || kek.Deleted && !deleted {
		return keyset.KEK{}, notFound(keyset.Name{KEK: name})
	}
	return kek, nil
}

func (c *call) findKEK(deleted bool) (keyset.KEK, error) {
	return find(c.Context(), c.Registry, func(keys *keyset.Set) (keyset.KEK, error) { return kekIn(keys, c.Var("kek"), deleted) })
}

// shown hides a KEK's KMS settings from all but admins.
func (c *call) shown(kek keyset.KEK) keyset.KEK {
	if c.requireAdmin() != nil {
		return kek.Redacted()
	}
	return kek
}

func listKEKs(c *call) (any, error) {
	deleted, prefixes := c.Flag("deleted"), c.QueryValues()["subjectPrefix"]
	return freshest(c.Context(), c.Registry, func(keys *keyset.Set) (any, error) {
		names := slices.DeleteFunc(keys.Names(), func(name string) bool {
			kek, _ := keys.KEK(name)
			return kek.Deleted && !deleted || len(prefixes) > 0 && !c.anyStartsWith(c.subjectsUnder(keys, name), prefixes)
		})
		return httpd.Page(c.Call, slices.Values(names), httpd.Unbounded), nil
	})
}

func (c *call) anyStartsWith(subjects, prefixes []string) bool {
	for _, prefix := range prefixes {
		prefix, everywhere := strings.CutPrefix(c.Qualify(prefix), subjectname.AllContexts)
		for _, subject := range subjects {
			if everywhere {
				_, subject = subjectname.Split(subject)
			}
			if strings.HasPrefix(subject, subjectname.Clean(prefix)) {
				return true
			}
		}
	}
	return false
}

func getKEK(c *call) (any, error) {
	kek, err := c.findKEK(c.Flag("deleted"))
	return c.shown(kek), err
}

func createKEK(c *call) (any, error) {
	var kek keyset.KEK
	if err := c.DecodeBody(&kek); err != nil {
		return nil, err
	}
	if err := prepareKEK(&kek); err != nil {
		return nil, err
	}
	if kek.Shared || kek.Deleted || len(kek.KMSProps) > 0 {
		if err := c.requireAdmin(); err != nil {
			return nil, err
		}
	}
	if !c.Principal.WritesSomeSubject() {
		return nil, httpd.Errorf(registry.CodeForbidden, "This needs the right to register under some subject.")
	}
	if err := c.testSharing(kek); err != nil {
		return nil, err
	}
	err := c.write(func(keys *keyset.Set) ([]keyset.Record, error) {
		count, _ := keys.Counts()
		held, found := keys.KEK(kek.Name)
		switch {
		case !found:
			return []keyset.Record{kek.Record()}, c.requireRoom(count+1, "KEKs")
		case held.Deleted == kek.Deleted || !held.SameSettings(kek) || c.requireAdmin() != nil:
			return nil, exists(keyset.Name{KEK: kek.Name}, held.Deleted)
		default:
			// Creating the same KEK again undoes its soft delete.
			return []keyset.Record{kek.Record()}, nil
		}
	}, "kek", kek.Name)
	return kek, err
}

// prepareKEK checks a new KEK, and gives it the form in which it is stored.
func prepareKEK(kek *keyset.KEK) error {
	if err := keyset.CheckName(kek.Name); err != nil {
		return invalid("name", err)
	}
	switch form, known := keyIDForms[kek.KMSType]; {
	case kek.KMSKeyID == "":
		return invalid("kmsKeyId", "it is missing")
	case kek.KMSType == "":
		return invalid("kmsType", "it is missing")
	case known && !form.start.MatchString(kek.KMSKeyID):
		return invalid("kmsKeyId", fmt.Sprintf("for %s it starts with %s", kek.KMSType, form.example))
	}
	for _, cloud := range []string{"aws", "azure", "gcp"} {
		if strings.HasPrefix(strings.ToLower(kek.KMSType), cloud) {
			kek.KMSType = cloud + "-kms"
		}
	}
	if kek.KMSProps == nil {
		kek.KMSProps = map[string]string{}
	}
	kek.Timestamp = time.Now().UnixMilli()
	return nil
}

func (c *call) testSharing(kek keyset.KEK) error {
	if kek.Shared && c.Flag("testSharing") {
		return c.tryKMS(c.Context(), kek)
	}
	return nil
}

// optional is a field of an update: absent keeps the value, and null clears it.
type optional[T any] struct {
	given bool
	value T
}

func (o *optional[T]) UnmarshalJSON(text []byte) error {
	o.given = true
	return json.Unmarshal(text, &o.value)
}

func (o optional[T]) or(kept T) T {
	if o.given {
		return o.value
	}
	return kept
}

type kekUpdate struct {
	KMSProps optional[map[string]string] `json:"kmsProps"`
	Doc      optional[string]            `json:"doc"`
	Shared   optional[bool]              `json:"shared"`
}

func (u kekUpdate) on(kek keyset.KEK) keyset.KEK {
	kek.KMSProps, kek.Doc, kek.Shared = u.KMSProps.or(kek.KMSProps), u.Doc.or(kek.Doc), u.Shared.or(kek.Shared)
	if kek.KMSProps == nil {
		kek.KMSProps = map[string]string{}
	}
	return kek
}

func updateKEK(c *call) (any, error) {
	if err := c.requireAdmin(); err != nil {
		return nil, err
	}
	var update kekUpdate
	if err := c.DecodeBody(&update); err != nil {
		return nil, err
	}
	kek, err := c.findKEK(false)
	if err != nil {
		return nil, err
	}
	if err := c.testSharing(update.on(kek)); err != nil {
		return nil, err
	}
	err = c.write(func(keys *keyset.Set) ([]keyset.Record, error) {
		held, err := kekIn(keys, c.Var("kek"), false)
		kek = update.on(held)
		if err != nil || kek.SameSettings(held) {
			return nil, err
		}
		kek.Timestamp = time.Now().UnixMilli()
		return []keyset.Record{kek.Record()}, nil
	})
	return kek, err
}

func testKEK(c *call) (any, error) {
	if err := c.requireAdmin(); err != nil {
		return nil, err
	}
	kek, err := c.findKEK(false)
	if err != nil {
		return nil, err
	}
	if !kek.Shared {
		return nil, invalid("shared", "the registry calls the KMS only of a KEK that is shared")
	}
	return kek, c.tryKMS(c.Context(), kek)
}

func deleteKEK(c *call) (any, error) {
	permanent := c.Flag("permanent")
	return nil, c.changeKEK(func(keys *keyset.Set, kek keyset.KEK) ([]keyset.Record, error) {
		for dek := range keys.Under(kek.Name) {
			if permanent || !dek.Deleted {
				return nil, httpd.Errorf(keyset.CodeHasDEKs, "The KEK still wraps data keys, such as %s; delete those first.", dek.DEKID)
			}
		}
		switch {
		case !permanent:
			return markKEK(kek, true), nil
		case !kek.Deleted:
			return nil, httpd.Errorf(keyset.CodeNotSoftDeleted, "KEK %q must be soft-deleted before it is deleted for good.", kek.Name)
		default:
			return keys.Tombstones(keyset.Name{KEK: kek.Name}), nil
		}
	})
}

func undeleteKEK(c *call) (any, error) {
	return nil, c.changeKEK(func(_ *keyset.Set, kek keyset.KEK) ([]keyset.Record, error) { return markKEK(kek, false), nil })
}

// changeKEK lets an admin write on the path's KEK, which may be soft-deleted.
func (c *call) changeKEK(decide func(*keyset.Set, keyset.KEK) ([]keyset.Record, error)) error {
	if err := c.requireAdmin(); err != nil {
		return err
	}
	return c.write(func(keys *keyset.Set) ([]keyset.Record, error) {
		kek, err := kekIn(keys, c.Var("kek"), true)
		if err != nil {
			return nil, err
		}
		return decide(keys, kek)
	})
}

// markKEK returns the records that leave a KEK soft-deleted, or not.
func markKEK(kek keyset.KEK, deleted bool) []keyset.Record {
	if kek.Deleted == deleted {
		return nil
	}
	kek.Deleted, kek.Timestamp = deleted, time.Now().UnixMilli()
	return []keyset.Record{kek.Record()}
}
