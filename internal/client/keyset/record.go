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
	Key   []byte `json:"key"`
	Value []byte `json:"value"`
	// Timestamp is in milliseconds. Zero stands for the time of writing.
	Timestamp int64 `json:"ts,omitempty"`
}

// UnusedKey names a KEK that cannot exist. A new leader marks its term with this
// key's tombstone, which Confluent's registry can read too.
const UnusedKey = `{"tenant":"default","name":"","type":"KEK"}`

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

// Name says which key a record is about: a KEK, or else a data key.
type Name struct {
	KEK string
	DEK DEKID
}

// ParseName reads a record's key.
func ParseName(recordKey []byte) (Name, error) {
	var key struct {
		Tenant, Type, Name string
		DEKID
	}
	if err := json.Unmarshal(recordKey, &key); err != nil {
		return Name{}, fmt.Errorf("the record's key is not that of a KEK or a data key: %w", err)
	}
	switch {
	case key.Tenant != "default":
		return Name{}, fmt.Errorf("the record's tenant is %q, not \"default\"", key.Tenant)
	case key.Type == "KEK" && key.Name != "":
		return Name{KEK: key.Name}, nil
	case key.Type == "DEK" && key.KEK != "" && key.Subject != "" && key.Version > 0 && slices.Contains(Algorithms, key.Algorithm):
		return Name{DEK: key.DEKID}, nil
	default:
		return Name{}, fmt.Errorf("the record's key %.300s names neither a KEK nor a data key", recordKey)
	}
}

func (n Name) String() string {
	if n.KEK != "" {
		return fmt.Sprintf("KEK %q", n.KEK)
	}
	return n.DEK.String()
}

func (n Name) key() []byte {
	if n.KEK != "" {
		return kekKey(n.KEK)
	}
	return dekKey(n.DEK)
}

// Current returns the record that stores a key as the set has it, which is a
// tombstone if the set lacks it.
func (s *Set) Current(name Name) Record {
	if kek, found := s.KEK(name.KEK); found {
		return kek.Record()
	}
	if dek, found := s.DEK(name.DEK); found {
		return dek.Record()
	}
	return Record{Key: name.key()}
}

// Tombstones returns the records that remove a key for good.
func (s *Set) Tombstones(name Name) []Record {
	records := []Record{{Key: name.key()}}
	for _, spelling := range s.spellings[name] {
		records = append(records, Record{Key: []byte(spelling)})
	}
	return records
}

// Apply changes the set by one record. If it fails, nothing has changed.
func (s *Set) Apply(record Record) error {
	if string(record.Key) == UnusedKey {
		return nil
	}
	name, err := ParseName(record.Key)
	if err != nil {
		return err
	}
	if name.KEK != "" {
		err = s.applyKEK(name.KEK, record)
	} else {
		err = s.applyDEK(name.DEK, record)
	}
	if err != nil {
		return fmt.Errorf("the value of %s cannot be read: %w", name, err)
	}
	if spelling := string(record.Key); spelling != string(name.key()) && !slices.Contains(s.spellings[name], spelling) {
		s.spellings[name] = append(s.spellings[name], spelling)
	}
	return nil
}

func (s *Set) applyKEK(name string, record Record) error {
	if record.Value == nil {
		delete(s.keks, name)
		return nil
	}
	var kek KEK
	if err := json.Unmarshal(record.Value, &kek); err != nil {
		return err
	}
	if kek.KMSKeyID == "" {
		return errors.New("it has no kmsKeyId")
	}
	kek.Name, kek.Timestamp = name, record.Timestamp
	if kek.KMSProps == nil {
		kek.KMSProps = map[string]string{}
	}
	s.keks[name] = kek
	return nil
}

func (s *Set) applyDEK(id DEKID, record Record) error {
	if record.Value == nil {
		s.deks.Delete(DEK{DEKID: id})
		return nil
	}
	var dek DEK
	if err := json.Unmarshal(record.Value, &dek); err != nil {
		return err
	}
	if dek.Wrapped == "" {
		return errors.New("it has no encryptedKeyMaterial")
	}
	s.deks.Set(DEK{DEKID: id, Wrapped: dek.Wrapped, Deleted: dek.Deleted, Timestamp: record.Timestamp})
	return nil
}
