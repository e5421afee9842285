package avro

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/avro"
	"github.com/kanon/kanon/schemas/avro/wire"
)

const (
	maxExampleBytes = 64 << 10
	// attempts is how many values are tried at a place: the plainest, then
	// random ones.
	attempts = 6
	// nestedSampleCost stands for the values inside a sample, which may take no bytes.
	nestedSampleCost = 1024
)

var errTooLarge = errors.New("the smallest record that reaches this place is too large to show")

// example returns a record that was seen to break the reader as f says, or nil.
func (e *explainer) example(f fault) (*compat.Example, error) {
	var random *rand.Rand
	for attempt := 0; attempt < attempts && e.steps < maxSteps; attempt++ {
		b := builder{explainer: e}
		b.through(f.at.route(), func() { b.breaking(f, random) })
		if b.err != nil {
			return nil, b.err
		}
		text, err := render(e.writer, b.out, false)
		e.steps += len(text)
		if err != nil || len(text) > maxExampleBytes {
			e.steps += maxSteps / 8
			return nil, errTooLarge
		}
		if outcome := e.outcome(f, b.out); outcome != "" {
			return &compat.Example{JSON: text, Hex: hex.EncodeToString(b.out), Outcome: outcome}, nil
		}
		random = rand.New(rand.NewPCG(1, uint64(attempt)))
	}
	return nil, nil
}

// builder encodes a record of the writer. Its first error sticks.
type builder struct {
	*explainer
	out []byte
	err error
}

func (b *builder) long(value int) { b.out = wire.AppendLong(b.out, int64(value)) }

func (b *builder) sample(n *avro.Node, random *rand.Rand) {
	if b.err != nil {
		return
	}
	if n.Kind == avro.Record || n.Kind == avro.Union {
		b.steps += nestedSampleCost
	}
	b.out, b.err = b.writer.AppendSample(b.out, n, random)
	if b.err != nil && !errors.Is(b.err, avro.ErrNoValue) || len(b.out) > maxExampleBytes || b.steps > maxSteps {
		b.err, b.steps = errTooLarge, b.steps+maxSteps/32
	}
}

// through encodes the values around a route, and calls end where it ends.
func (b *builder) through(route []*place, end func()) {
	if len(route) == 0 {
		end()
		return
	}
	step, outer := route[0], route[0].parent
	switch {
	case step.writerIndex < 0:
		b.through(route[1:], end)
	case outer.writer.Kind == avro.Union:
		b.long(step.writerIndex)
		b.through(route[1:], end)
	case outer.writer.Kind == avro.Record:
		for i := range outer.writer.Fields {
			switch {
			case i == step.writerIndex:
				b.through(route[1:], end)
			case outer.plan == nil:
				b.harmless(outer.writer.Fields[i].Type, nil)
			default:
				b.harmless(outer.writer.Fields[i].Type, outer.plan.Fields[i].Plan)
			}
		}
	default:
		b.long(1)
		if outer.writer.Kind == avro.Map {
			b.out = wire.AppendString(b.out, "key")
		}
		b.through(route[1:], end)
		b.long(0)
	}
}

// harmless encodes a plain value, with a branch or symbol that the reader has,
// so that one break does not hide another. The plan may be nil.
func (b *builder) harmless(n *avro.Node, plan *avro.Plan) {
	b.steps++
	if plan != nil {
		if i := slices.IndexFunc(plan.Symbols, func(index int) bool { return index >= 0 }); i >= 0 {
			b.long(i)
			return
		}
		if i := slices.IndexFunc(plan.Branches, func(p *avro.Plan) bool { return p.Problem == "" && p.Writer.Kind <= avro.String }); i >= 0 {
			b.long(i)
			n = n.Branches[i]
		}
	}
	b.sample(n, nil)
}

// breaking encodes the value that shows a fault at its place.
func (b *builder) breaking(f fault, random *rand.Rand) {
	switch writer := f.at.writer; {
	case slices.Contains(f.at.plan.Symbols, -1):
		b.long(slices.Index(f.at.plan.Symbols, -1))
	case f.Rule == ruleBytesAsString:
		b.out = wire.AppendBytes(b.out, []byte{0xff})
	case f.Rule == rulePrecisionLost && f.at.reader.Kind == avro.Float:
		b.long(1<<24 + 1)
	case f.Rule == rulePrecisionLost:
		b.out = wire.AppendLong(b.out, 1<<53+1)
	default:
		b.sample(writer, random)
	}
}

// outcome resolves a datum and says how it broke, or gives "" if it did not.
func (e *explainer) outcome(f fault, datum []byte) string {
	read, err := e.resolver.Append(nil, datum)
	if err != nil {
		return "The reader fails: " + err.Error() + "." + otherReaders(f.at)
	}
	// Logical types show only in the readable form, whose floats are shortened.
	readable := f.Rule != rulePrecisionLost && f.Rule != ruleBytesAsString
	written := valueAt(e.writer, datum, readable, f.at, compat.OldReadsNew)
	got := valueAt(e.reader, read, readable, f.at, compat.NewReadsOld)
	subject := f.at.subject()
	if f.Rule == ruleAliasMisreads {
		field := f.at.reader.Fields[f.field]
		source, _ := sourceOf(field, f.at.writer)
		written, got, subject = written.Get(f.at.writer.Fields[source].Name), got.Get(field.Name), "the field '"+field.Name+"'"
	}
	switch {
	case written == nil || got == nil:
		return ""
	case f.Rule == ruleBranchMisread:
		return fmt.Sprintf("In %s, the %s %.200s is read as the %s %.200s.", subject, f.at.writer.Name, written, f.at.plan.Elem.Reader.Name, got)
	case sameValue(written, got):
		return ""
	default:
		return fmt.Sprintf("In %s, %.200s is read as %.200s.", subject, written, got)
	}
}

func sameValue(a, b *jsontree.Value) bool {
	if a.Kind != jsontree.Number || b.Kind != jsontree.Number {
		return a.String() == b.String()
	}
	x, _ := new(big.Rat).SetString(a.Text)
	y, _ := new(big.Rat).SetString(b.Text)
	return x.Cmp(y) == 0
}

// render prints a datum. Unlike a console consumer it keeps the wrapper of a
// top-level union, so that any Avro library can read the text.
func render(schema *avro.Schema, datum []byte, readable bool) (string, error) {
	root, r, body := schema.Root(), wire.NewReader(datum, schema.Limits()), datum
	if root.Kind == avro.Bytes {
		body = r.View()
	}
	codec, err := schema.Codec("")
	if err != nil {
		return "", err
	}
	text, err := codec.AppendJSON(nil, body, schemas.JSONOptions{Readable: readable})
	if err == nil && root.Kind == avro.Union && !readable {
		if branch := root.Branches[r.Index(len(root.Branches))]; branch.Kind != avro.Null {
			text = fmt.Appendf(nil, "{%s:%s}", jsontree.AppendString(nil, branch.Label()), text)
		}
	}
	return string(text), err
}

// valueAt returns what a datum of one side holds at a place, or nil.
func valueAt(schema *avro.Schema, datum []byte, readable bool, at *place, side compat.Direction) *jsontree.Value {
	text, err := render(schema, datum, readable)
	if err != nil {
		return nil
	}
	v, _ := jsontree.Parse(text, jsontree.Options{MaxDepth: len(text)})
	for _, step := range at.route() {
		switch outer, index := step.taken(side); {
		case v == nil:
		case index < 0 || outer.Kind == avro.Union && readable:
		case outer.Kind == avro.Record:
			v = v.Get(outer.Fields[index].Name)
		case len(v.Items) > 0:
			v = v.Items[0]
		case len(v.Members) > 0:
			v = v.Members[0].Value
		}
	}
	return v
}
