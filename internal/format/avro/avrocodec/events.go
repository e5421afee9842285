package avrocodec

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/schemas/avro"
	"github.com/kanon/kanon/schemas/avro/wire"
)

// OnlyRecord returns what plan does, kept to the named record if the writer is
// a union: resolution alone would let one event type take the fields of
// another. A name without a namespace matches in any. Whatever is not that
// record gives a binding.OtherType.
func OnlyRecord[T any](name string, reader, writer *avro.Node, plan func() (binding.Decode[T], error)) (binding.Decode[T], error) {
	refusals := make([]error, len(writer.Branches))
	for i, branch := range writer.Branches {
		inAnyNamespace := !strings.Contains(name, ".") && strings.HasSuffix(branch.Name, "."+name)
		if branch.Name != name && !inAnyNamespace && !slices.Contains(reader.Aliases, branch.Name) {
			refusals[i] = binding.OtherType{Reason: wire.Errorf("the record is a %s, not a %s", branch.Label(), name)}
		}
	}
	decode, err := plan()
	switch {
	case err != nil && writer.Kind != avro.Record && !slices.Contains(refusals, nil):
		return nil, binding.OtherType{Reason: err}
	case err != nil || writer.Kind != avro.Union:
		return decode, err
	}
	return func(body []byte, into *T) error {
		if index, size := binary.Varint(body); size > 0 && uint64(index) < uint64(len(refusals)) && refusals[index] != nil {
			return refusals[index]
		}
		return decode(body, into)
	}, nil
}
