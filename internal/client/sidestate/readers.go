package sidestate

import (
	"context"
	"encoding/json"

	"github.com/kanon/kanon/internal/client/readerset"
	"github.com/kanon/kanon/internal/client/remote"
)

// readerBytesPerWrite keeps one write below the 1 MB that Kafka takes by default.
const readerBytesPerWrite = 512 << 10

// readers is the State of the declared readers.
type readers struct{ set readerset.Set }

func newReaders() State { return &readers{} }

func (r *readers) Apply(record Record) error { return r.set.Apply(record.Key, record.Value) }

func (r *readers) Records() (records []Record) {
	for _, reader := range r.set.Of("") {
		records = append(records, Record{Key: reader.RecordKey(), Value: reader.RecordValue()})
	}
	return records
}

func (r *readers) Describe(record Record) string {
	key, _ := readerset.ParseKey(record.Key) // The record comes from Records.
	return key.String()
}

func (r *readers) Download(ctx context.Context, client *remote.Client) error {
	list, err := client.ExportReaders(ctx)
	for _, reader := range list {
		r.set.Put(reader)
	}
	return err
}

func (r *readers) Upload(ctx context.Context, to *remote.Client, records []Record) error {
	var changes readerset.Changes
	size := 0
	for _, record := range records {
		recordSize := len(record.Key) + len(record.Value)
		if size > 0 && size+recordSize > readerBytesPerWrite {
			if err := to.ImportReaders(ctx, changes); err != nil {
				return err
			}
			changes, size = readerset.Changes{}, 0
		}
		size += recordSize
		key, err := readerset.ParseKey(record.Key)
		if record.Value == nil {
			changes.Remove = append(changes.Remove, key)
		} else {
			var reader readerset.Reader
			err = json.Unmarshal(record.Value, &reader)
			changes.Put = append(changes.Put, reader)
		}
		if err != nil {
			return err
		}
	}
	return to.ImportReaders(ctx, changes)
}

// Conflict finds none, as an application can always declare itself again.
func (r *readers) Conflict(State) error { return nil }

func (r *readers) Select(rename func(subject string) (string, bool)) State {
	selected := &readers{}
	for _, reader := range r.set.Of("") {
		if subject, accepted := rename(reader.Subject); accepted {
			reader.Subject = subject
			selected.set.Put(reader)
		}
	}
	return selected
}

// Problems finds none, as a declaration and a version never need each other.
func (r *readers) Problems([]remote.Version) []Problem { return nil }
