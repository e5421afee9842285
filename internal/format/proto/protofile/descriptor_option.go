package protofile

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// metaNumber is the field of Confluent's Meta in every options message that
// metaOptions lists.
const metaNumber = 1088

var metaOptions = map[protoreflect.Name]string{
	"FileOptions":      "confluent.file_meta",
	"MessageOptions":   "confluent.message_meta",
	"FieldOptions":     "confluent.field_meta",
	"EnumOptions":      "confluent.enum_meta",
	"EnumValueOptions": "confluent.enum_value_meta",
}

// droppedOptions are the standard options that the registry does not carry
// between text and descriptors.
var droppedOptions = []protoreflect.Name{
	"lazy", "unverified_lazy", "weak", "message_set_wire_format", "deprecated_legacy_json_field_conflicts", "uninterpreted_option",
}

// The keys of the string fields of Meta's nested messages, from number 1.
var (
	paramKeys = []string{"key", "value"}
	ruleKeys  = []string{"name", "doc", "expr", "sql"}
)

// optionsFrom lists the standard options, Confluent's, and then those custom
// ones whose extensions were known when the message was decoded.
func optionsFrom(message proto.Message) []option {
	m := message.ProtoReflect()
	if !m.IsValid() {
		return nil
	}
	var options []option
	add := func(name string, f protoreflect.FieldDescriptor) {
		for _, v := range fieldValue(f, m.Get(f)).asList() {
			options = append(options, option{name, f.IsExtension(), v})
		}
	}
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		if f := fields.Get(i); m.Has(f) && !slices.Contains(droppedOptions, f.Name()) {
			add(string(f.Name()), f)
		}
	}
	if name := metaOptions[m.Descriptor().Name()]; name != "" {
		if meta := metaFrom(message); len(meta.entries) > 0 {
			options = append(options, option{name, true, meta})
		}
	}
	for _, f := range setFields(m) {
		if name := string(f.FullName()); f.IsExtension() && !strings.HasPrefix(name, "confluent.") {
			add(name, f)
		}
	}
	return options
}

func setFields(m protoreflect.Message) []protoreflect.FieldDescriptor {
	var fields []protoreflect.FieldDescriptor
	for f := range m.Range {
		fields = append(fields, f)
	}
	slices.SortFunc(fields, func(a, b protoreflect.FieldDescriptor) int { return cmp.Compare(a.Number(), b.Number()) })
	return fields
}

func fieldValue(f protoreflect.FieldDescriptor, v protoreflect.Value) value {
	list := value{kind: listValue}
	switch {
	case f.IsMap():
		for key, item := range v.Map().Range {
			list.items = append(list.items, value{kind: mapValue, entries: []option{
				{name: "key", value: singleValue(f.MapKey(), key.Value())},
				{name: "value", value: singleValue(f.MapValue(), item)},
			}})
		}
		slices.SortFunc(list.items, func(a, b value) int { return strings.Compare(a.entries[0].value.text, b.entries[0].value.text) })
	case f.IsList():
		for i := range v.List().Len() {
			list.items = append(list.items, singleValue(f, v.List().Get(i)))
		}
	default:
		return singleValue(f, v)
	}
	return list
}

func singleValue(f protoreflect.FieldDescriptor, v protoreflect.Value) value {
	switch f.Kind() {
	case protoreflect.MessageKind, protoreflect.GroupKind:
		literal := value{kind: mapValue}
		members := setFields(v.Message())
		if f.Name() == "edition_defaults" { // the one that is not printed by number
			slices.Reverse(members)
		}
		for _, f := range members {
			literal.entries = append(literal.entries, option{name: f.TextName(), value: fieldValue(f, v.Message().Get(f))})
		}
		return literal
	case protoreflect.StringKind:
		return value{kind: stringValue, text: v.String()}
	case protoreflect.BytesKind:
		return value{kind: stringValue, text: bytesAsText(v.Bytes())}
	case protoreflect.EnumKind:
		if constant := f.Enum().Values().ByNumber(v.Enum()); constant != nil {
			return value{text: string(constant.Name())}
		}
	case protoreflect.FloatKind, protoreflect.DoubleKind:
		text := strings.ToLower(strings.ReplaceAll(v.String(), "+", ""))
		if !strings.ContainsAny(text, ".en") {
			text += ".0"
		}
		return value{text: text}
	}
	return value{text: v.String()}
}

// bytesAsText gives each byte the character of that code. escapeBytes undoes it.
func bytesAsText(data []byte) string {
	return string(mapped(data, func(b byte) rune { return rune(b) }))
}

// lengthPrefixed yields the strings and messages in an encoded message.
func lengthPrefixed(data []byte) iter.Seq2[protowire.Number, []byte] {
	return func(yield func(protowire.Number, []byte) bool) {
		for {
			number, wireType, size := protowire.ConsumeField(data)
			if size < 0 {
				return
			}
			if wireType == protowire.BytesType {
				_, _, tagSize := protowire.ConsumeTag(data)
				if content, _ := protowire.ConsumeBytes(data[tagSize:]); !yield(number, content) {
					return
				}
			}
			data = data[size:]
		}
	}
}

// metaFrom reads Meta from the encoded options, so that it does not matter
// whether the program has generated code for it.
func metaFrom(options proto.Message) value {
	data, _ := proto.MarshalOptions{Deterministic: true, AllowPartial: true}.Marshal(options)
	var encoded []byte
	for number, content := range lengthPrefixed(data) {
		if number == metaNumber {
			encoded = append(encoded, content...)
		}
	}
	var params, tags, rules []value
	for number, content := range lengthPrefixed(encoded) {
		switch number {
		case 2:
			param := stringsFrom(content, paramKeys, true)
			if key := param.entries[0].value.text; key == "precision" || key == "scale" {
				slices.Reverse(param.entries) // as the registry prints these two
			}
			params = append(params, param)
		case 3:
			tags = append(tags, value{kind: stringValue, text: string(content)})
		case 4:
			if rule := stringsFrom(content, ruleKeys, false); len(rule.entries) > 0 {
				rules = append(rules, rule)
			}
		}
	}
	meta := stringsFrom(encoded, []string{"doc"}, false)
	for i, items := range [][]value{params, tags, rules} {
		if len(items) > 0 {
			meta.entries = append(meta.entries, option{name: []string{"params", "tags", "rules"}[i], value: value{kind: listValue, items: items}})
		}
	}
	return meta
}

func stringsFrom(data []byte, keys []string, keepEmpty bool) value {
	entries := mapped(keys, func(key string) option { return option{name: key, value: value{kind: stringValue}} })
	for number, content := range lengthPrefixed(data) {
		if int(number) <= len(keys) {
			entries[number-1].value.text = string(content)
		}
	}
	return value{kind: mapValue, entries: slices.DeleteFunc(entries, func(o option) bool { return o.value.text == "" && !keepEmpty })}
}

// optionsTo is the reverse of optionsFrom for standard options and Confluent's.
// It skips any that does not fit, and gives nil if none is left.
func optionsTo[T any, P interface {
	*T
	proto.Message
}](file *File, options []option) P {
	if len(options) == 0 {
		return nil
	}
	out := P(new(T))
	m := out.ProtoReflect()
	var meta []byte
	for _, o := range options {
		if name := protoreflect.Name(o.name); o.custom && strings.TrimPrefix(o.name, ".") == metaOptions[m.Descriptor().Name()] {
			meta = appendMeta(meta, pathAsMap(o.value))
		} else if !o.custom && (file.Edition != "" || !strings.HasPrefix(o.name, "features")) && !slices.Contains(droppedOptions, name) {
			var text printer
			if feature, ok := strings.CutPrefix(o.name, "features."); ok {
				o = option{name: "features", value: value{kind: mapValue, entries: []option{{name: feature, value: o.value}}}}
			}
			text.write(o.name, ": ")
			text.value(pathAsMap(o.value))
			if one := P(new(T)); (prototext.UnmarshalOptions{DiscardUnknown: true}).Unmarshal([]byte(text.String()), one) == nil {
				proto.Merge(out, one)
			}
		}
	}
	if len(meta) > 0 {
		m.SetUnknown(appendBytesField(nil, metaNumber, meta))
	}
	if proto.Size(out) == 0 {
		return nil
	}
	return out
}

func appendBytesField(dst []byte, number int, content []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(dst, protowire.Number(number), protowire.BytesType), content)
}

func appendMeta(dst []byte, meta value) []byte {
	for _, entry := range meta.entries {
		number := slices.Index([]string{"doc", "params", "tags", "rules"}, entry.name) + 1
		keys := map[string][]string{"params": paramKeys, "rules": ruleKeys}[entry.name]
		for _, item := range entry.value.asList() {
			var content []byte
			if keys == nil {
				content = []byte(item.text)
			}
			for _, member := range item.entries {
				if i := slices.Index(keys, member.name); i >= 0 {
					content = appendBytesField(content, i+1, []byte(member.value.text))
				}
			}
			if number > 0 {
				dst = appendBytesField(dst, number, content)
			}
		}
	}
	return dst
}

// descriptorDefault gives a default as descriptors spell it, or nil if it does
// not fit the field's type.
func descriptorDefault(text string, kind protoreflect.Kind, enum *Enum) *string {
	var err error
	bits := 64
	if strings.HasSuffix(kind.String(), "32") {
		bits = 32
	}
	switch kind {
	case protoreflect.StringKind:
	case protoreflect.BytesKind:
		text = escapeBytes(text)
	case protoreflect.BoolKind:
		if text != "true" && text != "false" {
			return nil
		}
	case protoreflect.EnumKind:
		if !slices.ContainsFunc(enum.Values, func(v *EnumValue) bool { return v.Name == text }) {
			return nil
		}
	case protoreflect.FloatKind, protoreflect.DoubleKind:
		_, err = strconv.ParseFloat(text, 64)
	case protoreflect.Uint32Kind, protoreflect.Uint64Kind, protoreflect.Fixed32Kind, protoreflect.Fixed64Kind:
		var n uint64
		n, err = strconv.ParseUint(text, 0, bits)
		text = strconv.FormatUint(n, 10)
	case protoreflect.MessageKind, protoreflect.GroupKind:
		return nil
	default:
		var n int64
		n, err = strconv.ParseInt(text, 0, bits)
		text = strconv.FormatInt(n, 10)
	}
	if err != nil {
		return nil
	}
	return &text
}

// escapeBytes takes each character below 256 for one byte, as escapes give them.
func escapeBytes(text string) string {
	var out []byte
	for _, r := range text {
		octets := []byte{byte(r)}
		if r > 0xff {
			octets = []byte(string(r))
		}
		for _, b := range octets {
			if b < ' ' || b > '~' || b == '\\' || b == '"' || b == '\'' {
				out = append(out, '\\', '0'+b>>6, '0'+b>>3&7, '0'+b&7)
			} else {
				out = append(out, b)
			}
		}
	}
	return string(out)
}
