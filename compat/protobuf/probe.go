package protobuf

import (
	"fmt"
	"slices"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/format/proto/protorecord"
	"github.com/kanon/kanon/schemas"
)

// Probe fails a record that the reader refuses, and also one in which it would
// lose or change the value of a field that it has, since Protobuf readers
// mostly go wrong in silence. A field that the reader dropped is no failure.
func (Checker) Probe(reader, writer schemas.Schema) (compat.Probe, error) {
	p, err := newPair(compat.Comparison{Reader: reader, Writer: writer})
	if err != nil {
		return nil, err
	}
	if _, err := p.reader.Runtime(); err != nil {
		return nil, err
	}
	return func(selector, body []byte) error {
		writerCodec, _, err := writer.Select(slices.Concat(selector, body))
		if err != nil {
			return err
		}
		name := p.readerName(p.writer.Lookup(writerCodec.Name()).Message)
		if p.reader.Lookup(name).Message == nil {
			return &schemas.RecordError{Message: "the reader has no message " + name}
		}
		readerCodec, err := reader.Codec(name)
		if err != nil {
			return err
		}
		written, err := protorecord.Of(writerCodec).Decode(body)
		if err != nil {
			return fmt.Errorf("the record does not fit its own schema: %w", err)
		}
		read, err := protorecord.Of(readerCodec).Decode(body)
		if err != nil {
			return err
		}
		if m := (judge{}).messages(written, read); m != nil {
			return &schemas.RecordError{Message: m.String()}
		}
		return nil
	}, nil
}
