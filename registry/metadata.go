package registry

import (
	"maps"
	"slices"
	"unicode/utf16"
)

// The metadata properties that the registry itself reads.
const (
	versionProperty  = "confluent:version"
	reservedProperty = "confluent:reserved"
)

// Metadata describes a schema without changing its text.
type Metadata struct {
	Tags       map[string][]string `json:"tags,omitempty"`
	Properties map[string]string   `json:"properties,omitempty"`
	Sensitive  []string            `json:"sensitive,omitempty"`
}

// mergeMetadata lays each metadata over those before it, key by key. The result
// has sorted sets and no empty parts, and is nil if every layer is.
func mergeMetadata(layers ...*Metadata) *Metadata {
	var merged *Metadata
	for _, layer := range layers {
		if layer == nil {
			continue
		}
		if merged == nil {
			merged = &Metadata{}
		}
		for path, tags := range layer.Tags {
			merged.Tags = with(merged.Tags, path, append([]string{}, sortedSet(tags)...))
		}
		for key, value := range layer.Properties {
			merged.Properties = with(merged.Properties, key, value)
		}
		merged.Sensitive = sortedSet(slices.Concat(merged.Sensitive, layer.Sensitive))
	}
	return merged
}

func with[V any](m map[string]V, key string, value V) map[string]V {
	if m == nil {
		m = map[string]V{}
	}
	m[key] = value
	return m
}

func (m *Metadata) property(key string) (string, bool) {
	if m == nil {
		return "", false
	}
	value, ok := m.Properties[key]
	return value, ok
}

// withoutVersion drops confluent:version, and gives nil if nothing else is there.
func (m *Metadata) withoutVersion() *Metadata {
	if m = mergeMetadata(m); m == nil {
		return nil
	}
	if delete(m.Properties, versionProperty); len(m.Properties) == 0 {
		m.Properties = nil
	}
	if m.Tags == nil && m.Properties == nil && m.Sensitive == nil {
		return nil
	}
	return m
}

// appendHashed appends what the metadata adds to a GUID.
func (m *Metadata) appendHashed(dst []byte) []byte {
	if m == nil {
		return dst
	}
	dst = append(dst, 1)
	for _, path := range slices.SortedFunc(maps.Keys(m.Tags), compareUTF16) {
		dst = appendAll(append(dst, path...), m.Tags[path]...)
	}
	return appendAll(appendPairs(dst, m.Properties), m.Sensitive...)
}

func appendAll(dst []byte, texts ...string) []byte {
	for _, text := range texts {
		dst = append(dst, text...)
	}
	return dst
}

func appendPairs(dst []byte, pairs map[string]string) []byte {
	for _, key := range slices.SortedFunc(maps.Keys(pairs), compareUTF16) {
		dst = appendAll(dst, key, pairs[key])
	}
	return dst
}

func sortedSet(texts []string) []string {
	return slices.Compact(slices.SortedFunc(slices.Values(texts), compareUTF16))
}

// compareUTF16 orders strings as Java does, which GUIDs depend on.
func compareUTF16(a, b string) int {
	return slices.Compare(utf16.Encode([]rune(a)), utf16.Encode([]rune(b)))
}
