// Package jsontree holds JSON as written: members in order, numbers as text,
// and the offset of every value. A schema's identity depends on the first two,
// and its error messages on the third.
package jsontree

// Kind is one of JSON's types.
type Kind uint8

// The kinds of JSON value.
const (
	Null Kind = iota
	Bool
	Number
	String
	Array
	Object
)

func (k Kind) String() string {
	return [...]string{"null", "boolean", "number", "string", "array", "object"}[k]
}

// Value is one JSON value.
type Value struct {
	Kind Kind
	// Text is a String's decoded content, or the literal of a Null, Bool or Number.
	Text string
	// Items belong to an Array.
	Items []*Value
	// Members belong to an Object. A repeated key keeps its first place and its
	// last value.
	Members []Member
	// Start and End are the value's byte offsets in the parsed text.
	Start, End int
}

// Member is one key of an object with its value.
type Member struct {
	Key string
	// KeyStart is the byte offset of the key's opening quote.
	KeyStart int
	Value    *Value
}

// Get returns an object's member, or nil. The receiver may be nil.
func (v *Value) Get(key string) *Value {
	if v != nil {
		for i := range v.Members {
			if v.Members[i].Key == key {
				return v.Members[i].Value
			}
		}
	}
	return nil
}

// Append appends the value as compact JSON.
func (v *Value) Append(dst []byte) []byte {
	switch v.Kind {
	case String:
		return AppendString(dst, v.Text)
	case Array:
		dst = append(dst, '[')
		for i, item := range v.Items {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = item.Append(dst)
		}
		return append(dst, ']')
	case Object:
		dst = append(dst, '{')
		for i, member := range v.Members {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = member.Value.Append(append(AppendString(dst, member.Key), ':'))
		}
		return append(dst, '}')
	default:
		return append(dst, v.Text...)
	}
}

func (v *Value) String() string { return string(v.Append(nil)) }
