package protobuf

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/runtime/protoiface"

	"github.com/kanon/kanon/internal/format/binding"
)

// flatMethods returns the runtime's coders for a generated type that holds no
// message, extension or required field, and otherwise nil. Such a type needs
// neither the sizing pass nor the search for missing fields that package proto
// puts around those coders.
func flatMethods(m proto.Message) *protoiface.Methods {
	d, methods := m.ProtoReflect().Descriptor(), m.ProtoReflect().ProtoMethods()
	if methods == nil || methods.Marshal == nil || methods.Unmarshal == nil || d.ExtensionRanges().Len() > 0 {
		return nil
	}
	for i := range d.Fields().Len() {
		if field := d.Fields().Get(i); field.Message() != nil || field.Cardinality() == protoreflect.Required {
			return nil
		}
	}
	return methods
}

func flatEncoder[T any, P Pointer[T]](methods *protoiface.Methods) binding.Encode[T] {
	return func(dst []byte, value *T) ([]byte, error) {
		out, err := methods.Marshal(protoiface.MarshalInput{Message: P(value).ProtoReflect(), Buf: dst})
		if err != nil {
			return appendMessage(dst, P(value)) // which names the field
		}
		return out.Buf, nil
	}
}

// flatDecoder leaves bodies over safeSize, and bad ones, to the usual decoder.
func flatDecoder[T any, P Pointer[T]](methods *protoiface.Methods, safeSize, depth int, usual binding.Decode[T]) binding.Decode[T] {
	return func(body []byte, into *T) error {
		if len(body) > safeSize {
			return usual(body, into)
		}
		in := protoiface.UnmarshalInput{Message: P(into).ProtoReflect(), Buf: body, Resolver: protoregistry.GlobalTypes, Depth: depth}
		if _, err := methods.Unmarshal(in); err != nil {
			return usual(body, into)
		}
		return nil
	}
}
