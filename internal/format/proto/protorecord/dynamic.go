package protorecord

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/kanon/kanon/schemas"
)

// Of returns the plan behind a codec of schemas/protobuf.
func Of(codec schemas.Codec) *Plan { return codec.(interface{ Records() *Plan }).Records() }

// Decode returns a valid record as a dynamic message.
func (p *Plan) Decode(body []byte) (*dynamicpb.Message, error) {
	s := p.scanner()
	s.memory /= DynamicWeight
	if err := s.record(p, body); err != nil {
		return nil, err.asError()
	}
	m := dynamicpb.NewMessage(p.Descriptor)
	return m, proto.UnmarshalOptions{AllowPartial: true, RecursionLimit: s.limits.RecordDepth}.Unmarshal(body, m)
}
