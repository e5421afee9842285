package compat

import "github.com/kanon/kanon/schemas"

// Severity says whether a finding refuses a change.
type Severity string

// An Error refuses the change; a Warning is a hazard that is let through.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Finding is one way in which a reader fails a writer.
type Finding struct {
	// Rule is a stable name such as "TYPE_MISMATCH".
	Rule     string   `json:"rule"`
	Severity Severity `json:"severity"`
	// Direction is "" in a warning about the new schema by itself.
	Direction Direction `json:"direction"`
	// Version is the number of the old schema, if it has one.
	Version int `json:"version,omitempty"`
	// Reader names the declared reader that takes the place of the old schema, if one does.
	Reader string `json:"reader,omitempty"`
	// Path is the place in the format's own notation, as Confluent writes it.
	Path string `json:"path"`
	// Position is the nearest place in the new schema's text, if it is known.
	schemas.Position
	// Message is one sentence with the path in single quotes.
	Message string `json:"message"`
	// Detail is the additionalInfo of an Avro verbose message.
	Detail string `json:"-"`
	// Fix is one sentence on what to change.
	Fix string `json:"fix,omitempty"`
	// Example is a record that breaks. If a search gave none, NoExample says
	// whether none exists or none was found, and why.
	Example   *Example `json:"example,omitempty"`
	NoExample string   `json:"noExample,omitempty"`
}

// Example is a record that is valid for the writer and that was seen to fail,
// or to lose or change a value, in the reader's codec.
type Example struct {
	// JSON is the record as text; Hex is its bytes, unframed.
	JSON string `json:"json"`
	Hex  string `json:"hex"`
	// Message is the record's type, in Protobuf only.
	Message string `json:"message,omitempty"`
	// Outcome says what happened when the reader met the record.
	Outcome string `json:"outcome"`
}

// Report is the verdict on a change.
type Report struct {
	Compatible bool `json:"compatible"`
	// Repaired is a schema like the new one that passed the same check.
	Repaired string `json:"repaired,omitempty"`
	// Findings lists errors before warnings, and is never nil.
	Findings []Finding `json:"findings"`
}
