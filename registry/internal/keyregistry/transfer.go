package keyregistry

import (
	"bytes"
	"cmp"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/keyset"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/httpd"
)

// exportKeys answers with all keys or refuses, so that no backup lacks a part.
func exportKeys(c *call) (any, error) {
	// A node that was never given rights on the keys topic must still be backed up.
	if c.log.Denied(c.Context()) && !c.anySchemaEncrypts() {
		return keyset.NewSet().List(), nil
	}
	return freshest(c.Context(), c.Registry, func(keys *keyset.Set) (any, error) {
		list := keys.List()
		for _, kek := range list.KEKs {
			if !c.shown(kek).SameSettings(kek) {
				return nil, httpd.Errorf(registry.CodeForbidden, "KEK %q has kmsProps, so copying the keys needs the admin right on %q.", kek.Name, subjectname.AllContexts)
			}
		}
		for _, dek := range list.DEKs {
			if !c.Allows(registry.Read, dek.Subject) {
				return nil, c.require(registry.Read, subjectname.AllContexts)
			}
		}
		return list, nil
	})
}

func (r *Registry) anySchemaEncrypts() bool {
	for version := range r.schemas().Schemas(subjectname.AllContexts, true, false) {
		if len(keyset.Needed(version.Subject, version.RuleSet, version.Metadata)) > 0 {
			return true
		}
	}
	return false
}

// importKeys stores records with their timestamps. Only a standby, which mirrors
// another registry, lets them replace or remove a key.
func importKeys(c *call) (any, error) {
	if err := c.requireAdmin(); err != nil {
		return nil, err
	}
	var records []keyset.Record
	if err := c.DecodeBody(&records); err != nil {
		return nil, err
	}
	wanted := keyset.NewSet()
	var names []keyset.Name
	for _, record := range records {
		name, err := keyset.ParseName(record.Key)
		if err = cmp.Or(err, wanted.Apply(record)); err != nil {
			return nil, invalid("record", err)
		}
		if record.Timestamp < 0 {
			return nil, invalid("record", "its timestamp is negative")
		}
		names = append(names, name)
	}
	return nil, c.write(func(keys *keyset.Set) (changes []keyset.Record, err error) {
		standby := c.schemas().RequirePrimary() != nil
		if err := wanted.Conflict(keys); err != nil && !standby {
			return nil, httpd.Errorf(keyset.CodeExists, "Nothing was stored: %v.", err)
		}
		keks, deks := keys.Counts()
		for _, name := range names {
			held, record := keys.Current(name), wanted.Current(name)
			switch {
			case bytes.Equal(held.Value, record.Value):
				continue
			case record.Value == nil && !standby:
				return nil, invalid("record", "only a standby takes a tombstone")
			case record.Value == nil:
				changes = append(changes, keys.Tombstones(name)...)
				continue
			case held.Value == nil && name.KEK != "":
				keks++
			case held.Value == nil:
				deks++
			}
			changes = append(changes, record)
		}
		return changes, cmp.Or(c.requireRoom(keks, "KEKs"), c.requireRoom(deks, "data keys"))
	}, "records", len(records))
}
