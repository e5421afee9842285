// Package protobuf holds the compatibility rules of Protobuf schemas.
package protobuf

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/format/proto/protofile"
	"github.com/kanon/kanon/schemas"
)

// Checker is the compat.Checker of Protobuf. It takes the schemas of
// schemas/protobuf.
type Checker struct{}

// Compare gives Confluent's verdict, with at most 1,000 findings.
func (Checker) Compare(c compat.Comparison) ([]compat.Finding, error) {
	p, err := newPair(c)
	if err != nil {
		return nil, err
	}
	return p.findings(p.refusals()), nil
}

// Hazards lists accepted changes under which the reader fails, or loses or
// misreads a value of a field that it has.
func (Checker) Hazards(c compat.Comparison) ([]compat.Finding, error) {
	p, err := newPair(c)
	if err != nil {
		return nil, err
	}
	hazards, err := p.hazards(p.refusals())
	return p.findings(hazards), err
}

// Verbose words a finding as Confluent does.
func (Checker) Verbose(f compat.Finding) string {
	return `{errorType:"` + f.Rule + `", description:"` + f.Message + `"}`
}

// pair is a comparison with the syntax trees of its two sides.
type pair struct {
	compat.Comparison
	writer, reader *protofile.Set
}

func newPair(c compat.Comparison) (pair, error) {
	type parsed interface{ Files() *protofile.Set }
	writer, writerOK := c.Writer.(parsed)
	reader, readerOK := c.Reader.(parsed)
	if !writerOK || !readerOK {
		return pair{}, errors.New("the Protobuf rules were given a schema of another format")
	}
	return pair{c, writer.Files(), reader.Files()}, nil
}

const (
	maxChanges = 1000
	// maxPath bounds the text of a path, which names of any length make up.
	maxPath = 4096
)

// change is a finding with what it takes to explain and to repair it.
type change struct {
	rule, path string
	// detail is the part of a hazard's message that says what is wrong.
	detail string
	place
	// numbers are the fields that a counterexample is about.
	numbers []int32
	// constant is the enum number that a counterexample should hold.
	constant *int32
	// causes are the changes inside an imported message that led to this one.
	causes []change
	// written and read are the declarations that differ. Any part may be nil.
	written, read declaration
}

type declaration struct {
	message  *protofile.Message
	field    *protofile.Field
	oneof    *protofile.Oneof
	constant *protofile.EnumValue
	// file holds the innermost of these.
	file *protofile.File
}

// place says how a record gets to a message: it has the root type, which each
// side knows by its own name, and holds the message under the route's fields.
type place struct {
	writerRoot, readerRoot string
	route                  *step
}

// step is the last field of a route.
type step struct {
	before *step
	number int32
}

func (p place) under(number int32) place {
	p.route = &step{p.route, number}
	return p
}

func (s *step) numbers() []int32 {
	var numbers []int32
	for ; s != nil; s = s.before {
		numbers = append(numbers, s.number)
	}
	slices.Reverse(numbers)
	return numbers
}

// pathOf gives Confluent's notation for a message, or for something in it.
func pathOf(localName string, inner ...string) string {
	path := "#/" + strings.ReplaceAll(localName[:min(len(localName), maxPath)], ".", "/")
	for _, part := range inner {
		if part != "" {
			path += "/" + part[:min(len(part), maxPath)]
		}
	}
	return path
}

func itoa(number int32) string { return strconv.Itoa(int(number)) }

func (p pair) findings(changes []change) []compat.Finding {
	var findings []compat.Finding
	reader, writer := p.Sides()
	for _, c := range changes {
		message := fmt.Sprintf(rules[c.rule].message, c.path, reader, writer, c.detail)
		findings = append(findings, compat.Finding{Rule: c.rule, Path: c.path, Message: message})
	}
	return findings
}

// sides returns a change's declarations in the old schema and in the new one.
func (p pair) sides(c change) (old, proposed declaration) {
	if p.Direction == compat.OldReadsNew {
		return c.read, c.written
	}
	return c.written, c.read
}

func (p pair) sets() (old, proposed *protofile.Set) {
	if p.Direction == compat.OldReadsNew {
		return p.reader, p.writer
	}
	return p.writer, p.reader
}

// position returns the place in the new schema's text that is nearest to a change.
func (p pair) position(c change) schemas.Position {
	_, set := p.sets()
	switch _, d := p.sides(c); {
	case d.file != set.Root:
	case d.constant != nil:
		return set.Root.Position(d.constant.Start)
	case d.field != nil:
		return set.Root.Position(d.field.Start)
	case d.oneof != nil:
		return set.Root.Position(d.oneof.Start)
	case d.message != nil:
		return set.Root.Position(d.message.Start)
	}
	if f := p.entrance(c); f != nil {
		return set.Root.Position(f.Start)
	}
	return set.Root.Position(set.Root.PackageSpan.Start)
}

// entrance returns the field of the new schema's own text through which a
// record reaches a change, or nil.
func (p pair) entrance(c change) *protofile.Field {
	_, set := p.sets()
	root := c.readerRoot
	if p.Direction == compat.OldReadsNew {
		root = c.writerRoot
	}
	m, numbers := set.Lookup(root).Message, append(c.route.numbers(), c.numbers...)
	if m == nil || m.File != set.Root || len(numbers) == 0 {
		return nil
	}
	return byNumber(m)[numbers[0]]
}
