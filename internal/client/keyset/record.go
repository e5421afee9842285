package keyset

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/kanon/kanon/internal/base/jsontree"
)

// Record is a record of the keys topic, in Confluent's format. A nil Value is a
// tombstone. A key's timestamp is stored nowhere but in its record's.
type Record struct {
	Key, Value []byte
	// Timestamp is in milliseconds. Zero stands for the time of writing.
	Timestamp int64
}

// Compaction compares keys byte by byte, so they are put together by hand in
// the order and with the escapes that Confluent's registry uses.

func kekKey(name string) []byte {
	key := jsontree.AppendString([]byte(`{"tenant":"default","name":`), name)
	return append(key, `,"type":"KEK"}`...)
}

func dekKey(id DEKID) []byte {
	key := jsontree.AppendString([]byte(`{"tenant":"default","kekName":`), id.KEK)
	key = jsontree.AppendString(append(key, `,"subject":`...), id.Subject)
	key = jsontree.AppendString(append(key, `,"algorithm":`...), string(id.Algorithm))
	key = strconv.AppendInt(append(key, `,"version":`...), int64(id.Version), 10)
	return append(key, `,"type":"DEK"}`...)
}

// stored adds what a value has beyond the API's form. Its Deleted is written
// even if false.
type stored struct {
	*KEK
	*DEK
	Deleted bool   `json:"deleted"`
	Type    string `json:"type"`
}

func (s stored) encode() []byte {
	value, _ := json.Marshal(s) // It holds only strings, numbers and booleans.
	return value
}

// Record returns the record that stores the KEK.
func (k KEK) Record() Record {
	record := Record{Key: kekKey(k.Name), Timestamp: k.Timestamp}
	k.Timestamp = 0
	if k.KMSProps == nil {
		k.KMSProps = map[string]string{}
	}
	record.Value = stored{KEK: &k, Deleted: k.Deleted, Type: "KEK"}.encode()
	return record
}

// Record returns the record that stores the data key, without its plain form.
func (d DEK) Record() Record {
	value := stored{DEK: &DEK{DEKID: d.DEKID, Wrapped: d.Wrapped}, Deleted: d.Deleted, Type: "DEK"}
	return Record{Key: dekKey(d.DEKID), Value: value.encode(), Timestamp: d.Timestamp}
}

// Records returns the records that store the list, KEKs first.
func (l List) Records() []Record {
	records := make([]Record, 0, l.Len())
	for _, kek := range l.KEKs {
		records = append(records, kek.Record())
	}
	for _, dek := range l.DEKs {
		records = append(records, dek.Record())
	}
	return records
}

// KEKTombstones returns the records that remove a KEK for good.
func (s *Set) KEKTombstones(name string) []Record { return s.tombstones(kekKey(name)) }

// DEKTombstones returns the records that remove a data key for good.
func (s *Set) DEKTombstones(id DEKID) []Record { return s.tombstones(dekKey(id)) }

func (s *Set) tombstones(key []byte) []Record {
	records := []Record{{Key: key}}
	for _, spelling := range s.spellings[string(key)] {
		records = append(records, Record{Key: []byte(spelling)})
	}
	return records
}

// Apply changes the set by one record. If it fails, nothing has changed.
func (s *Set) Apply(record Record) error {
	var key struct {
		Tenant, Type, Name string
		DEKID
	}
	if err := json.Unmarshal(record.Key, &key); err != nil {
		return fmt.Errorf("the record's key is not that of a KEK or a data key: %w", err)
	}
	switch {
	case key.Type != "KEK" && key.Type != "DEK":
		return fmt.Errorf("the record's type is %q, not KEK or DEK", key.Type)
	case key.Tenant != "default":
		return fmt.Errorf("the record belongs to the tenant %q", key.Tenant)
	case key.Type == "KEK":
		return s.applyKEK(key.Name, record)
	default:
		return s.applyDEK(key.DEKID, record)
	}
}

func (s *Set) applyKEK(name string, record Record) error {
	if record.Value == nil {
		delete(s.keks, name)
		return nil
	}
	var kek KEK
	if err := json.Unmarshal(record.Value, &kek); err != nil {
		return fmt.Errorf("the value of KEK %q cannot be read: %w", name, err)
	}
	if name == "" || kek.KMSKeyID == "" {
		return errors.New("a KEK has no name or no kmsKeyId")
	}
	kek.Name, kek.Timestamp = name, record.Timestamp
	if kek.KMSProps == nil {
		kek.KMSProps = map[string]string{}
	}
	s.keks[name] = kek
	s.noteSpelling(kekKey(name), record.Key)
	return nil
}

func (s *Set) applyDEK(id DEKID, record Record) error {
	if record.Value == nil {
		s.deks.Delete(DEK{DEKID: id})
		return nil
	}
	var dek DEK
	if err := json.Unmarshal(record.Value, &dek); err != nil {
		return fmt.Errorf("the value of %s cannot be read: %w", id, err)
	}
	if id.KEK == "" || id.Subject == "" || id.Version < 1 || !slices.Contains(Algorithms, id.Algorithm) || dek.Wrapped == "" {
		return fmt.Errorf("%s lacks a KEK, a subject, a version, a known algorithm or its key material", id)
	}
	s.deks.Set(DEK{DEKID: id, Wrapped: dek.Wrapped, Deleted: dek.Deleted, Timestamp: record.Timestamp})
	s.noteSpelling(dekKey(id), record.Key)
	return nil
}

func (s *Set) noteSpelling(own, found []byte) {
	known := s.spellings[string(own)]
	if string(found) != string(own) && !slices.Contains(known, string(found)) {
		s.spellings[string(own)] = append(known, string(found))
	}
}
