package readerset

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kanon/kanon/internal/base/jsontree"
)

// DefaultTopic holds the declarations of a registry on the default schemas topic.
const DefaultTopic = "_kanon_readers"

// Changes is the body with which backups, migrations and standbys write declarations.
type Changes struct {
	Put    []Reader `json:"put,omitempty"`
	Remove []Key    `json:"remove,omitempty"`
}

// RecordKey returns the key of the declaration's record in the topic.
func (k Key) RecordKey() []byte { return jsontree.AppendAny(nil, k) }

// RecordValue returns the value of that record.
func (r Reader) RecordValue() []byte {
	r.Version = 0
	return jsontree.AppendAny(nil, r)
}

// ParseKey reads a record's key.
func ParseKey(data []byte) (key Key, err error) {
	if err := json.Unmarshal(data, &key); err != nil {
		return key, fmt.Errorf("the key is not that of a declared reader: %w", err)
	}
	return key, nil
}

// Validate checks all that can be told of a declaration without parsing its schema.
func (r *Reader) Validate() error {
	if r.Subject == "" || r.Schema == "" {
		return errors.New("a declared reader needs a subject and a schema")
	}
	_, err := r.Source()
	return cmp.Or(CheckName(r.Name), err)
}

// Set is the state that the records of the topic build. The zero value is empty.
type Set struct {
	bySubject map[string]map[string]stored
	bytes     int
}

type stored struct {
	Reader
	bytes int
}

// Apply changes the set by one record. A nil value removes a declaration, and is
// ignored if there is none. If Apply fails, nothing has changed.
func (s *Set) Apply(recordKey, value []byte) error {
	key, err := ParseKey(recordKey)
	if err != nil {
		return err
	}
	if value == nil {
		s.remove(key)
		return nil
	}
	var reader Reader
	err = json.Unmarshal(value, &reader)
	reader.Key = key
	if err = cmp.Or(err, reader.Validate()); err != nil {
		return fmt.Errorf("%v: %w", key, err)
	}
	s.Put(reader)
	return nil
}

// Put adds a declaration, in place of any with its key.
func (s *Set) Put(reader Reader) {
	s.remove(reader.Key)
	if s.bySubject == nil {
		s.bySubject = map[string]map[string]stored{}
	}
	if s.bySubject[reader.Subject] == nil {
		s.bySubject[reader.Subject] = map[string]stored{}
	}
	size := len(reader.RecordValue())
	s.bySubject[reader.Subject][reader.Name] = stored{reader, size}
	s.bytes += size
}

func (s *Set) remove(key Key) {
	named := s.bySubject[key.Subject]
	s.bytes -= named[key.Name].bytes
	delete(named, key.Name)
	if len(named) == 0 {
		delete(s.bySubject, key.Subject)
	}
}

// Get returns a declaration, and the length of its record's value, which is 0 if
// there is none.
func (s *Set) Get(key Key) (reader Reader, bytes int) {
	found := s.bySubject[key.Subject][key.Name]
	return found.Reader, found.bytes
}

// Bytes is the length of all the records' values together.
func (s *Set) Bytes() int { return s.bytes }

// Of returns a subject's declarations by name. For "" it returns those of all subjects.
func (s *Set) Of(subject string) []Reader {
	subjects := []string{subject}
	if subject == "" {
		subjects = slices.Sorted(maps.Keys(s.bySubject))
	}
	readers := []Reader{}
	for _, subject := range subjects {
		named := s.bySubject[subject]
		for _, name := range slices.Sorted(maps.Keys(named)) {
			readers = append(readers, named[name].Reader)
		}
	}
	return readers
}
