package protobuf

import (
	"errors"
	"fmt"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/kanon/kanon/internal/format/proto/protofile"
	"github.com/kanon/kanon/internal/format/proto/protorecord"
	"github.com/kanon/kanon/schemas"
)

// Descriptor returns the type of a Protobuf schema's message, for use with
// dynamicpb; "" is the first message. It leaves out what has no bearing on
// records, such as services and reserved numbers, and also extensions, which
// a dynamic message keeps as unknown fields.
func Descriptor(s schemas.Schema, message string) (protoreflect.MessageDescriptor, error) {
	if s.Format().Type() != schemas.Protobuf {
		return nil, fmt.Errorf("a schema of type %s has no Protobuf messages", s.Format().Type())
	}
	c, err := s.Codec(message)
	if err != nil {
		return nil, err
	}
	return protorecord.Of(c).Descriptor, nil
}

type codec struct {
	*protorecord.Plan
	selector []byte
	set      *protofile.Set
}

func (c *codec) Name() string { return string(c.Descriptor.FullName()) }

func (c *codec) Selector() []byte { return c.selector }

// Records gives the plan to the packages of this module that need it.
func (c *codec) Records() *protorecord.Plan { return c.Plan }

func (c *codec) AppendJSON(dst, body []byte, options schemas.JSONOptions) ([]byte, error) {
	return c.Plan.AppendJSON(dst, body, options.ProtoNames)
}

func (c *codec) AppendBody(dst, text []byte, _ schemas.JSONOptions) ([]byte, error) {
	return c.Plan.AppendBody(dst, text)
}

func (s *schema) Codec(message string) (schemas.Codec, error) {
	file := s.set.Effective()
	if len(file.Messages) == 0 {
		return nil, errors.New("the schema has no message")
	}
	m := file.Messages[0]
	if message != "" {
		m = s.set.Resolve(file.Package, message).Message
	}
	if m == nil || m.File != file || m.InGroup() {
		var names []string
		for _, m := range file.Messages[:min(len(file.Messages), 10)] {
			names = append(names, m.FullName)
		}
		return nil, fmt.Errorf("the schema has no message %s; it starts with %s", message, strings.Join(names, ", "))
	}
	c, err := s.codecOf(m)
	if err != nil {
		return nil, err
	}
	return c, nil
}

func (s *schema) codecOf(m *protofile.Message) (*codec, error) {
	if known, ok := s.codecs.Load(m); ok {
		return known.(*codec), nil
	}
	runtime, err := s.set.Runtime()
	if err != nil {
		return nil, err
	}
	descriptor, err := runtime.Message(m.FullName)
	if err != nil {
		return nil, err
	}
	s.plannerOnce.Do(func() { s.planner = protorecord.NewPlanner(s.set.Limits, runtime) })
	known, _ := s.codecs.LoadOrStore(m, &codec{s.planner.Plan(descriptor), m.Indexes(), s.set})
	return known.(*codec), nil
}

// Select takes the indexes as Confluent's Java client counts them. Where other
// clients could mean another message by them, it takes the first of the
// candidates that has every field in the record.
func (s *schema) Select(payload []byte) (schemas.Codec, []byte, error) {
	var room [2]*protofile.Message
	candidates, body, err := s.set.Effective().AppendSelected(room[:0], payload)
	if err != nil {
		return nil, nil, err
	}
	if len(candidates) > 1 {
		for _, m := range candidates {
			if c, err := s.codecOf(m); err == nil && c.Fits(body) {
				return c, body, nil
			}
		}
	}
	c, err := s.codecOf(candidates[0])
	if err != nil {
		return nil, nil, err
	}
	return c, body, nil
}

// Candidates lists the codecs among which Select chooses for the indexes that start
// payload, so that the record path can tell when it must choose for each record.
func (s *schema) Candidates(payload []byte) []schemas.Codec {
	messages, _, _ := s.set.Effective().AppendSelected(nil, payload) // Bad indexes have no candidates.
	var codecs []schemas.Codec
	for _, m := range messages {
		if c, err := s.codecOf(m); err == nil {
			codecs = append(codecs, c)
		}
	}
	return codecs
}
