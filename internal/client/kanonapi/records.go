package kanonapi

import "encoding/json"

// OwnContext holds no schemas. Kanon keeps notes about the registry itself as
// the settings of subjects in it, which other registries store and ignore. They
// are no part of a backup.
const OwnContext = ".__KANON"

// StandbyScope has the mode READONLY while the registry is a standby, READWRITE
// once it has been promoted, and none otherwise. Only a restore can write it.
const StandbyScope = ":" + OwnContext + ":standby"

// The types of record in the schemas topic that the tools read or make.
const (
	SchemaRecord      = "SCHEMA"
	ConfigRecord      = "CONFIG"
	ModeRecord        = "MODE"
	ContextRecord     = "CONTEXT"
	AssociationRecord = "ASSOC"
	// OwnRecord is the type under which Kanon hides its own records from other registries.
	OwnRecord = "NOOP"
)

// RecordKey is the part of a record's key that says what the record is about.
type RecordKey struct {
	Type    string `json:"keytype"`
	Subject string `json:"subject"`
	Context string `json:"context"`
	Version int    `json:"version"`
}

// ParseRecordKey reads the key of a record that Kanon has exported.
func ParseRecordKey(key []byte) (parsed RecordKey) {
	_ = json.Unmarshal(key, &parsed) // Any other key is about nothing that the tools know.
	return parsed
}
