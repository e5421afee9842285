package protofile

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

// descriptorText returns the text that the registry stores for a descriptor, in
// which a map stays a nested entry message and an edition becomes proto2.
func descriptorText(d *descriptorpb.FileDescriptorProto) string { return fileFrom(d, "").Canonical() }

// CompilableText returns a descriptor's text with maps written as maps. Compilers
// refuse an entry message that is spelled out, and so does confluent-kafka-go.
// It keeps edition 2023. For a later edition, it gives the text of Proto2Text.
func CompilableText(d *descriptorpb.FileDescriptorProto) string {
	if d.GetEdition() == descriptorpb.Edition_EDITION_2023 {
		return textWithMaps(fileFrom(d, edition2023))
	}
	return Proto2Text(d)
}

// Proto2Text is CompilableText for a registry that refuses editions: it writes a
// file that has one as proto2, as Confluent's registry prints its descriptor.
func Proto2Text(d *descriptorpb.FileDescriptorProto) string { return textWithMaps(fileFrom(d, "")) }

func textWithMaps(f *File) string {
	f.Walk(func(m *Message) {
		m.Messages = slices.DeleteFunc(m.Messages, func(entry *Message) bool {
			key, value := entry.MapEntry()
			for _, field := range m.Fields {
				if key != nil && strings.HasSuffix(field.Type, "."+m.Name+"."+entry.Name) && entryName(field.Name) == entry.Name {
					field.Label, field.Key, field.Type = "", key.Type, value.Type
					return true
				}
			}
			return false
		})
	})
	return f.Canonical()
}

func fileFrom(d *descriptorpb.FileDescriptorProto, edition string) *File {
	f := &File{Package: d.GetPackage(), Edition: edition}
	if syntax := d.GetSyntax(); syntax == "proto2" || syntax == proto3 {
		f.Syntax = syntax
	}
	lists := map[int32]*[]string{}
	for _, i := range d.GetWeakDependency() {
		lists[i] = new([]string)
	}
	for _, i := range d.GetPublicDependency() {
		lists[i] = &f.PublicImports
	}
	for i, path := range d.GetDependency() {
		list := lists[int32(i)]
		if list == nil {
			list = &f.Imports
		}
		*list = append(*list, path)
	}
	f.Scope = f.scopeFrom(d.GetMessageType(), d.GetEnumType(), d.GetExtension())
	f.options = optionsFrom(d.GetOptions())
	f.services = mapped(d.GetService(), serviceFrom)
	return f
}

func mapped[A, B any](items []A, convert func(A) B) []B {
	var out []B
	for _, item := range items {
		out = append(out, convert(item))
	}
	return out
}

func (f *File) scopeFrom(messages []*descriptorpb.DescriptorProto, enums []*descriptorpb.EnumDescriptorProto, extensions []*descriptorpb.FieldDescriptorProto) Scope {
	var list extendList
	for _, d := range extensions {
		list.add(d.GetExtendee(), f.fieldFrom(d))
	}
	return Scope{Messages: mapped(messages, f.messageFrom), Enums: mapped(enums, enumFrom), extends: list.extends}
}

func (f *File) messageFrom(d *descriptorpb.DescriptorProto) *Message {
	m := &Message{Name: d.GetName(), Scope: f.scopeFrom(d.GetNestedType(), d.GetEnumType(), d.GetExtension())}
	m.options = optionsFrom(d.GetOptions())
	m.Oneofs = mapped(d.GetOneofDecl(), func(d *descriptorpb.OneofDescriptorProto) *Oneof { return &Oneof{Name: d.GetName()} })
	for _, fd := range d.GetField() {
		field, i := f.fieldFrom(fd), int(fd.GetOneofIndex())
		if fd.OneofIndex == nil || fd.GetProto3Optional() || i < 0 || i >= len(m.Oneofs) {
			m.Fields = append(m.Fields, field)
		} else {
			field.Label = ""
			m.Oneofs[i].Fields = append(m.Oneofs[i].Fields, field)
		}
	}
	m.Oneofs = slices.DeleteFunc(m.Oneofs, func(o *Oneof) bool { return len(o.Fields) == 0 })
	for _, r := range d.GetReservedRange() {
		m.reserved = append(m.reserved, rangeFrom(r.GetStart(), r.GetEnd()-1, nil))
	}
	m.reserved = append(m.reserved, mapped(d.GetReservedName(), reservedNameFrom)...)
	for _, r := range d.GetExtensionRange() {
		m.extensions = append(m.extensions, rangeFrom(r.GetStart(), min(r.GetEnd()-1, max(r.GetStart(), maxNumber)), optionsFrom(r.GetOptions())))
	}
	return m
}

func rangeFrom(first, last int32, options []option) ranges {
	return ranges{[]rangeItem{{first: first, last: last, isRange: first != last}}, options}
}

func reservedNameFrom(name string) ranges {
	return ranges{items: []rangeItem{{name: name, isName: true}}}
}

func (f *File) fieldFrom(d *descriptorpb.FieldDescriptorProto) *Field {
	field := &Field{Name: d.GetName(), Number: d.GetNumber(), Type: d.GetTypeName(), jsonName: d.JsonName, options: optionsFrom(d.GetOptions())}
	if d.TypeName == nil {
		field.Type = protoreflect.Kind(d.GetType()).String()
	}
	if label := protoreflect.Cardinality(d.GetLabel()); label == protoreflect.Repeated || d.GetProto3Optional() || !f.IsProto3() && f.Edition == "" {
		field.Label = label.String()
	}
	if text := d.GetDefaultValue(); d.DefaultValue != nil && !f.IsProto3() {
		switch field.Type {
		case "bytes": // descriptors hold these with escapes
			if f.Edition != "" {
				field.defaultLiteral = `"` + text + `"`
			}
			text = (&scanner{text: `"` + text + `"`, lineEnd: "\n"}).quoted()
		case "float", "double": // the grammar has no plus sign
			text = strings.Replace(text, "e+", "e", 1)
		}
		field.Default = &text
	}
	return field
}

func enumFrom(d *descriptorpb.EnumDescriptorProto) *Enum {
	e := &Enum{Name: d.GetName(), options: optionsFrom(d.GetOptions())}
	for _, v := range d.GetValue() {
		e.Values = append(e.Values, &EnumValue{Name: v.GetName(), Number: v.GetNumber(), options: optionsFrom(v.GetOptions())})
	}
	for _, r := range d.GetReservedRange() {
		e.reserved = append(e.reserved, rangeFrom(r.GetStart(), r.GetEnd(), nil))
	}
	e.reserved = append(e.reserved, mapped(d.GetReservedName(), reservedNameFrom)...)
	return e
}

func serviceFrom(d *descriptorpb.ServiceDescriptorProto) *service {
	s := &service{name: d.GetName(), options: optionsFrom(d.GetOptions())}
	for _, m := range d.GetMethod() {
		s.methods = append(s.methods, &method{
			name:    m.GetName(),
			in:      methodType{m.GetInputType(), m.GetClientStreaming()},
			out:     methodType{m.GetOutputType(), m.GetServerStreaming()},
			options: optionsFrom(m.GetOptions()),
		})
	}
	return s
}
