package registry

import (
	"encoding/base64"
	"strconv"

	"github.com/kanon/kanon/internal/base/jsontree"
)

// entry is a Record that has been understood.
type entry struct {
	key entryKey
	// rawKey holds the key's bytes if they are not the canonical ones. Other
	// registries write the same key with its members in another order, or with more.
	rawKey    string
	tombstone bool
	// void marks the loser of a race between Redpanda's writers.
	void bool
	// value has the type that the key's kind decodes to. A tombstone has none.
	value any
}

// entryKey is a key whatever its bytes. For a context, subject is the context's
// name; for an association it is the whole key.
type entryKey struct {
	kind    *kind
	subject string
	version int
}

// version returns the value of a SCHEMA entry, and otherwise nil.
func (e entry) version() *Version {
	v, _ := e.value.(*Version)
	return v
}

func versionEntry(v *Version) entry {
	return entry{key: entryKey{schemaKind, v.Subject, v.Number}, value: v}
}

func scopeEntry(kind *kind, subject string, value any) entry {
	return entry{key: entryKey{kind: kind, subject: subject}, value: value}
}

func tombstone(kind *kind, subject string) entry {
	return entry{key: entryKey{kind: kind, subject: subject}, tombstone: true}
}

func versionTombstone(v *Version) entry {
	return entry{key: entryKey{schemaKind, v.Subject, v.Number}, tombstone: true}
}

// append appends the canonical key, which has exactly the bytes that Confluent writes.
func (k entryKey) append(dst []byte) []byte {
	switch {
	case k.kind.ownKey != "":
		return append(dst, k.kind.ownKey...)
	case k.kind == associationKind:
		return append(dst, k.subject...)
	}
	dst = appendAll(dst, `{"keytype":"`, k.kind.keytype, `"`)
	if k.kind == contextKind {
		dst = jsontree.AppendString(append(dst, `,"tenant":"default","context":`...), k.subject)
	} else if k.subject != "" {
		dst = jsontree.AppendString(append(dst, `,"subject":`...), k.subject)
	}
	if k.kind == schemaKind {
		return append(appendInt(dst, `,"version":`, k.version), `,"magic":1}`...)
	}
	return append(dst, `,"magic":0}`...)
}

func (k entryKey) bytes() string { return string(k.append(nil)) }

func (e entry) keyBytes() string {
	if e.rawKey != "" {
		return e.rawKey
	}
	return e.key.bytes()
}

func (e entry) record() Record {
	record := Record{Key: []byte(e.rawKey)}
	if e.rawKey == "" {
		record.Key = e.key.append(make([]byte, 0, 64+len(e.key.subject)))
	}
	if !e.tombstone {
		record.Value = e.key.kind.encode(e)
	}
	return record
}

func (v *Version) value() []byte {
	dst := make([]byte, 0, len(v.Text)+len(v.Text)/4+len(v.Subject)+640)
	dst = jsontree.AppendString(append(dst, `{"subject":`...), v.Subject)
	dst = appendInt(appendInt(dst, `,"version":`, v.Number), `,"id":`, v.ID)
	if v.storedGUID {
		dst = append(base64.StdEncoding.AppendEncode(append(dst, `,"md5":"`...), v.GUID[:]), '"')
	}
	appendType := func() { dst = jsontree.AppendString(append(dst, `,"schemaType":`...), string(v.Type)) }
	if !v.sortedKeys {
		appendType()
	}
	dst = jsontree.AppendString(append(v.AppendExtras(dst), `,"schema":`...), v.Text)
	if v.sortedKeys {
		appendType()
	}
	return append(strconv.AppendBool(append(dst, `,"deleted":`...), v.Deleted), '}')
}

// AppendExtras appends the JSON members for references, metadata and rules,
// each after a comma, if there are any. It is exported only for Kanon's own packages.
func (d *Definition) AppendExtras(dst []byte) []byte {
	if len(d.References) > 0 {
		dst = jsontree.AppendAny(append(dst, `,"references":`...), d.References)
	}
	if d.Metadata != nil {
		dst = jsontree.AppendAny(append(dst, `,"metadata":`...), d.Metadata)
	}
	if d.RuleSet != nil {
		dst = jsontree.AppendAny(append(dst, `,"ruleSet":`...), d.RuleSet)
	}
	return dst
}

func appendInt(dst []byte, prefix string, n int) []byte {
	return strconv.AppendInt(append(dst, prefix...), int64(n), 10)
}
