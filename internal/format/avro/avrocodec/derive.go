package avrocodec

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/kanon/kanon/schemas/avro/wire"
)

// Derive returns the text of the schema that a Go type describes. A pointer to
// t describes the same schema.
func Derive(t reflect.Type) (string, error) {
	d := deriver{defined: map[string]reflect.Type{}, open: map[reflect.Type]bool{}}
	schema, err := d.derive(indirect(t), "", "")
	if err != nil {
		return "", err
	}
	text, err := json.Marshal(schema)
	return string(text), err
}

// derivedType is a schema that needs a JSON object.
type derivedType struct {
	Type      string         `json:"type"`
	Name      string         `json:"name,omitempty"`
	Fields    []derivedField `json:"fields,omitzero"`
	Items     any            `json:"items,omitempty"`
	Values    any            `json:"values,omitempty"`
	Size      *int           `json:"size,omitempty"`
	Logical   string         `json:"logicalType,omitempty"`
	Precision int            `json:"precision,omitempty"`
	Scale     int            `json:"scale,omitempty"`
}

type derivedField struct {
	Name    string          `json:"name"`
	Type    any             `json:"type"`
	Default json.RawMessage `json:"default,omitempty"`
}

// derivedUnion is a union's branches.
type derivedUnion []any

type deriver struct {
	// defined holds the Go type behind each full name so far.
	defined map[string]reflect.Type
	// open holds the unnamed types being derived inside the current record.
	open      map[reflect.Type]bool
	namespace string
}

// derive takes the tag's option, which reaches through pointers, slices and
// maps, and a name for a struct or array that has none.
func (d *deriver) derive(t reflect.Type, option, fallbackName string) (any, error) {
	if d.open[t] {
		return nil, wire.Errorf("Go type %v holds itself without a record between", t)
	}
	d.open[t] = true
	defer delete(d.open, t)
	if t == ratPointerType {
		t = ratType
	}
	if schema, err := d.logical(t, option); schema != nil || err != nil {
		return schema, err
	}
	if fields := unionFields(t); len(fields) > 0 {
		return d.union(fields)
	}
	switch {
	case t.Kind() == reflect.Pointer:
		elem, err := d.derive(t.Elem(), option, fallbackName)
		if union, ok := elem.(derivedUnion); ok {
			return union, err
		}
		return derivedUnion{"null", elem}, err
	case implements(t, marshalerType):
	case t.Kind() == reflect.Slice && !isByteSlice(t):
		items, err := d.derive(t.Elem(), option, fallbackName)
		return derivedType{Type: "array", Items: items}, err
	case isStringMap(t):
		values, err := d.derive(t.Elem(), option, fallbackName)
		return derivedType{Type: "map", Values: values}, err
	}
	if option != "" && option != "omitempty" {
		return nil, wire.Errorf("the tag option %q does not apply to Go type %v", option, t)
	}
	return d.plain(t, fallbackName)
}

func (d *deriver) plain(t reflect.Type, fallbackName string) (any, error) {
	_, ownsText := ownMethods[encoding.TextMarshaler](t)
	switch {
	case implements(t, marshalerType) && !ownsText && t.NumField() > 1:
		return nil, wire.Errorf("Go type %v embeds a type with MarshalText, which would drop its other fields; give that field a name", t)
	case implements(t, marshalerType), t.Kind() == reflect.String:
		return "string", nil
	case t.Kind() == reflect.Bool:
		return "boolean", nil
	case isSigned(t) && t.Size() <= 4 && t.Kind() != reflect.Int, isUnsigned(t) && t.Size() <= 2:
		return "int", nil
	case isSigned(t), isUnsigned(t):
		return "long", nil
	case t.Kind() == reflect.Float32:
		return "float", nil
	case t.Kind() == reflect.Float64:
		return "double", nil
	case isByteSlice(t):
		return "bytes", nil
	case isByteArray(t):
		return d.fixed(t, cmp.Or(t.Name(), fmt.Sprint("Fixed", t.Len())), t.Len(), "")
	case t.Kind() == reflect.Struct:
		return d.record(t, cmp.Or(RecordName(t), fallbackName))
	case t.Kind() == reflect.Interface:
		return nil, wire.Errorf(`Go type %v does not say which Avro types it holds; use a concrete type or a struct of fields tagged "NAME,branch", or give the schema with serde.Schema`, t)
	}
	return nil, wire.Errorf("no Avro type can be derived from Go type %v; change the type, or leave the field out with the tag `avro:\"-\"`", t)
}

// logical returns nil if t and option call for no logical type.
func (d *deriver) logical(t reflect.Type, option string) (any, error) {
	if option == "omitempty" {
		option = ""
	}
	isText := t.Kind() == reflect.String || implements(t, marshalerType)
	switch {
	case sameLayout(t, timeType) && (option == "" || option == "date" || isTimestamp(option)):
		return timeSchema(cmp.Or(option, "timestamp-millis")), nil
	case t == timeOfDayType && (option == "" || option == "time-millis" || option == "time-micros"):
		return timeSchema(cmp.Or(option, "time-micros")), nil
	case sameLayout(t, durationType):
		return d.fixed(t, "Duration", 12, "duration")
	case isText && option == "uuid":
		return derivedType{Type: "string", Logical: option}, nil
	case !isText && !sameLayout(t, ratType):
		return nil, nil
	case option == "big-decimal":
		return derivedType{Type: "bytes", Logical: option}, nil
	case strings.HasPrefix(option, "decimal"), sameLayout(t, ratType):
		schema := derivedType{Type: "bytes", Logical: "decimal"}
		_, err := fmt.Sscanf(option, "decimal(%d,%d)", &schema.Precision, &schema.Scale)
		if err != nil || schema.Precision < 1 || schema.Scale < 0 || schema.Scale > schema.Precision {
			return nil, wire.Errorf("a decimal needs its precision and scale in its tag, as in decimal(12,2)")
		}
		return schema, nil
	}
	return nil, nil
}

func isTimestamp(option string) bool {
	unit, ok := strings.CutPrefix(strings.TrimPrefix(option, "local-"), "timestamp-")
	return ok && (unit == "millis" || unit == "micros" || unit == "nanos")
}

func timeSchema(logical string) derivedType {
	if logical == "date" || logical == "time-millis" {
		return derivedType{Type: "int", Logical: logical}
	}
	return derivedType{Type: "long", Logical: logical}
}

// define gives a name the enclosing namespace if it has none, and reports
// whether it is new.
func (d *deriver) define(t reflect.Type, name string) (full string, isNew bool, err error) {
	if name == "" {
		return "", false, wire.Errorf("a struct without a name cannot be a record; declare a type for it, or give the schema with serde.Schema")
	}
	if strings.Contains(name, "[") {
		return "", false, wire.Errorf("the generic Go type %v has no name that Avro takes; declare a type from it, or give it an AvroName method", t)
	}
	full = name
	if d.namespace != "" && !strings.Contains(name, ".") {
		full = d.namespace + "." + name
	}
	earlier, known := d.defined[full]
	if known && earlier != t {
		return "", false, wire.Errorf("Go types %v and %v would both be named %s", earlier, t, full)
	}
	d.defined[full] = t
	return full, !known, nil
}

func (d *deriver) fixed(t reflect.Type, name string, size int, logical string) (any, error) {
	full, isNew, err := d.define(t, name)
	if !isNew {
		return full, err
	}
	return derivedType{Type: "fixed", Name: full, Size: &size, Logical: logical}, nil
}

func (d *deriver) record(t reflect.Type, name string) (any, error) {
	full, isNew, err := d.define(t, name)
	if !isNew {
		return full, err
	}
	goFields, err := structFields(t)
	if err != nil {
		return nil, err
	}
	if len(goFields) == 0 && slices.ContainsFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool { return f.Type.Size() > 0 && f.Tag.Get("avro") != "-" }) {
		return nil, wire.Errorf("Go type %v has no exported field, so nothing of it would be written", t)
	}
	dot := strings.LastIndexByte(full, '.')
	inner := deriver{defined: d.defined, open: map[reflect.Type]bool{}, namespace: full[:max(dot, 0)]}
	schema := derivedType{Type: "record", Name: full, Fields: []derivedField{}}
	for _, goField := range goFields {
		field, err := inner.field(goField, full[dot+1:])
		if err != nil {
			return nil, wire.InField(err, goField.name)
		}
		schema.Fields = append(schema.Fields, field)
	}
	return schema, nil
}

func (d *deriver) field(goField structField, record string) (field derivedField, err error) {
	field.Name = goField.name
	if field.Type, err = d.derive(goField.typ, goField.option, record+"_"+goField.name); err != nil {
		return field, err
	}
	_, isUnion := field.Type.(derivedUnion)
	switch {
	case goField.defaultsToNull() && !isUnion:
		field.Type = derivedUnion{"null", field.Type}
	case goField.defaultsToNull():
	case goField.hasDefault && strings.Contains(goField.option, "decimal"):
		// Avro would take the digits for the number's bytes.
		return field, wire.Errorf("a decimal takes no default in its tag but null, on a pointer")
	case goField.hasDefault:
		value, err := goField.defaultValue()
		if err == nil {
			field.Default, err = json.Marshal(value.Interface())
		}
		return field, err
	}
	switch schema := field.Type.(type) {
	case derivedUnion:
		field.Default = json.RawMessage("null")
	case derivedType:
		field.Default = json.RawMessage(map[string]string{"array": "[]", "map": "{}"}[schema.Type])
	}
	return field, nil
}

func (d *deriver) union(fields []structField) (any, error) {
	union := derivedUnion{"null"}
	for _, field := range fields {
		branch, err := d.branch(indirect(field.typ), field.name)
		if err != nil {
			return nil, err
		}
		label, _ := branch.(string)
		if object, ok := branch.(derivedType); ok {
			label = cmp.Or(object.Name, object.Type)
		}
		if label != field.name {
			return nil, wire.Errorf("Go type %v gives the branch %q, but its tag says %q", field.typ, label, field.name)
		}
		union = append(union, branch)
	}
	return union, nil
}

// branch names a record after its tag, unless it has an AvroName method.
func (d *deriver) branch(t reflect.Type, name string) (any, error) {
	if IsRecord(t) && !implements(t, marshalerType) && RecordName(t) == t.Name() {
		return d.record(t, name)
	}
	return d.derive(t, "", name)
}
