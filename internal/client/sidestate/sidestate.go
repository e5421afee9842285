// Package sidestate lists the kinds of state that a registry keeps beside its
// schemas topic, such as encryption keys. A kind that is listed in [Kinds] is
// carried by backup, restore, migrate and a standby, and examined by doctor.
package sidestate

import (
	"bytes"
	"context"
	"fmt"
	"net/http"

	"github.com/kanon/kanon/internal/client/keyset"
	"github.com/kanon/kanon/internal/client/readerset"
	"github.com/kanon/kanon/internal/client/remote"
)

// Kind is one kind of state, which has a compacted topic of its own.
type Kind struct {
	// Name is a plural such as "keys". It marks the kind's lines in a backup, so it
	// never changes, and unless the kind is Own it names the flag --<Name>-topic.
	Name string
	// Topic is the default name of the kind's topic.
	Topic string
	// Own marks a kind that only Kanon has, and that its users can make again. Its topic
	// is named by OwnTopic, a migration to another make leaves it behind, and a standby
	// follows any number of removals.
	Own bool
	// New returns an empty state.
	New func() State
}

// Kinds lists every kind.
var Kinds = []Kind{
	{Name: "keys", Topic: keyset.DefaultTopic, New: newKeys},
	{Name: "readers", Topic: readerset.DefaultTopic, Own: true, New: newReaders},
}

// OwnTopic returns the name of one of Kanon's own topics, which differs for each
// registry on a cluster.
func OwnTopic(name, schemasTopic string) string {
	if schemasTopic == "_schemas" {
		return name
	}
	return name + "." + schemasTopic
}

// Record is a record of a kind's topic. A nil Value is a tombstone.
type Record struct {
	Key, Value []byte
	// Timestamp is in milliseconds. Zero stands for the time of writing.
	Timestamp int64
}

// State is all that one registry or backup holds of a kind. Where a method takes
// another State, that one is of the same kind.
type State interface {
	// Apply changes the state by one record. If it fails, nothing has changed.
	Apply(Record) error
	// Records returns one record for each item, in an order in which they can be
	// written. Equal items must give equal bytes.
	Records() []Record
	// Describe names the item that a record stands for, as in `KEK "payments"`.
	Describe(Record) string

	// Download fills an empty state from any registry. One that has no such
	// feature leaves it empty, and one that hides a part of it is an error.
	Download(context.Context, *remote.Client) error
	// Upload writes some of this state's records to a registry, in place of any
	// items with their keys. Tombstones are only ever given for a Kanon standby,
	// which must take this write although it refuses all others.
	Upload(ctx context.Context, to *remote.Client, records []Record) error

	// Conflict fails if writing this state over target would destroy something
	// that cannot be made again, such as another key of the same name.
	Conflict(target State) error
	// Select returns the items of the subjects that rename accepts, under the
	// names that it gives, together with whatever those items need.
	Select(rename func(subject string) (string, bool)) State
	// Problems examines the state, given all versions of its registry. An empty
	// state must report a problem if any of the versions needs this kind.
	Problems(versions []remote.Version) []Problem
}

// Download reads every kind from a registry, and returns the states by name.
//
// A registry may refuse a kind: its own user may have no rights on the kind's
// topic, or the caller none on the route. That is an error only if one of its
// versions needs the kind. Otherwise the state is left empty, and unread says so.
func Download(ctx context.Context, client *remote.Client, versions func() remote.Catalog) (states map[string]State, unread []string, err error) {
	states = map[string]State{}
	for _, kind := range Kinds {
		state := kind.New()
		err := state.Download(ctx, client)
		refused := remote.Status(err) == http.StatusForbidden || remote.Status(err) == http.StatusInternalServerError
		if refused && len(kind.New().Problems(versions().Sorted())) == 0 {
			state = kind.New()
			unread = append(unread, fmt.Sprintf("the %s of %s, which no schema there needs: %v", kind.Name, client, err))
		} else if err != nil {
			return nil, nil, fmt.Errorf("reading the %s of %s: %w", kind.Name, client, err)
		}
		states[kind.Name] = state
	}
	return states, unread, nil
}

// Problem is a finding of doctor's.
type Problem struct {
	// Kind is a few words, such as "missing key".
	Kind, Subject, Message string
	// Warning marks a risk, as opposed to damage.
	Warning bool
}

// Diff is what separates two lists of records. Timestamps do not count.
type Diff struct {
	// Writes holds the wanted records that are missing or have another value, in
	// their order. Replaces tells the keys of those that have another value.
	Writes   []Record
	Replaces map[string]bool
	// Removals holds a tombstone for each record that is not wanted, last first.
	Removals []Record
}

// Compare returns what would turn the records that are held into those wanted.
func Compare(wanted, held []Record) Diff {
	surplus := make(map[string][]byte, len(held))
	for _, record := range held {
		surplus[string(record.Key)] = record.Value
	}
	diff := Diff{Replaces: map[string]bool{}}
	for _, record := range wanted {
		value, exists := surplus[string(record.Key)]
		delete(surplus, string(record.Key))
		if bytes.Equal(value, record.Value) {
			continue
		}
		diff.Writes = append(diff.Writes, record)
		if exists {
			diff.Replaces[string(record.Key)] = true
		}
	}
	for i := len(held) - 1; i >= 0; i-- {
		if _, unwanted := surplus[string(held[i].Key)]; unwanted {
			diff.Removals = append(diff.Removals, Record{Key: held[i].Key})
		}
	}
	return diff
}
