package celexpr

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/kanon/kanon/internal/format/datum"
)

// NativeToValue implements types.Adapter for the values of package datum.
func (in *Input) NativeToValue(value any) ref.Val {
	switch value := value.(type) {
	case string:
		return types.String(value)
	case int64:
		return types.Int(value)
	case datum.Object:
		if t := value.Type(); t != nil && t.Defaults {
			return &message{value, in}
		}
		return &record{message{value, in}}
	case []any:
		return types.NewList(in, value)
	case datum.Map:
		return in.mapOf(value)
	case datum.Instant:
		if in.stored && value.Stored != nil {
			return in.NativeToValue(value.Stored)
		}
		return types.Timestamp{Time: value.Time}
	case datum.Decimal:
		if in.stored {
			return types.Bytes(value.Unscaled)
		}
		return fromUnscaled(value)
	}
	return types.DefaultTypeAdapter.NativeToValue(value)
}

func (in *Input) mapOf(entries datum.Map) ref.Val {
	if len(entries) == 0 {
		return types.NewRefValMap(in, nil)
	}
	if known, ok := in.maps[&entries[0]]; ok {
		return known
	}
	converted := make(map[ref.Val]ref.Val, len(entries))
	for _, entry := range entries {
		converted[in.NativeToValue(entry.Key)] = in.NativeToValue(entry.Value)
	}
	if in.maps == nil {
		in.maps = map[*datum.Entry]ref.Val{}
	}
	in.maps[&entries[0]] = types.NewRefValMap(in, converted)
	return in.maps[&entries[0]]
}

// message is a Protobuf message. It is no map, because has() is false for a field
// that can still be read.
type message struct {
	object datum.Object
	in     *Input
}

func (m *message) Type() ref.Type { return types.NewObjectType(m.object.Type().Name) }
func (m *message) Value() any     { return m.object }

func (m *message) ConvertToNative(reflect.Type) (any, error) {
	return nil, errors.New("a record has no Go type")
}

func (m *message) ConvertToType(t ref.Type) ref.Val {
	if t == types.TypeType {
		return types.NewObjectType(m.object.Type().Name)
	}
	return types.NewErr("a record cannot be converted to %s", t.TypeName())
}

func (m *message) find(key ref.Val) (ref.Val, bool) {
	name, ok := key.(types.String)
	if !ok {
		return nil, false
	}
	value, found, err := m.object.Get(string(name))
	if err != nil {
		return types.WrapErr(err), false
	}
	if !found {
		return nil, false
	}
	return m.in.NativeToValue(value), true
}

func (m *message) Get(key ref.Val) ref.Val {
	value, _ := m.find(key)
	if value == nil {
		return types.NewErr(noSuchKey+"%v", key)
	}
	return value
}

func (m *message) IsSet(key ref.Val) ref.Val {
	name, _ := key.(types.String)
	return types.Bool(m.object.Has(string(name)))
}

// Equal compares the fields that are present with those of a record or a map.
func (m *message) Equal(other ref.Val) ref.Val {
	if peer, ok := other.(*message); ok {
		other = &record{*peer}
	}
	entries, ok := other.(traits.Mapper)
	names := m.object.Names()
	if !ok || entries.Size() != types.Int(len(names)) {
		return types.False
	}
	for _, name := range names {
		value, found := entries.Find(types.String(name))
		if !found || m.Get(types.String(name)).Equal(value) != types.True {
			return types.False
		}
	}
	return types.True
}

// record is an Avro record or a JSON object, which expressions use as a map.
type record struct{ message }

func (r *record) Type() ref.Type                   { return types.MapType }
func (r *record) Find(key ref.Val) (ref.Val, bool) { return r.find(key) }
func (r *record) Contains(key ref.Val) ref.Val     { return r.IsSet(key) }
func (r *record) Size() ref.Val                    { return types.Int(len(r.object.Names())) }

func (r *record) Iterator() traits.Iterator {
	return types.NewStringList(r.in, r.object.Names()).Iterator()
}

func (r *record) ConvertToType(t ref.Type) ref.Val {
	if t == types.TypeType {
		return types.MapType
	}
	return r.message.ConvertToType(t)
}

// toDatum converts an expression's result.
func toDatum(value ref.Val) (any, error) {
	switch value := value.(type) {
	case types.Bool:
		return bool(value), nil
	case types.Null:
		return nil, nil
	case types.Int, types.Uint, types.Double, types.String, types.Bytes, types.Duration, *message, *record:
		return value.Value(), nil
	case types.Timestamp:
		return datum.Instant{Time: value.Time}, nil
	case decimal:
		return value.unscaled(), nil
	case traits.Mapper:
		return toMap(value)
	case traits.Lister:
		items := []any{}
		for it := value.Iterator(); it.HasNext() == types.True; {
			item, err := toDatum(it.Next())
			if err != nil {
				return nil, err
			}
			items = append(items, item)
		}
		return items, nil
	}
	return nil, fmt.Errorf("the expression gives a %s, which no record can hold", value.Type().TypeName())
}

// toMap sorts the entries, since CEL's maps have no order and a record's bytes
// should not change from run to run.
func toMap(value traits.Mapper) (any, error) {
	entries := datum.Map{}
	for it := value.Iterator(); it.HasNext() == types.True; {
		key := it.Next()
		item, err := toDatum(value.Get(key))
		if err != nil {
			return nil, err
		}
		entries = append(entries, datum.Entry{Key: key.Value(), Value: item})
	}
	slices.SortFunc(entries, func(a, b datum.Entry) int { return cmp.Compare(fmt.Sprint(a.Key), fmt.Sprint(b.Key)) })
	return entries, nil
}
