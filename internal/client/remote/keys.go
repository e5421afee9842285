package remote

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/keyset"
)

const (
	keksPath = "/dek-registry/v1/keks"
	// ownKeysPath is Kanon's route for all keys at once.
	ownKeysPath = "/kanon/v1/keys"
)

func kekPath(name string) string { return keksPath + "/" + subjectname.Segment(name) }

// dekPath names one version, or all of them if id has none.
func dekPath(id keyset.DEKID) string {
	path := kekPath(id.KEK) + "/deks/" + subjectname.Segment(id.Subject)
	if id.Version != 0 {
		path += "/versions/" + strconv.Itoa(id.Version)
	}
	return path
}

func dekQuery(id keyset.DEKID, name string, on bool) url.Values {
	query := url.Values{"algorithm": {string(id.Algorithm)}}
	if on {
		query.Set(name, "true")
	}
	return query
}

// KEK returns a key-encryption key, with deleted also a soft-deleted one.
func (c *Client) KEK(ctx context.Context, name string, deleted bool) (kek keyset.KEK, err error) {
	err = c.get(ctx, kekPath(name), flag("deleted", deleted), &kek)
	return kek, err
}

// CreateKEK registers a key-encryption key. With test, the registry first tries
// the KMS of a shared one.
func (c *Client) CreateKEK(ctx context.Context, kek keyset.KEK, test bool) (created keyset.KEK, err error) {
	kek.Timestamp = 0
	err = c.do(ctx, http.MethodPost, keksPath, flag("testSharing", test), kek, &created)
	return created, err
}

// UpdateKEK changes the fields that are named: kmsProps, doc or shared. With
// test, the registry first tries the KMS of a KEK that will be shared.
func (c *Client) UpdateKEK(ctx context.Context, name string, fields map[string]any, test bool) error {
	return c.do(ctx, http.MethodPut, kekPath(name), flag("testSharing", test), fields, nil)
}

// DeleteKEK soft-deletes a key-encryption key, or removes one that is soft-deleted.
func (c *Client) DeleteKEK(ctx context.Context, name string, permanent bool) error {
	return c.do(ctx, http.MethodDelete, kekPath(name), flag("permanent", permanent), nil, nil)
}

// UndeleteKEK undoes a soft delete.
func (c *Client) UndeleteKEK(ctx context.Context, name string) error {
	return c.do(ctx, http.MethodPost, kekPath(name)+"/undelete", nil, nil, nil)
}

// DEK returns a data key, with deleted also a soft-deleted one.
func (c *Client) DEK(ctx context.Context, id keyset.DEKID, deleted bool) (dek keyset.DEK, err error) {
	err = c.get(ctx, dekPath(id), dekQuery(id, "deleted", deleted), &dek)
	return dek, err
}

// CreateDEK stores a data key. The registry makes one if dek has no key material.
// With rewrap, it takes the place of the stored form of the same key.
func (c *Client) CreateDEK(ctx context.Context, dek keyset.DEK, rewrap bool) (created keyset.DEK, err error) {
	request := map[string]any{"subject": dek.Subject, "version": dek.Version, "algorithm": dek.Algorithm, "deleted": dek.Deleted}
	if dek.Wrapped != "" {
		request["encryptedKeyMaterial"] = dek.Wrapped
	}
	err = c.do(ctx, http.MethodPost, dekPath(keyset.DEKID{KEK: dek.KEK, Subject: dek.Subject}), flag("rewrap", rewrap), request, &created)
	if Status(err) == http.StatusMethodNotAllowed {
		// Confluent's older registries take the subject from the body.
		err = c.do(ctx, http.MethodPost, kekPath(dek.KEK)+"/deks", nil, request, &created)
	}
	return created, err
}

// DeleteDEK is DeleteKEK for a data key. Version 0 stands for all its versions.
func (c *Client) DeleteDEK(ctx context.Context, id keyset.DEKID, permanent bool) error {
	return c.do(ctx, http.MethodDelete, dekPath(id), dekQuery(id, "permanent", permanent), nil, nil)
}

// UndeleteDEK undoes a soft delete. Version 0 stands for all versions.
func (c *Client) UndeleteDEK(ctx context.Context, id keyset.DEKID) error {
	return c.do(ctx, http.MethodPost, dekPath(id)+"/undelete", dekQuery(id, "", false), nil, nil)
}

// Keys returns all keys of a registry, soft-deleted ones included, with no plain
// key material. A registry without a key registry has none. Kanon refuses a
// caller from whom it would have to hide any part of them.
func (c *Client) Keys(ctx context.Context) (keys keyset.List, err error) {
	err = c.get(ctx, ownKeysPath, nil, &keys)
	if !IsAbsent(err) && !c.forbidsAsForeign(ctx, err) {
		return keys, err
	}
	keys.KEKs, err = c.KEKs(ctx)
	if IsAbsent(err) && len(keys.KEKs) == 0 {
		return keyset.List{}, nil
	}
	for i := 0; i < len(keys.KEKs) && err == nil; i++ {
		var deks []keyset.DEK
		deks, err = c.DEKs(ctx, keys.KEKs[i].Name)
		keys.DEKs = append(keys.DEKs, deks...)
	}
	return keys, err
}

// KEKs returns the key-encryption keys in order, soft-deleted ones included.
func (c *Client) KEKs(ctx context.Context) ([]keyset.KEK, error) {
	var names []string
	err := c.get(ctx, keksPath, flag("deleted", true), &names)
	keks := make([]keyset.KEK, len(names))
	for i := 0; i < len(names) && err == nil; i++ {
		keks[i], err = c.KEK(ctx, names[i], true)
	}
	return keks, err
}

// DEKs returns a KEK's data keys in order, soft-deleted ones included, with no
// plain key material.
func (c *Client) DEKs(ctx context.Context, kek string) (deks []keyset.DEK, err error) {
	var subjects []string
	if err := c.get(ctx, kekPath(kek)+"/deks", flag("deleted", true), &subjects); err != nil {
		return nil, err
	}
	var mu sync.Mutex
	err = Each(ctx, subjects, func(ctx context.Context, subject string) error {
		for _, algorithm := range keyset.Algorithms {
			found, err := c.VersionsOfDEK(ctx, keyset.DEKID{KEK: kek, Subject: subject, Algorithm: algorithm})
			if err != nil {
				return err
			}
			mu.Lock()
			deks = append(deks, found...)
			mu.Unlock()
		}
		return nil
	})
	slices.SortFunc(deks, func(a, b keyset.DEK) int { return a.Compare(b.DEKID) })
	// A subject and its alias both lead to the same keys.
	return slices.CompactFunc(deks, func(a, b keyset.DEK) bool { return a.DEKID == b.DEKID }), err
}

// VersionsOfDEK is DEKs for one data key. It ignores the version in id.
func (c *Client) VersionsOfDEK(ctx context.Context, id keyset.DEKID) (deks []keyset.DEK, err error) {
	id.Version = 0
	var versions []int
	if err := c.get(ctx, dekPath(id)+"/versions", dekQuery(id, "deleted", true), &versions); err != nil {
		return nil, err
	}
	for _, id.Version = range versions {
		dek, err := c.DEK(ctx, id, true)
		if err != nil {
			return nil, err
		}
		dek.Plain = nil
		deks = append(deks, dek)
	}
	return deks, nil
}

// ImportKeys gives a Kanon server records of a keys topic, with their
// timestamps, in one write.
func (c *Client) ImportKeys(ctx context.Context, records []keyset.Record) error {
	return c.do(ctx, http.MethodPost, ownKeysPath, nil, records, nil)
}
