package registry

import (
	"crypto/md5"
	"encoding/hex"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/kanon/kanon/schemas"
)

// Latest is the version number that stands for a subject's highest live version.
const Latest = -1

// Version is one version of a subject. It must not be changed.
type Version struct {
	Subject string
	Number  int
	ID      int
	// Deleted marks a soft-deleted version.
	Deleted bool
	// deletedWithSubject says that only a DELETE_SUBJECT record marks it deleted.
	deletedWithSubject bool
	// Timestamp is the time of the version's record, in milliseconds.
	Timestamp int64
	*Content

	context string
	offset  int64
}

// Content is what an ID stands for. Versions with one ID share it.
type Content struct {
	Definition
	GUID GUID

	// storedGUID says that the GUID came with the record, as it does where
	// Confluent encrypted sensitive properties.
	storedGUID bool
	// sortedKeys says that Karapace wrote the text, and so sorted its keys.
	sortedKeys bool
	parsed     atomic.Pointer[parsedContent]
}

// besideItsContent copies a version and its content into one allocation, which
// spares each read and each garbage collection a cache miss.
func (v Version) besideItsContent() *Version {
	both := &struct {
		version Version
		content Content
	}{v, Content{Definition: v.Definition, GUID: v.GUID, storedGUID: v.storedGUID, sortedKeys: v.sortedKeys}}
	both.version.Content = &both.content
	return &both.version
}

// Definition is a schema with everything that is part of its identity.
type Definition struct {
	Type       schemas.Type
	Text       string
	References []Reference
	Metadata   *Metadata
	RuleSet    *RuleSet
}

// equal is stricter than equal GUIDs, which ignore the format and the borders
// between strings.
func (d *Definition) equal(other *Definition) bool {
	return d.Type == other.Type && d.Text == other.Text && slices.Equal(d.References, other.References) &&
		reflect.DeepEqual(d.Metadata, other.Metadata) && reflect.DeepEqual(d.RuleSet, other.RuleSet)
}

func newContent(d Definition) *Content { return &Content{Definition: d, GUID: d.guid()} }

// GUID identifies a Definition in every context and registry.
type GUID [md5.Size]byte

// ParseGUID reads the form that String writes.
func ParseGUID(text string) (guid GUID, ok bool) {
	raw, err := hex.DecodeString(strings.ReplaceAll(text, "-", ""))
	copy(guid[:], raw)
	return guid, err == nil && strings.EqualFold(guid.String(), text)
}

// Append appends the GUID as 8-4-4-4-12 hexadecimal digits.
func (g GUID) Append(dst []byte) []byte {
	dst = hex.AppendEncode(dst, g[:4])
	for _, group := range [...][]byte{g[4:6], g[6:8], g[8:10], g[10:]} {
		dst = hex.AppendEncode(append(dst, '-'), group)
	}
	return dst
}

func (g GUID) String() string { return string(g.Append(nil)) }
