// Package contract holds what a registry stores beside a schema's text: its
// references, its metadata and its rules. The types have the JSON form of the
// REST API, and servers, serializers and tools all share them.
package contract

import (
	"slices"
	"unicode/utf16"
)

// Reference gives a registered schema a name inside another: an Avro full name,
// a Protobuf import path or a JSON Schema $ref.
type Reference struct {
	Name string `json:"name"`
	// Subject lies in the context of the referring schema, unless it names one.
	Subject string `json:"subject"`
	// Version may be -1 in a request, which stands for the latest version.
	Version int `json:"version"`
}

// Compare orders strings by their UTF-16 code units, as Java does. Tags, keys
// and normalized references are kept in this order, because GUIDs depend on it.
func Compare(a, b string) int {
	return slices.Compare(utf16.Encode([]rune(a)), utf16.Encode([]rune(b)))
}

func sortedSet(texts []string) []string {
	return slices.Compact(slices.SortedFunc(slices.Values(texts), Compare))
}
