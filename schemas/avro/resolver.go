package avro

import (
	"fmt"
	"slices"

	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/avro/wire"
)

// Resolver reads a writer's data as a reader's schema has it, with the
// decisions of Apache Avro's Java reader. It is safe for concurrent use.
type Resolver struct {
	plan   *Plan
	root   *step
	limits schemas.Limits
}

// NewResolver fails only if the schemas are too complex to resolve. Whatever
// the reader cannot take, be it a branch, a symbol or every record, is an error
// of the data that holds it. The writer's limits bound each datum.
func NewResolver(reader, writer *Schema) (*Resolver, error) {
	plan, err := newPlan(reader, writer)
	if err != nil {
		return nil, err
	}
	compiler := stepCompiler{writer.codec().shapes, map[*Plan]*step{}}
	return &Resolver{plan: plan, root: compiler.compile(plan), limits: writer.limits}, nil
}

// Plan returns the resolver's decisions, for decoders that act on them directly.
//
// Plan is for Kanon's own packages. Programs should not need it.
func (r *Resolver) Plan() *Plan { return r.plan }

// Append validates a datum of the writer and appends the same value as a datum
// of the reader, in which no block has a negative count. It ignores bytes after
// the datum. Unlike a Kafka body, a datum of top-level bytes starts with their
// length. The error is a *schemas.RecordError.
func (r *Resolver) Append(dst, datum []byte) ([]byte, error) {
	t := transcoder{Reader: wire.NewReader(datum, r.limits), out: dst, kept: datum}
	if err := t.value(r.root); err != nil {
		return dst, err
	}
	t.flush()
	return t.out, nil
}

// Check returns why the reader cannot read a Kafka body of the writer, or nil.
func (r *Resolver) Check(body []byte) error {
	t := transcoder{Reader: wire.NewReader(r.datum(body), r.limits), dry: true}
	return t.value(r.root)
}

// datum undoes codec.body for the writer.
func (r *Resolver) datum(body []byte) []byte {
	if r.plan.Writer.Kind == Bytes {
		return wire.AppendBytes(nil, body)
	}
	return body
}

// Convert implements schemas.Converter.
func (s *Schema) Convert(writer schemas.Schema) (func(body []byte) ([]byte, error), error) {
	written, ok := writer.(*Schema)
	if !ok {
		return nil, fmt.Errorf("an Avro schema cannot read %s records", writer.Format().Type())
	}
	resolver, err := NewResolver(s, written)
	if err != nil {
		return nil, err
	}
	return func(body []byte) ([]byte, error) {
		datum, err := resolver.Append(nil, resolver.datum(body))
		if err != nil {
			return nil, err
		}
		return s.codec().body(datum, 0), nil
	}, nil
}

// step is a Plan prepared for transcoding.
type step struct {
	*Plan
	shape *shape
	// same is set if the reader's bytes are the writer's, and hold no blocks.
	same bool
	elem *step
	// parts follows Plan.Fields or Plan.Branches.
	parts []*step
	// shuffled is set if the reader has a record's fields in another order.
	shuffled bool
	// cost is what a record's fields and defaults count as memory.
	cost int
}

type stepCompiler struct {
	shapes map[*Node]*shape
	steps  map[*Plan]*step
}

func (c stepCompiler) compile(plan *Plan) *step {
	if s := c.steps[plan]; s != nil || plan == nil {
		return s
	}
	s := &step{Plan: plan, shape: c.shapes[plan.Writer]}
	c.steps[plan] = s
	if plan.Problem != "" {
		return s
	}
	s.elem = c.compile(plan.Elem)
	reader, writer := plan.Reader.Kind, plan.Writer.Kind
	switch {
	case writer == Union:
		same := reader == Union
		for i, branch := range plan.Branches {
			part := c.compile(branch)
			s.parts, same = append(s.parts, part), same && part.Branch == i && part.elem != nil && part.elem.same
		}
		s.same = same
	case reader == Union, writer == Array, writer == Map:
	case writer == Record:
		c.compileRecord(s)
	case writer == Enum:
		s.same = true
		for i, index := range plan.Symbols {
			s.same = s.same && i == index
		}
	default:
		s.same = reader == writer || reader != Float && reader != Double
	}
	return s
}

func (c stepCompiler) compileRecord(s *step) {
	same, next := len(s.Fields) == len(s.Defaults), 0
	for i, field := range s.Fields {
		part := c.compile(field.Plan)
		s.parts, same = append(s.parts, part), same && field.Index == i && part.same
		if field.Index >= 0 {
			s.shuffled, next = s.shuffled || field.Index < next, field.Index
		}
	}
	s.same, s.cost = same, valueCost*max(len(s.Fields), len(s.Defaults))
	for _, encoded := range s.Defaults {
		s.cost += len(encoded)
	}
}

// transcoder copies input that needs no change in runs as long as possible.
type transcoder struct {
	wire.Reader
	out []byte
	// kept is the input from the start of the run that is yet to be copied.
	kept []byte
	// dry leaves the output empty.
	dry bool
}

// flush copies the run, up to what is about to be read.
func (t *transcoder) flush() {
	if !t.dry {
		t.out = append(t.out, t.kept[:len(t.kept)-len(t.Rest())]...)
		t.drop()
	}
}

func (t *transcoder) put(index int) {
	if !t.dry {
		t.out = wire.AppendLong(t.out, int64(index))
	}
}

// drop leaves out what was read since flush.
func (t *transcoder) drop() { t.kept = t.Rest() }

func (t *transcoder) value(s *step) error {
	switch {
	case s.same:
		return s.shape.skip(&t.Reader)
	case s.Problem != "":
		return wire.Errorf("%s", s.Problem)
	case s.shape.kind == Union:
		t.flush()
		i := t.Index(len(s.parts))
		t.drop()
		if i < 0 {
			return t.Err()
		}
		return t.value(s.parts[i])
	case s.Reader.Kind == Union:
		t.flush()
		t.put(s.Branch)
		return t.value(s.elem)
	case s.shape.kind == Enum:
		return t.symbol(s)
	case s.shape.kind <= Double && t.dry:
		return s.shape.skip(&t.Reader)
	case s.shape.kind <= Double:
		return t.promote(s.Reader.Kind, s.shape.kind)
	}
	if !t.Charge(s.cost) || !t.Enter() {
		return t.Err()
	}
	var err error
	switch {
	case s.shape.kind != Record:
		err = t.items(s)
	case s.shuffled && !t.dry:
		err = t.shuffle(s)
	default:
		err = t.fields(s)
	}
	t.Leave()
	return err
}

func (t *transcoder) symbol(s *step) error {
	t.flush()
	i := t.Index(len(s.Symbols))
	t.drop()
	if i < 0 {
		return t.Err()
	}
	if s.Symbols[i] < 0 {
		return wire.Errorf("the reader's %s lacks the symbol %s and has no default", s.Reader.Name, s.Writer.Symbols[i])
	}
	t.put(s.Symbols[i])
	return nil
}

func (t *transcoder) promote(reader, writer Kind) error {
	t.flush()
	var whole int64
	switch writer {
	case Float:
		t.out = wire.AppendDouble(t.out, float64(t.Float()))
		t.drop()
		return t.Err()
	case Int:
		whole = int64(t.Int())
	default:
		whole = t.Long()
	}
	t.drop()
	if reader == Float {
		t.out = wire.AppendFloat(t.out, float32(whole))
	} else {
		t.out = wire.AppendDouble(t.out, float64(whole))
	}
	return t.Err()
}

func (t *transcoder) items(s *step) error {
	for index, count := 0, t.block(s.shape); count > 0; count = t.block(s.shape) {
		if s.shape.kind == Array && s.shape.elem.empty && s.elem.same {
			continue
		}
		for ; count > 0; index, count = index+1, count-1 {
			key := s.shape.key(&t.Reader)
			if err := t.value(s.elem); err != nil {
				return inItem(err, index, key)
			}
		}
	}
	return t.Err()
}

// block reads a block's count. A negative one comes with a size, which would no
// longer hold, so it is written anew.
func (t *transcoder) block(s *shape) int {
	if rest := t.Rest(); len(rest) == 0 || rest[0]&1 == 0 {
		return s.block(&t.Reader)
	}
	t.flush()
	count := s.block(&t.Reader)
	t.drop()
	t.put(count)
	return count
}

// field transcodes or skips the writer's field with that index.
func (t *transcoder) field(s *step, index int) (err error) {
	if part := s.parts[index]; part != nil {
		err = t.value(part)
	} else {
		t.flush()
		err = s.shape.parts[index].shape.skip(&t.Reader)
		t.drop()
	}
	if err != nil {
		return wire.InField(err, s.shape.parts[index].name)
	}
	return nil
}

func (t *transcoder) defaults(encoded [][]byte) {
	for _, value := range encoded {
		t.flush()
		t.out = append(t.out, value...)
	}
}

func (t *transcoder) fields(s *step) error {
	next := 0
	for i, field := range s.Fields {
		if field.Index >= 0 && !t.dry {
			t.defaults(s.Defaults[next:field.Index])
			next = field.Index + 1
		}
		if err := t.field(s, i); err != nil {
			return err
		}
	}
	if !t.dry {
		t.defaults(s.Defaults[next:])
	}
	return nil
}

// shuffle transcodes a record's fields in the writer's order, and then puts
// them in the reader's.
func (t *transcoder) shuffle(s *step) error {
	type span struct{ start, end int }
	var small [32]span
	spans := slices.Grow(small[:0], len(s.Defaults))[:len(s.Defaults)]
	t.flush()
	start := len(t.out)
	for i, field := range s.Fields {
		before := len(t.out)
		if err := t.field(s, i); err != nil {
			return err
		}
		t.flush()
		if field.Index >= 0 {
			spans[field.Index] = span{before, len(t.out)}
		}
	}
	end := len(t.out)
	for i, place := range spans {
		t.out = append(append(t.out, s.Defaults[i]...), t.out[place.start:place.end]...)
	}
	t.out = append(t.out[:start], t.out[end:]...)
	return nil
}
