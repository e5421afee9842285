package protobuf

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/format/proto/protofile"
	"github.com/kanon/kanon/internal/format/proto/protorecord"
)

// maxExplained is how many findings of one comparison get a search and a position.
const maxExplained = 50

// Explain adds a fix and a position to findings, and a record that Go's
// Protobuf runtime was seen to refuse or to misread.
func (Checker) Explain(c compat.Comparison, findings []compat.Finding) {
	p, err := newPair(c)
	if err != nil {
		return
	}
	refusals := p.refusals()
	hazards, _ := p.hazards(refusals)
	changes := map[[2]string]change{}
	for _, c := range slices.Backward(slices.Concat(refusals, hazards)) {
		changes[[2]string{c.rule, c.path}] = c
	}
	for i := range findings {
		f := &findings[i]
		f.Fix = rules[f.Rule].fix
		if p.Direction == compat.OldReadsNew {
			f.Fix = cmp.Or(rules[f.Rule].forwardFix, f.Fix)
		}
		c, known := changes[[2]string{f.Rule, f.Path}]
		if c.rule == kindChanged && c.written.message.IsDelimited(c.written.field) != c.read.message.IsDelimited(c.read.field) {
			f.Fix = "Keep the field's old type and features.message_encoding, and add a field with a new number for the new ones."
		}
		if len(c.causes) > 0 {
			f.Fix = fixImport
		}
		if known && i < maxExplained {
			f.Position = p.position(c)
			f.Example, f.NoExample = p.example(c)
		} else {
			f.NoExample = fmt.Sprintf("None was sought: the search covers the first %d findings.", maxExplained)
		}
	}
}

// example returns a counterexample, or else why there is none.
func (p pair) example(c change) (*compat.Example, string) {
	if reason := p.provablySafe(c); reason != "" {
		return nil, reason
	}
	for _, cause := range c.causes[:min(len(c.causes), 8)] {
		if len(cause.causes) == 0 {
			if example, _ := p.example(cause); example != nil {
				return example, ""
			}
		}
	}
	if c.rule == utf8Enforced {
		return nil, "None is shown, as JSON cannot hold it: the reader fails on a string with the byte 0xff."
	}
	s, err := p.newSearch(c)
	if err != nil {
		return nil, "None was sought: " + err.Error() + "."
	}
	if (c.rule == namedTypeChanged || c.rule == kindChanged) && onlyRenamed(s.w, s.r, protowire.Number(c.numbers[0]), map[[2]protoreflect.Descriptor]bool{}) {
		return nil, "None exists: the two types differ only in name, which records do not hold."
	}
	judges := []judge{{}, {dropped: true}, {renamed: true}}
	switch c.rule {
	case defaultChanged, constantUnknown:
		judges = []judge{{defaults: true}}
	case fieldRenumbered:
		judges = []judge{{dropped: true, renamed: true}}
	case constantRenumbered, enumReplaced:
		judges = []judge{{renamed: true, defaults: true}}
	}
	drafts := s.drafts()
	for _, j := range judges {
		for _, draft := range drafts {
			if example := s.try(draft, j); example != nil {
				return example, ""
			}
		}
	}
	return nil, fmt.Sprintf("None was found: the reader read every small record that was tried (%d in all).", len(drafts))
}

// provablySafe explains the refusals that no record can bear out.
func (p pair) provablySafe(c change) string {
	w, r := c.written.field, c.read.field
	switch {
	case c.rule == packageChanged:
		return "None exists: records do not hold the package. Generated names and record-name subjects do change."
	case c.rule == presenceChanged:
		return "None exists in which a value changes. A zero that the writer sets looks unset to the reader."
	case c.rule == messageRemoved:
		return "None exists among the messages that both schemas have, since records do not hold type names. Only a record written as this very message is left without a type."
	case c.rule == labelChanged && w.Label != protofile.Repeated && r.Label != protofile.Required && w.Type == r.Type && protofile.IsScalar(w.Type):
		return "None exists: the reader's label allows everything that the writer's does."
	case c.rule == kindChanged && w.Key == "" && r.Key == "" && r.Type == "bytes" && r.Label != protofile.Required && (w.Label != protofile.Repeated || r.Label == w.Label):
		return "None exists: the reader gets the encoded message as its bytes."
	}
	return ""
}

// onlyRenamed reports whether the reader's field is the writer's in all but the
// names of message types, and a map being a list of its entries.
func onlyRenamed(writer, reader protoreflect.MessageDescriptor, number protowire.Number, met map[[2]protoreflect.Descriptor]bool) bool {
	w, r := writer.Fields().ByNumber(number), reader.Fields().ByNumber(number)
	if w == nil || r == nil || w.Name() != r.Name() || w.Kind() != r.Kind() || w.Cardinality() != r.Cardinality() || r.IsMap() && !w.IsMap() {
		return false
	}
	if w.Enum() != nil && !proto.Equal(constantsOf(w.Enum()), constantsOf(r.Enum())) || w.Kind() == protoreflect.StringKind && protorecord.ChecksUTF8(w) != protorecord.ChecksUTF8(r) {
		return false
	}
	if oneof := realOneof(r); oneof != nil && (realOneof(w) == nil || realOneof(w).Name() != oneof.Name()) {
		return false
	}
	key := [2]protoreflect.Descriptor{w.Message(), r.Message()}
	if w.Message() == nil || met[key] {
		return essence(w, w.Default()) == essence(r, r.Default())
	}
	met[key] = true
	fields := w.Message().Fields()
	for i := range fields.Len() {
		if len(met) > searchValues || !onlyRenamed(w.Message(), r.Message(), fields.Get(i).Number(), met) {
			return false
		}
	}
	return w.Message().RequiredNumbers().Len() == r.Message().RequiredNumbers().Len()
}

func constantsOf(e protoreflect.EnumDescriptor) proto.Message {
	d := protodesc.ToEnumDescriptorProto(e)
	d.Name = nil
	return d
}

// search looks for a record that bears out one change.
type search struct {
	pair
	change change
	drafter
	writerRoot, readerRoot protoreflect.MessageDescriptor
	// route leads from the writer's root to the messages that changed.
	route []protoreflect.FieldDescriptor
	w, r  protoreflect.MessageDescriptor
}

func messageIn(set *protofile.Set, fullName string) (protoreflect.MessageDescriptor, error) {
	runtime, err := set.Runtime()
	if err != nil {
		return nil, err
	}
	return runtime.Message(fullName)
}

func (p pair) newSearch(c change) (s *search, err error) {
	if c.rule == schemaUnusable {
		return nil, errors.New("the schema cannot be loaded")
	}
	s = &search{pair: p, change: c}
	if s.writerRoot, err = messageIn(p.writer, c.writerRoot); err != nil {
		return nil, err
	}
	if s.readerRoot, err = messageIn(p.reader, c.readerRoot); err != nil {
		return nil, err
	}
	s.w, s.r = s.writerRoot, s.readerRoot
	for _, number := range c.route.numbers() {
		wf, rf := s.w.Fields().ByNumber(protowire.Number(number)), s.r.Fields().ByNumber(protowire.Number(number))
		if wf == nil || rf == nil || wf.Message() == nil || rf.Message() == nil || len(s.route) == maxRouteLength {
			return nil, errors.New("no short chain of fields leads to this message")
		}
		s.route, s.w, s.r = append(s.route, wf), wf.Message(), rf.Message()
	}
	return s, nil
}

// drafts returns contents for the changed fields, smallest first.
func (s *search) drafts() [][]byte {
	c := s.change
	f := s.w.Fields().ByNumber(protowire.Number(c.numbers[0]))
	switch {
	case len(c.numbers) > 1:
		var both []byte
		for _, number := range c.numbers[:2] {
			if f := s.w.Fields().ByNumber(protowire.Number(number)); f != nil {
				both = append(both, s.occurrences(f, searchDepth)[0]...)
			}
		}
		return [][]byte{both}
	case f == nil && c.rule == reservedReused:
		return s.occurrences(s.r.Fields().ByNumber(protowire.Number(c.numbers[0])), searchDepth)
	case f == nil || c.rule == defaultChanged:
		return [][]byte{nil}
	case c.constant != nil:
		return [][]byte{encode(f, number(f, int64(*c.constant)))}
	}
	drafts := append(s.occurrences(f, 0), nil)
	slices.SortStableFunc(drafts, func(a, b []byte) int { return len(a) - len(b) })
	return drafts
}

// try puts a draft in a record, and returns that if the reader fails on it.
func (s *search) try(draft []byte, j judge) *compat.Example {
	var d drafter
	draft = append(d.required(s.w, s.change.numbers[:min(2, len(s.change.numbers))]...), draft...)
	for _, f := range slices.Backward(s.route) {
		draft = append(d.required(f.ContainingMessage(), int32(f.Number())), encode(f, draft)...)
	}
	written := dynamicpb.NewMessage(s.writerRoot)
	if proto.Unmarshal(draft, written) != nil {
		return nil
	}
	body, err := proto.MarshalOptions{Deterministic: true}.Marshal(written)
	if err != nil {
		return nil
	}
	outcome := s.outcome(written, body, j)
	if outcome == "" {
		return nil
	}
	var compact bytes.Buffer
	if text, err := protojson.Marshal(written); err != nil || json.Compact(&compact, text) != nil {
		return nil
	}
	return &compat.Example{JSON: compact.String(), Hex: hex.EncodeToString(body), Message: string(s.writerRoot.FullName()), Outcome: outcome}
}

func (s *search) outcome(written protoreflect.Message, body []byte, j judge) string {
	read := dynamicpb.NewMessage(s.readerRoot)
	if err := (proto.UnmarshalOptions{AllowPartial: true}).Unmarshal(body, read); err != nil {
		// The runtime's own wording is unstable, and does not name the field.
		return fmt.Sprintf("The reader fails: %v.", cmp.Or(protorecord.NewPlanner(s.reader.Limits, nil).Plan(s.readerRoot).Guard(body, 1), err))
	}
	m := s.descend(written, read, s.route, j)
	if m == nil {
		return ""
	}
	sentence := m.String()
	sentence = strings.ToUpper(sentence[:1]) + sentence[1:] + "."
	if !strings.HasPrefix(sentence, "The reader fails") && proto.CheckInitialized(read) != nil {
		sentence += " The reader also refuses the record for lack of a required field."
	}
	return sentence
}

// descend follows the route through both decoded records, and judges its end.
func (s *search) descend(w, r protoreflect.Message, route []protoreflect.FieldDescriptor, j judge) *misreading {
	if len(route) > 0 {
		written, read := valuesOf(w, route[0]), valuesOf(r, r.Descriptor().Fields().ByNumber(route[0].Number()))
		if len(written) == 0 || len(read) == 0 {
			return nil
		}
		return s.descend(written[0].Message(), read[0].Message(), route[1:], j).in(route[0].Name())
	}
	for _, number := range s.change.numbers {
		if s.change.rule == reservedReused {
			if f := r.Descriptor().Fields().ByNumber(protowire.Number(number)); r.Has(f) {
				return found("the reader takes what an earlier version left under the reserved number for FIELD = %s", show(f, valuesOf(r, f)[0])).in(f.Name())
			}
		} else if m := j.field(w, r, protowire.Number(number)); m != nil {
			return m
		}
	}
	return nil
}
