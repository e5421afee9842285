package kanonapi

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// The types of events about versions. Every other type names a setting and ends
// in ".changed", as "config.changed", "mode.changed" and "strict.changed" do.
const (
	VersionRegistered = "version.registered"
	// VersionDeleted is a soft delete, and VersionRemoved a permanent one.
	VersionDeleted   = "version.deleted"
	VersionRemoved   = "version.removed"
	VersionUndeleted = "version.undeleted"
	// VersionReplaced says that a version number has another schema, as after an import.
	VersionReplaced = "version.replaced"
	// SubjectDeleted and SubjectRemoved do the same to several versions at once.
	SubjectDeleted = "subject.deleted"
	SubjectRemoved = "subject.removed"
	// HistoryGap stands for events that are no longer kept.
	HistoryGap = "history.gap"
)

// Event is one change of the registry.
type Event struct {
	// ID grows from event to event, with gaps, and is the same on every node.
	ID   int64     `json:"id"`
	Time time.Time `json:"time"`
	Type string    `json:"type"`
	// Subject is a subject, a context such as ":.eu:", ":*:" for all contexts, or
	// "" for the top level.
	Subject  string `json:"subject,omitempty"`
	Version  int    `json:"version,omitempty"`
	SchemaID int    `json:"schemaId,omitempty"`
	Before   Values `json:"before,omitempty"`
	After    Values `json:"after,omitempty"`
	Author
}

// Author is who asked for a change. It is empty where that was not recorded, as
// for a change that another registry made to the topic.
type Author struct {
	Principal string `json:"principal,omitempty"`
	RequestID string `json:"requestId,omitempty"`
}

// Values are the members that an event changes. One that is missing is not set.
type Values map[string]any

func (v Values) String() string {
	if len(v) == 0 {
		return "none"
	}
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(v)) {
		value := v[name]
		if number, ok := value.(float64); ok {
			value = int64(number) // JSON's numbers would be printed with an exponent.
		}
		pairs = append(pairs, fmt.Sprintf("%s=%v", name, value))
	}
	return strings.Join(pairs, " ")
}

// History answers GET /kanon/v1/history and /kanon/v1/subjects/{subject}/history.
type History struct {
	// Events are newest first.
	Events []Event `json:"events"`
	// More says that there are older events, which ?before= with the last ID lists.
	More bool `json:"more"`
	// Since is the time of the oldest event that is kept, of any subject. Nothing
	// is known of earlier changes.
	Since time.Time `json:"since,omitzero"`
}

// CloudEvent is an event in the JSON form of CloudEvents 1.0, as the feed and webhooks send it.
type CloudEvent struct {
	SpecVersion     string    `json:"specversion"`
	ID              string    `json:"id"`
	Source          string    `json:"source"`
	Type            string    `json:"type"`
	Subject         string    `json:"subject,omitempty"`
	Time            time.Time `json:"time"`
	DataContentType string    `json:"datacontenttype"`
	Data            Event     `json:"data"`
}

// Feed answers GET /kanon/v1/events for a client that polls.
type Feed struct {
	// Events are oldest first.
	Events []CloudEvent `json:"events"`
	// Next is the value of ?after= for the next request.
	Next int64 `json:"next"`
}
