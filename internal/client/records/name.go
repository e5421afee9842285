package records

import "github.com/twmb/franz-go/pkg/kgo"

// NameOf returns the schema that a record's key or value names, if it names one.
// It is ParseRecord for scans that pass many records without a schema, and spends
// nothing on saying what is wrong with those.
func NameOf(record *kgo.Record, key bool) (Name, bool) {
	head := *Part(record, key)
	if header := idHeader(record.Headers, key); head != nil && header != nil {
		head = header
	}
	if size := headSize(head); size == 0 || len(head) < size {
		return Name{}, false
	}
	frame, err := ParseFrame(head)
	return frame.Name, err == nil
}
