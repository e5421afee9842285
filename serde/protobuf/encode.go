package protobuf

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/internal/format/proto/protofile"
	"github.com/kanon/kanon/internal/format/proto/protorecord"
	"github.com/kanon/kanon/schemas"
)

// vtMessage is a message with the methods that vtprotobuf generates. They are
// faster than the runtime's, partly because they check neither UTF-8 nor depth.
type vtMessage interface {
	SizeVT() int
	MarshalToSizedBufferVT([]byte) (int, error)
	UnmarshalVT([]byte) error
}

// vtUse says whether a type's vtprotobuf methods should stand in for the runtime,
// and whether its records then need the checks that those methods lack. They
// cannot handle extensions or groups, and on a flat message with strings the
// checks cost more than the methods save.
func vtUse(m proto.Message) (usable, unchecked bool) {
	_, usable = m.(vtMessage)
	if !usable {
		return false, false
	}
	kinds := map[protoreflect.Kind]bool{}
	for _, d := range protofile.Reachable(m.ProtoReflect().Descriptor()) {
		usable = usable && d.ExtensionRanges().Len() == 0
		for i := range d.Fields().Len() {
			kinds[d.Fields().Get(i).Kind()] = true
		}
	}
	nested := kinds[protoreflect.MessageKind]
	return usable && !kinds[protoreflect.GroupKind] && (nested || !kinds[protoreflect.StringKind]), nested
}

func encoder[T any, P Pointer[T]](own *config, e binding.Encoding) binding.Encode[T] {
	if own.dynamic {
		target := protorecord.Of(e.Codec)
		return func(dst []byte, value *T) ([]byte, error) {
			return appendDynamic(dst, P(value), own.descriptor, target)
		}
	}
	usable, unchecked := vtUse(P(new(T)))
	if !usable {
		if methods := flatMethods(P(new(T))); methods != nil {
			return flatEncoder[T, P](methods)
		}
		return func(dst []byte, value *T) ([]byte, error) { return appendMessage(dst, P(value)) }
	}
	plan := protorecord.NewPlanner(e.Limits, nil).Plan(own.descriptor)
	return func(dst []byte, value *T) ([]byte, error) {
		m := any(P(value)).(vtMessage)
		size := m.SizeVT()
		out := slices.Grow(dst, size)[:len(dst)+size]
		if _, err := m.MarshalToSizedBufferVT(out[len(dst):]); err != nil || unchecked && !plan.Plain(out[len(dst):]) {
			return appendMessage(dst, P(value))
		}
		return out, nil
	}
}

func appendMessage(dst []byte, m proto.Message) ([]byte, error) {
	// A dynamic message would otherwise give its fields in a random order.
	_, dynamic := m.(*dynamicpb.Message)
	out, err := proto.MarshalOptions{Deterministic: dynamic}.MarshalAppend(dst, m)
	if err != nil {
		return dst, cmp.Or(badString(m), error(&schemas.RecordError{Message: err.Error()}))
	}
	return out, nil
}

// badString names a field that is not UTF-8, which the runtime's error does not.
func badString(m proto.Message) error {
	return protorange.Options{Stable: true}.Range(m.ProtoReflect(), func(values protopath.Values) error {
		if text, ok := values.Index(-1).Value.Interface().(string); ok && !utf8.ValidString(text) {
			return &schemas.RecordError{Path: strings.TrimPrefix(values.Path[1:].String(), "."), Message: "the string is not UTF-8"}
		}
		return nil
	}, nil)
}

// appendDynamic checks the bytes of a message whose descriptor is not known to
// match the target, since the Go type says nothing about it.
func appendDynamic(dst []byte, m proto.Message, trusted protoreflect.MessageDescriptor, target *protorecord.Plan) ([]byte, error) {
	d := m.ProtoReflect().Descriptor()
	if d == nil || d.FullName() != target.Descriptor.FullName() {
		return dst, fmt.Errorf("the dynamic message is not of the serializer's type, %s", target.Descriptor.FullName())
	}
	out, err := appendMessage(dst, m)
	if body := out[len(dst):]; err == nil && d != trusted && !target.Fits(body) {
		return dst, cmp.Or(target.Validate(body), fmt.Errorf("the message has a field that %s lacks in the serializer's schema", d.FullName()))
	}
	return out, err
}
