package avrocodec

import (
	"reflect"
	"unsafe"

	"github.com/kanon/kanon/schemas/avro"
	"github.com/kanon/kanon/schemas/avro/wire"
)

type fieldEncoder struct {
	op     opcode
	offset uintptr
	encode encodeFunc
	name   string
}

type structEncoder []fieldEncoder

func (c *encoders) encodeStruct(node *avro.Node, t reflect.Type) (encodeFunc, error) {
	goFields, err := structFields(t)
	if err != nil {
		return nil, err
	}
	byName := fieldsByName(goFields)
	if c.strict {
		if err := unwritten(node, byName); err != nil {
			return nil, err
		}
	}
	fields, shared := make(structEncoder, len(node.Fields)), false
	for i, field := range node.Fields {
		goField, found := lookUp(byName, field)
		if fields[i], err = c.encodeField(field, t, goField); err != nil {
			return nil, wire.InField(err, field.Name)
		}
		shared = shared || found
	}
	if !shared && len(fields) > 0 && t.NumField() > 0 {
		return nil, noSharedField(node, t)
	}
	return fields.encode, nil
}

// encodeField plans one field of the struct t. Without a Go field, the
// schema's default is written.
func (c *encoders) encodeField(field *avro.Field, t reflect.Type, goField *structField) (fieldEncoder, error) {
	plan := fieldEncoder{name: field.Name}
	if goField == nil {
		if field.Default == "" {
			return plan, wire.Errorf("Go type %v has no such field, and the schema gives no default", t)
		}
		fallback, err := field.AppendDefault(nil)
		plan.encode = func(dst []byte, _ unsafe.Pointer, _ int) ([]byte, error) { return append(dst, fallback...), nil }
		return plan, err
	}
	encode, err := c.compile(field.Type, goField.typ)
	if !goField.behindPointer {
		plan.op, plan.offset, plan.encode = opcodeFor(field.Type, goField.typ), goField.offset, encode
		return plan, err
	}
	plan.encode = func(dst []byte, p unsafe.Pointer, depth int) ([]byte, error) {
		value, err := valueAt(t, p).FieldByIndexErr(goField.index)
		if err != nil {
			return dst, wire.Errorf("the embedded struct that holds it is nil")
		}
		return encode(dst, value.Addr().UnsafePointer(), depth)
	}
	return plan, err
}

func (fields structEncoder) encode(dst []byte, base unsafe.Pointer, depth int) (_ []byte, err error) {
	if depth <= 0 {
		return dst, wire.TooDeep()
	}
	for i := range fields {
		field := &fields[i]
		switch p := unsafe.Add(base, field.offset); field.op {
		case opString:
			dst = wire.AppendString(dst, *(*string)(p))
		case opBool:
			dst = wire.AppendBool(dst, *(*bool)(p))
		case opInt32:
			dst = wire.AppendLong(dst, int64(*(*int32)(p)))
		case opLong:
			dst = wire.AppendLong(dst, *(*int64)(p))
		case opFloat:
			dst = wire.AppendFloat(dst, *(*float32)(p))
		case opDouble:
			dst = wire.AppendDouble(dst, *(*float64)(p))
		case opNullableString:
			if value := *(**string)(p); value != nil {
				dst = wire.AppendString(append(dst, 2), *value)
			} else {
				dst = append(dst, 0)
			}
		case opNullableLong:
			if value := *(**int64)(p); value != nil {
				dst = wire.AppendLong(append(dst, 2), *value)
			} else {
				dst = append(dst, 0)
			}
		default:
			if dst, err = field.encode(dst, p, depth-1); err != nil {
				return dst, wire.InField(err, field.name)
			}
		}
	}
	return dst, nil
}

type genericFieldEncoder struct {
	*avro.Field
	value    *dynamicEncoder
	fallback []byte
}

func (c *encoders) encodeGenericRecord(node *avro.Node) encodeFunc {
	fields := make([]genericFieldEncoder, len(node.Fields))
	for i, field := range node.Fields {
		fields[i] = genericFieldEncoder{Field: field, value: c.dynamic(field.Type)}
		if field.Default != "" {
			// A stored schema may have a bad default, which matters only if it is needed.
			if fallback, err := field.AppendDefault([]byte{}); err == nil {
				fields[i].fallback = fallback
			}
		}
	}
	return func(dst []byte, p unsafe.Pointer, depth int) (_ []byte, err error) {
		if depth <= 0 {
			return dst, wire.TooDeep()
		}
		record := *(*map[string]any)(p)
		if c.strict {
			if err := unwritten(node, record); err != nil {
				return dst, err
			}
		}
		for _, field := range fields {
			switch value, given := lookUp(record, field.Field); {
			case given:
				dst, err = field.value.encode(dst, value, depth-1)
			case field.fallback != nil:
				dst = append(dst, field.fallback...)
			default:
				err = wire.Errorf("the value is missing, and the schema gives no default")
			}
			if err != nil {
				return dst, wire.InField(err, field.Name)
			}
		}
		return dst, nil
	}
}
