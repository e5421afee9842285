package datum

import (
	"slices"

	"github.com/kanon/kanon/schemas"
)

// Message is one of the types of record that a schema defines.
type Message struct {
	Codec schemas.Codec
	Records
	first bool
}

// Messages returns the top-level messages of a Protobuf schema, or the one type of
// any other. It leaves out those that have no codec.
func Messages(schema schemas.Schema) []Message {
	names := []string{""}
	if several, ok := schema.(interface{ MessageNames() []string }); ok {
		names = several.MessageNames()
	}
	var messages []Message
	for i, name := range names {
		codec, err := schema.Codec(name)
		if source, ok := codec.(Source); ok && err == nil {
			messages = append(messages, Message{codec, source.Values(), i == 0})
		}
	}
	return messages
}

// Counterpart finds a message of another version: its namesake, or else the first
// message for the first.
func Counterpart(others []Message, message Message) (Message, bool) {
	i := slices.IndexFunc(others, func(other Message) bool { return other.Codec.Name() == message.Codec.Name() })
	if i < 0 && message.first && len(others) > 0 {
		i = 0
	}
	if i < 0 {
		return Message{}, false
	}
	return others[i], true
}
