package protorecord

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/kanon/kanon/internal/base/jsontree"
)

// Past these bounds a sample gets only the fields that it must have.
const (
	sampleDepth  = 4
	sampleValues = 300
)

var sampleWords = strings.Fields("amber birch cedar delta ember fjord grove harbor iris juniper kestrel lagoon maple north olive pine")

// Sample returns a plausible record.
func (p *Plan) Sample(random *rand.Rand) ([]byte, error) {
	s := sampler{random: random}
	if err := s.message(p, 1); err != nil {
		return nil, err.asError()
	}
	if err := p.Validate(s.out); err != nil {
		return nil, err
	}
	return s.out, nil
}

type sampler struct {
	encoder
	random *rand.Rand
	values int
}

func (s *sampler) message(p *Plan, depth int) *fault {
	limits := p.planner.limits
	if depth > limits.RecordDepth {
		return faultf("no record exists within the depth limit of %d, as required fields nest without end", limits.RecordDepth)
	}
	if s.values*valueCost > limits.RecordBytes {
		return tooLarge(limits)
	}
	if literal := s.wellKnownSample(p); literal != nil {
		s.depth = limits.RecordDepth
		return s.encoder.message(p, literal)
	}
	members := make([]protoreflect.FieldDescriptor, p.Descriptor.Oneofs().Len())
	for i := range members {
		fields := p.Descriptor.Oneofs().Get(i).Fields()
		members[i] = fields.Get(s.random.IntN(fields.Len()))
	}
	for _, f := range p.fields {
		if oneof := f.ContainingOneof(); oneof != nil && members[oneof.Index()] != f.FieldDescriptor {
			continue
		}
		for range s.count(p, f, depth) {
			if err := s.value(f, depth); err != nil {
				return err.in(f)
			}
		}
	}
	return nil
}

func (s *sampler) count(p *Plan, f *field, depth int) int {
	switch {
	case f.Cardinality() == protoreflect.Required || p.Descriptor.IsMapEntry():
		return 1
	case s.values > sampleValues || f.message != nil && depth >= sampleDepth:
		return 0
	case f.repeated:
		return 1 + s.random.IntN(3)
	}
	return 1
}

func (s *sampler) value(f *field, depth int) *fault {
	s.values++
	if f.message != nil {
		return s.nested(f, func() *fault { return s.message(f.message, depth+1) })
	}
	return s.single(f, s.scalarSample(f), !f.HasPresence() && !f.repeated)
}

func text(format string, args ...any) *jsontree.Value {
	return &jsontree.Value{Kind: jsontree.String, Text: fmt.Sprintf(format, args...)}
}

func (s *sampler) word() string { return sampleWords[s.random.IntN(len(sampleWords))] }

func (s *sampler) scalarSample(f *field) *jsontree.Value {
	switch name := strings.ToLower(string(f.Name())); f.kind {
	case protoreflect.BoolKind:
		return &jsontree.Value{Kind: jsontree.Bool, Text: strconv.FormatBool(s.random.IntN(2) == 0)}
	case protoreflect.EnumKind:
		values := f.Enum().Values()
		return text("%s", values.Get(s.random.IntN(values.Len())).Name())
	case protoreflect.BytesKind:
		return text("%08x", s.random.Uint32())
	case protoreflect.FloatKind, protoreflect.DoubleKind:
		return text("%.2f", 90*s.random.Float64())
	case protoreflect.StringKind:
		if strings.Contains(name, "email") {
			return text("%s@example.com", s.word())
		}
		if name == "id" || strings.HasSuffix(name, "_id") {
			return text("%s-%d", s.word(), s.random.IntN(100000))
		}
		return text("%s", s.word())
	}
	return text("%d", 1+s.random.IntN(1000))
}

// wellKnownSample gives JSON for the types in which not every value is valid.
func (s *sampler) wellKnownSample(p *Plan) *jsontree.Value {
	switch name := p.Descriptor.Name(); {
	case p.form == asObject || p.form == asOnlyField:
		return nil
	case p.form == asAny:
		return &jsontree.Value{Kind: jsontree.Object}
	case name == "Timestamp":
		return text("2026-%02d-%02dT%02d:%02d:00Z", 1+s.random.IntN(12), 1+s.random.IntN(28), s.random.IntN(24), s.random.IntN(60))
	case name == "Duration":
		return text("%ds", s.random.IntN(3600))
	}
	return text("%s", s.word())
}
