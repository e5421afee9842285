package protofile

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/kanon/kanon/schemas"
)

// maxCandidates bounds the messages that one list of indexes is taken to mean.
const maxCandidates = 16

// Indexes returns the message indexes that a frame carries for the message:
// its position among the spelled-out messages at each level of nesting.
func (m *Message) Indexes() []byte {
	var path []int
	for ; m != nil; m = m.Parent {
		siblings := m.File.Messages
		if m.Parent != nil {
			siblings = m.Parent.Messages
		}
		path = append(path, slices.Index(siblings, m))
	}
	if len(path) == 1 && path[0] == 0 {
		return []byte{0}
	}
	encoded := binary.AppendVarint(nil, int64(len(path)))
	for _, position := range slices.Backward(path) {
		encoded = binary.AppendVarint(encoded, int64(position))
	}
	return encoded
}

// AppendSelected reads the message indexes at the start of payload, appends the
// messages that they can mean, likeliest first, and returns the bytes after them.
//
// There can be several because a map has a hidden message, which Go and Python
// clients count and Java does not, and the stored text no longer shows where
// among the nested messages each map was declared.
func (f *File) AppendSelected(dst []*Message, payload []byte) ([]*Message, []byte, error) {
	count, size := binary.Varint(payload)
	if size <= 0 || count < 0 || count > int64(len(payload)-size) {
		return nil, nil, &schemas.RecordError{Message: "the Protobuf message indexes are missing or malformed"}
	}
	rest, start := payload[size:], len(dst)
	for level := range max(count, 1) {
		var position int64
		if count > 0 {
			position, size = binary.Varint(rest)
			if size <= 0 || position < 0 {
				return nil, nil, &schemas.RecordError{Message: "the Protobuf message indexes are cut short or malformed"}
			}
			rest = rest[size:]
		}
		parents := len(dst)
		if level == 0 && position < int64(len(f.Messages)) {
			dst = append(dst, f.Messages[position])
		}
		for _, parent := range dst[start:parents] {
			dst = parent.appendNested(dst, position)
		}
		dst = slices.Delete(dst, start, parents)
		if len(dst) == start {
			return nil, nil, &schemas.RecordError{Message: fmt.Sprintf("the schema has no message at index %d of nesting level %d", position, level+1)}
		}
		dst = dst[:min(len(dst), start+maxCandidates)]
	}
	return dst, rest, nil
}

// appendNested appends the nested messages that a position can mean.
func (m *Message) appendNested(dst []*Message, position int64) []*Message {
	start := len(dst)
	add := func(i int64) {
		if 0 <= i && i < int64(len(m.Messages)) && !m.Messages[i].IsMapEntry() && len(dst)-start < maxCandidates && !slices.Contains(dst[start:], m.Messages[i]) {
			dst = append(dst, m.Messages[i])
		}
	}
	add(position)
	hidden := int64(len(m.groups))
	for _, f := range m.Fields {
		if f.Key != "" {
			hidden++
		}
	}
	for skipped := hidden; skipped > 0; skipped-- {
		add(position - skipped)
	}
	// A normalizing Java client skips the entries even if they are spelled out.
	for i, nested := range m.Messages {
		if nested.IsMapEntry() {
			position++
		} else if int64(i) >= position {
			add(position)
			break
		}
	}
	return dst
}
