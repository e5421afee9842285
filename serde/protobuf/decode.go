package protobuf

import (
	"cmp"
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/internal/format/proto/protorecord"
	"github.com/kanon/kanon/schemas"
	format "github.com/kanon/kanon/schemas/protobuf"
)

func decoder[T any, P Pointer[T]](own *config, d binding.Decoding) (binding.Decode[T], error) {
	reader, err := own.reader(d)
	if err != nil {
		return nil, err
	}
	decode := decoderOf[T, P](protorecord.NewPlanner(d.Limits, nil).Plan(reader), d.Limits.WithDefaults(), own.dynamic)
	written := protorecord.Of(d.Codec).Descriptor
	if localName(written) == localName(reader) || d.Codec.Name() == own.alias {
		return decode, nil
	}
	// Any bytes may decode as any message, so only the name can tell them apart.
	mismatch := fmt.Errorf("the record is a %s, not a %s", written.FullName(), reader.FullName())
	sibling, err := d.Writer.Codec(string(reader.FullName()))
	if err != nil || !sharesIndex(written, protorecord.Of(sibling).Descriptor) {
		return nil, mismatch
	}
	return func(body []byte, into *T) error {
		if !protorecord.Of(sibling).Fits(body) {
			return mismatch
		}
		return decode(body, into)
	}, nil
}

// reader returns the type that records are decoded into.
func (c *config) reader(d binding.Decoding) (protoreflect.MessageDescriptor, error) {
	switch {
	case c.descriptor != nil:
		return c.descriptor, nil
	case d.Local != nil:
		return format.Descriptor(d.Local, c.message)
	}
	return format.Descriptor(cmp.Or(d.Latest, d.Writer), cmp.Or(c.message, d.Codec.Name()))
}

func localName(d protoreflect.Descriptor) string {
	return strings.TrimPrefix(string(d.FullName()), string(d.ParentFile().Package())+".")
}

// sharesIndex reports whether a client that counts the hidden messages of maps
// could give meant the index by which the others know selected.
func sharesIndex(selected, meant protoreflect.MessageDescriptor) bool {
	parent, nested := selected.Parent().(protoreflect.MessageDescriptor)
	if !nested || meant.Parent() != selected.Parent() {
		return false
	}
	maps := 0
	for i := range parent.Fields().Len() {
		if parent.Fields().Get(i).IsMap() {
			maps++
		}
	}
	return meant.Index() < selected.Index() && selected.Index() <= meant.Index()+maps
}

func decoderOf[T any, P Pointer[T]](plan *protorecord.Plan, limits schemas.Limits, dynamic bool) binding.Decode[T] {
	weight := 1
	if dynamic {
		weight = protorecord.DynamicWeight
	}
	safeSize, options := plan.SafeSize(weight), proto.UnmarshalOptions{RecursionLimit: limits.RecordDepth}
	decode := func(body []byte, into *T) error {
		if len(body) > safeSize {
			if err := plan.Guard(body, weight); err != nil {
				return err
			}
		}
		if dynamic {
			*any(into).(*dynamicpb.Message) = *dynamicpb.NewMessage(plan.Descriptor)
		}
		if err := options.Unmarshal(body, P(into)); err != nil {
			return cmp.Or(plan.Validate(body), err) // which names the field
		}
		return nil
	}
	if dynamic {
		return decode
	}
	usable, unchecked := vtUse(P(new(T)))
	if !usable {
		if methods := flatMethods(P(new(T))); methods != nil {
			return flatDecoder[T, P](methods, safeSize, limits.RecordDepth, decode)
		}
		return decode
	}
	// Whatever the fast methods cannot take gets the runtime's verdict.
	return func(body []byte, into *T) error {
		if len(body) <= safeSize && !unchecked || plan.Plain(body) {
			if any(P(into)).(vtMessage).UnmarshalVT(body) == nil {
				return nil
			}
		}
		return decode(body, into)
	}
}
