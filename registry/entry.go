package registry

import (
	"encoding/base64"
	"strconv"

	"github.com/kanon/kanon/internal/base/jsontree"
)

// entry is a Record that has been understood. Its key's kind says which of the
// value fields is set; a tombstone has none.
type entry struct {
	key entryKey
	// spelling holds the key's bytes, unless they are the canonical ones.
	spelling  string
	tombstone bool
	// void marks the loser of a race between Redpanda's writers.
	void bool

	version     *Version
	config      *Config
	mode        Mode
	association *Association
	upTo        int
	highestIDs  map[string]int
	strict      []string
}

// entryKind is a keytype, or for Kanon's own records the whole key.
type entryKind string

const (
	schemaKind        entryKind = "SCHEMA"
	configKind        entryKind = "CONFIG"
	modeKind          entryKind = "MODE"
	contextKind       entryKind = "CONTEXT"
	associationKind   entryKind = "ASSOC"
	deleteSubjectKind entryKind = "DELETE_SUBJECT"
	clearSubjectKind  entryKind = "CLEAR_SUBJECT"
	noopKind          entryKind = "NOOP"

	// Kanon's own state lives under further spellings of the NOOP key. Compaction
	// sees separate keys, and other registries see a NOOP and ignore its value.
	highestIDsKind entryKind = `{"keytype":"NOOP","magic":0} `
	strictKind     entryKind = `{"keytype":"NOOP","magic":0}  `
)

// removable reports whether a tombstone takes back what the kind's values state.
func (k entryKind) removable() bool {
	return k == schemaKind || k == configKind || k == modeKind || k == contextKind
}

// entryKey is a key whatever its spelling. For a context, subject is the
// context's name; for an association it is the key's bytes.
type entryKey struct {
	kind    entryKind
	subject string
	version int
}

// ownValue is the value of Kanon's own records.
type ownValue struct {
	Version    int            `json:"version"`
	HighestIDs map[string]int `json:"highestIds,omitempty"`
	Strict     []string       `json:"strict,omitempty"`
}

const ownValueVersion = 1

func versionEntry(v *Version) entry {
	return entry{key: entryKey{schemaKind, v.Subject, v.Number}, version: v}
}

func tombstone(kind entryKind, subject string) entry {
	return entry{key: entryKey{kind: kind, subject: subject}, tombstone: true}
}

func versionTombstone(v *Version) entry {
	return entry{key: entryKey{schemaKind, v.Subject, v.Number}, tombstone: true}
}

// append appends the key exactly as Confluent spells it.
func (k entryKey) append(dst []byte) []byte {
	switch k.kind {
	case highestIDsKind, strictKind:
		return append(dst, k.kind...)
	case associationKind:
		return append(dst, k.subject...)
	}
	dst = appendAll(dst, `{"keytype":"`, string(k.kind), `"`)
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
	if e.spelling != "" {
		return e.spelling
	}
	return e.key.bytes()
}

func (e entry) record() Record {
	record := Record{Key: []byte(e.spelling)}
	if e.spelling == "" {
		record.Key = e.key.append(nil)
	}
	if !e.tombstone {
		record.Value = e.value()
	}
	return record
}

func (e entry) value() []byte {
	type scoped struct {
		Subject string `json:"subject,omitempty"`
		*Config
		Mode    Mode `json:"mode,omitempty"`
		Version int  `json:"version,omitempty"`
	}
	switch e.key.kind {
	case schemaKind:
		return e.version.value()
	case contextKind:
		return append(jsontree.AppendString([]byte(`{"tenant":"default","context":`), e.key.subject), '}')
	case associationKind:
		return e.association.stored
	case highestIDsKind, strictKind:
		return jsontree.AppendAny(nil, ownValue{ownValueVersion, e.highestIDs, e.strict})
	default:
		return jsontree.AppendAny(nil, scoped{e.key.subject, e.config, e.mode, e.upTo})
	}
}

func (v *Version) value() []byte {
	dst := make([]byte, 0, len(v.Text)+len(v.Text)/4+512)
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
// each after a comma, if there are any.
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
