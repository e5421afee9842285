package contract

import "slices"

// Metadata describes a schema without changing its text.
type Metadata struct {
	// Tags maps patterns of fields' full names to the tags that those fields get.
	Tags       map[string][]string `json:"tags,omitempty"`
	Properties map[string]string   `json:"properties,omitempty"`
	// Sensitive names the properties whose values are secret.
	Sensitive []string `json:"sensitive,omitempty"`
}

// Property returns one property, and whether it is set. The receiver may be nil.
func (m *Metadata) Property(key string) (string, bool) {
	if m == nil {
		return "", false
	}
	value, ok := m.Properties[key]
	return value, ok
}

// MergeMetadata lays each metadata over those before it, key by key. The result
// is a copy with sorted sets and no empty parts, or nil if every layer is nil.
func MergeMetadata(layers ...*Metadata) *Metadata {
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
