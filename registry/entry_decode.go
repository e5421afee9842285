package registry

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unique"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/contract"
)

// decodedTogether is how many records one goroutine decodes during a replay.
const decodedTogether = 128

type decodedRecord struct {
	entry entry
	err   error
}

// decodeAll yields the records' entries in order, while other goroutines decode
// those further on.
func decodeAll(records []Record, ignoreSeq bool) iter.Seq2[int, decodedRecord] {
	decoded := make([]decodedRecord, len(records))
	var parts []func()
	for start := 0; start < len(records); start += decodedTogether {
		parts = append(parts, sync.OnceFunc(func() {
			for i := start; i < min(start+decodedTogether, len(records)); i++ {
				decoded[i].entry, decoded[i].err = decodeEntry(records[i], ignoreSeq)
			}
		}))
		if start > 0 {
			go parts[len(parts)-1]()
		}
	}
	return func(yield func(int, decodedRecord) bool) {
		for i := range decoded {
			parts[i/decodedTogether]() // This waits for the part, or else decodes it here.
			if !yield(i, decoded[i]) {
				return
			}
		}
	}
}

// decodeEntry reads a record as Confluent, Karapace, Redpanda or Kanon wrote it.
// Beside an error, the entry has a version if at least its ID could be read.
func decodeEntry(record Record, ignoreSeq bool) (entry, error) {
	// Karapace deletes with an empty value instead of a null one.
	e := entry{tombstone: len(record.Value) == 0}
	seq, err := e.decodeKey(string(record.Key))
	if err != nil {
		return e, fmt.Errorf("key %.200q: %w", record.Key, err)
	}
	if e.tombstone || e.key.kind == noopKind {
		return e, nil
	}
	e.void = seq != nil && !ignoreSeq && *seq != strconv.FormatInt(record.Offset, 10)
	if e.void {
		return e, nil
	}
	err = jsontree.ReadFields(string(record.Value), func(fields *jsontree.Fields) (err error) {
		e.value, err = e.key.kind.decode(e.key, fields, record)
		return err
	})
	if err != nil {
		return e, fmt.Errorf("value of %.200s: %w", record.Key, err)
	}
	return e, nil
}

// decodeKey also returns the offset that a Redpanda writer expected, if it is there.
func (e *entry) decodeKey(text string) (seq *string, err error) {
	if i := slices.IndexFunc(kinds, func(k *kind) bool { return k.ownKey == text }); i >= 0 && text != "" {
		e.key.kind = kinds[i]
		return nil, nil
	}
	err = jsontree.ReadFields(text, func(fields *jsontree.Fields) error {
		if expected := fields.Object.Get("seq"); expected != nil {
			seq = new(expected.Text)
		}
		return e.key.decode(fields, text)
	})
	if err != nil {
		return nil, err
	}
	var buffer [512]byte
	if string(e.key.append(buffer[:0])) != text {
		e.rawKey = text
	}
	return seq, nil
}

func (k *entryKey) decode(fields *jsontree.Fields, text string) error {
	keytype := fields.String("keytype")
	i := slices.IndexFunc(kinds, func(k *kind) bool { return k.keytype == keytype })
	if i < 0 || keytype == "" {
		return fmt.Errorf("unknown keytype %.40q", keytype)
	}
	*k = entryKey{kind: kinds[i], subject: strings.Clone(subjectname.Clean(fields.String("subject")))}
	switch k.kind {
	case schemaKind:
		k.version = fields.Int("version", 0)
		if magic := fields.Int("magic", 0); magic != 0 && magic != 1 {
			return fmt.Errorf("unknown magic %d", magic)
		}
		if k.subject == "" || k.version < 1 {
			return errors.New("it needs a subject and a positive version")
		}
	case contextKind:
		k.subject = fields.String("context")
	case associationKind:
		k.subject = text
	}
	return nil
}

func decodeVersion(key entryKey, fields *jsontree.Fields, record Record) (any, error) {
	v := place(key.subject, key.version)
	v.ID, v.Timestamp = fields.Int("id", -1), record.Timestamp
	if v.ID < 0 || fields.Err() != nil {
		return nil, errors.New("it needs an id")
	}
	if deleted := fields.Object.Get("deleted"); deleted != nil {
		v.Deleted = deleted.Text == "true"
	}
	d := DecodeDefinition(fields)
	if d.Text == "" {
		return v, errors.New("it needs a schema")
	}
	// The type would otherwise keep the whole record in memory.
	d.Type = unique.Make(d.Type).Value()
	d.Metadata, d.RuleSet = contract.MergeMetadata(d.Metadata), contract.MergeRuleSets(d.RuleSet)
	v.Content = newContent(d)
	if digest := jsontree.Decode[[]byte](fields, "md5"); len(digest) == len(v.GUID) {
		v.GUID, v.storedGUID = GUID(digest), true
	}
	// Of the known writers, only Karapace puts the type after the text.
	if schemaType := fields.Object.Get("schemaType"); schemaType != nil {
		v.sortedKeys = schemaType.Start > fields.Object.Get("schema").Start
	}
	return v, nil
}

// DecodeDefinition reads the members that requests and stored records share. It is
// exported only for Kanon's own packages.
func DecodeDefinition(fields *jsontree.Fields) Definition {
	return Definition{
		Type:       cmp.Or(schemas.Type(fields.String("schemaType")), schemas.Avro),
		Text:       fields.String("schema"),
		References: jsontree.Decode[[]Reference](fields, "references"),
		Metadata:   jsontree.Decode[*Metadata](fields, "metadata"),
		RuleSet:    jsontree.Decode[*RuleSet](fields, "ruleSet"),
	}
}
