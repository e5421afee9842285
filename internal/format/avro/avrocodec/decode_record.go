package avrocodec

import (
	"cmp"
	"reflect"
	"slices"
	"unsafe"

	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/avro"
	"github.com/kanon/kanon/schemas/avro/wire"
)

// slabSize is how many of a record's nullable values share one allocation.
const slabSize = 16

// fieldDecoder is one step through a record: it reads a field, skips one, or
// fills in a default.
type fieldDecoder struct {
	op opcode
	// slab is how many values to allocate at once for a nullable op: its own and
	// those of the later fields with that op.
	slab   uint8
	offset uintptr
	decode decodeFunc
	name   string
}

type structDecoder []fieldDecoder

// recordStep is one part of a record's resolution.
type recordStep struct {
	// written is the writer's field, or nil for a default.
	written *avro.Field
	// field is the reader's, or nil if it has none for the written one.
	field *avro.Field
	// plan reads the field, from fallback if that is not nil.
	plan     *avro.Plan
	fallback []byte
}

// steps lists the writer's fields in order, and then the reader's defaults.
func (c *decoders) steps(record *avro.Plan) []recordStep {
	var steps []recordStep
	for i, field := range record.Fields {
		step := recordStep{written: record.Writer.Fields[i], plan: field.Plan}
		if field.Index >= 0 {
			step.field = record.Reader.Fields[field.Index]
		}
		steps = append(steps, step)
	}
	for i, fallback := range record.Defaults {
		if field := record.Reader.Fields[i]; fallback != nil {
			steps = append(steps, recordStep{field: field, plan: c.ownPlan(field.Type), fallback: fallback})
		}
	}
	return steps
}

func (c *decoders) compileStep(step recordStep, t reflect.Type) (decodeFunc, error) {
	decode, err := c.compile(step.plan, t)
	if err != nil {
		return nil, wire.InField(err, step.field.Name)
	}
	if step.fallback == nil {
		return decode, nil
	}
	if decodeOpcode(step.plan, t) == opString {
		r := wire.NewReader(step.fallback, schemas.Limits{})
		text := r.Text()
		return func(_ *wire.Reader, p unsafe.Pointer) error {
			*(*string)(p) = text
			return nil
		}, r.Err()
	}
	return func(r *wire.Reader, p unsafe.Pointer) (err error) {
		r.Detour(step.fallback, func() { err = decode(r, p) })
		return err
	}, nil
}

// ownPlan returns the plan that reads a type's own encoding, as of a default.
func (c *decoders) ownPlan(node *avro.Node) *avro.Plan {
	if plan, known := c.own[node]; known {
		return plan
	}
	plan := &avro.Plan{Reader: node, Writer: node}
	c.own[node] = plan
	if node.Elem != nil {
		plan.Elem = c.ownPlan(node.Elem)
	}
	for i, branch := range node.Branches {
		plan.Branches = append(plan.Branches, &avro.Plan{Reader: node, Writer: branch, Branch: i, Elem: c.ownPlan(branch)})
	}
	for i, field := range node.Fields {
		plan.Fields = append(plan.Fields, avro.FieldPlan{Index: i, Plan: c.ownPlan(field.Type)})
	}
	for i := range node.Symbols {
		plan.Symbols = append(plan.Symbols, i)
	}
	return plan
}

func (c *decoders) decodeStruct(plan *avro.Plan, t reflect.Type) (decodeFunc, error) {
	if methods := generatedFor(t, plan.Writer, plan.Reader); methods != nil && c.allowGenerated {
		return c.decodeGenerated(t, methods), nil
	}
	goFields, err := structFields(t)
	if err != nil {
		return nil, err
	}
	targets := matchFields(plan.Reader, goFields)
	if len(targets) == 0 && len(plan.Reader.Fields) > 0 && t.NumField() > 0 {
		return nil, noSharedField(plan.Reader, t)
	}
	fields, err := tagDefaults(t, goFields)
	if err != nil {
		return nil, err
	}
	var filled [][]int
	for _, step := range c.steps(plan) {
		goField := targets[step.field]
		if goField == nil {
			fields = c.appendSkip(fields, step.written)
			continue
		}
		decode, err := c.compileStep(step, goField.typ)
		if err != nil {
			return nil, err
		}
		field := placeField(t, goField, decode)
		if step.fallback == nil && !goField.behindPointer {
			field.op = decodeOpcode(step.plan, goField.typ)
		}
		fields, filled = append(fields, field), append(filled, goField.index)
	}
	fields.sizeSlabs()
	return c.clearExcept(t, filled, fields.decode), nil
}

// matchFields pairs a record's fields with Go fields, by name and then by
// alias. The record gives those their value, so it drops their tag's default.
func matchFields(record *avro.Node, goFields []structField) map[*avro.Field]*structField {
	targets, free := map[*avro.Field]*structField{}, fieldsByName(goFields)
	match := func(field *avro.Field, goField *structField) {
		if goField != nil && targets[field] == nil {
			targets[field], goField.hasDefault = goField, false
			delete(free, goField.name)
		}
	}
	for _, field := range record.Fields {
		match(field, free[field.Name])
	}
	for _, field := range record.Fields {
		goField, _ := lookUp(free, field)
		match(field, goField)
	}
	return targets
}

// tagDefaults returns the steps that give fields the default in their tag.
func tagDefaults(t reflect.Type, goFields []structField) (structDecoder, error) {
	var fields structDecoder
	for _, goField := range goFields {
		if !goField.hasDefault {
			continue
		}
		value, err := goField.defaultValue()
		if err != nil {
			return nil, wire.InField(err, goField.name)
		}
		fields = append(fields, placeField(t, &goField, func(_ *wire.Reader, p unsafe.Pointer) error {
			valueAt(goField.typ, p).Set(value)
			return nil
		}))
	}
	return fields, nil
}

// placeField aims decode at a field of the struct t.
func placeField(t reflect.Type, field *structField, decode decodeFunc) fieldDecoder {
	if !field.behindPointer {
		return fieldDecoder{name: field.name, offset: field.offset, decode: decode}
	}
	return fieldDecoder{name: field.name, decode: func(r *wire.Reader, p unsafe.Pointer) error {
		value := valueAt(t, p)
		for _, index := range field.index {
			if value.Kind() == reflect.Pointer && value.IsNil() {
				r.Charge(int(value.Type().Elem().Size()))
				value.Set(reflect.New(value.Type().Elem()))
			}
			value = reflect.Indirect(value).Field(index)
		}
		return cmp.Or(decode(r, value.Addr().UnsafePointer()), r.Err())
	}}
}

// decodeOpcode is opcodeFor where resolution leaves the value as it is.
func decodeOpcode(plan *avro.Plan, t reflect.Type) opcode {
	op := opcodeFor(plan.Writer, t)
	if op == opCall || !keepsKind(plan) {
		return opCall
	}
	return op
}

func keepsKind(plan *avro.Plan) bool {
	switch {
	case plan.Problem != "":
		return false
	case plan.Writer.Kind == avro.Union:
		return !slices.ContainsFunc(plan.Branches, func(branch *avro.Plan) bool { return !keepsKind(branch) })
	case plan.Reader.Kind == avro.Union:
		return keepsKind(plan.Elem)
	}
	return plan.Reader.Kind == plan.Writer.Kind
}

func (fields structDecoder) sizeSlabs() {
	later := map[opcode]uint8{}
	for i := range slices.Backward(fields) {
		op := fields[i].op
		later[op] = min(later[op]+1, slabSize)
		fields[i].slab = later[op]
	}
}

func (fields structDecoder) decode(r *wire.Reader, base unsafe.Pointer) error {
	if !r.Enter() {
		return r.Err()
	}
	var texts []string
	var longs []int64
	for i := range fields {
		field := &fields[i]
		switch p := unsafe.Add(base, field.offset); field.op {
		case opString:
			*(*string)(p) = r.Text()
		case opBool:
			*(*bool)(p) = r.Bool()
		case opInt:
			*(*int)(p) = int(r.Int())
		case opInt32:
			*(*int32)(p) = r.Int()
		case opLong:
			*(*int64)(p) = r.Long()
		case opFloat:
			*(*float32)(p) = r.Float()
		case opDouble:
			*(*float64)(p) = r.Double()
		case opNullableString:
			if text := nullable(r, (**string)(p), &texts, field.slab); text != nil {
				*text = r.Text()
			}
		case opNullableLong:
			if long := nullable(r, (**int64)(p), &longs, field.slab); long != nil {
				*long = r.Long()
			}
		default:
			if err := field.decode(r, p); err != nil {
				return wire.InField(err, field.name)
			}
		}
		if err := r.Err(); err != nil {
			return wire.InField(err, field.name)
		}
	}
	r.Leave()
	return nil
}

// nullable reads whether a value follows. It sets the field to the place for that
// value or to nil, and returns the same. A new place comes from the slab, which is
// made with that size if it is empty.
func nullable[T any](r *wire.Reader, field **T, slab *[]T, size uint8) *T {
	each := int(unsafe.Sizeof(**field))
	switch {
	case r.Index(2) != 1:
		*field = nil
	case *field != nil:
		r.Charge(each)
	default:
		if len(*slab) == 0 {
			r.Charge(int(size) * each)
			*slab = make([]T, size)
		}
		*field, *slab = &(*slab)[0], (*slab)[1:]
	}
	return *field
}

func (c *decoders) decodeGenericRecord(plan *avro.Plan) (decodeFunc, error) {
	type genericField struct {
		fieldDecoder
		kept bool
	}
	var fields []genericField
	for _, step := range c.steps(plan) {
		if step.field == nil {
			for _, skip := range c.appendSkip(nil, step.written) {
				fields = append(fields, genericField{fieldDecoder: skip})
			}
			continue
		}
		decode, err := c.compileStep(step, anyType)
		if err != nil {
			return nil, err
		}
		fields = append(fields, genericField{fieldDecoder{name: step.field.Name, decode: decode}, true})
	}
	count := len(plan.Reader.Fields)
	return func(r *wire.Reader, p unsafe.Pointer) error {
		if !r.Enter() || !r.Charge(genericMapMemory(count)) {
			return r.Err()
		}
		record := make(map[string]any, count)
		*(*map[string]any)(p) = record
		var value any
		for i := range fields {
			field := &fields[i]
			value = nil
			if err := field.decode(r, unsafe.Pointer(&value)); err != nil {
				return wire.InField(err, field.name)
			}
			if field.kept {
				record[field.name] = value
			}
		}
		r.Leave()
		return nil
	}, nil
}
