package protofile

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/kanon/kanon/schemas"
)

// rootPath is the name that the registry gives the root file's descriptor.
const rootPath = "default"

// Descriptor returns the root file as format=serialized gives it: with names as
// written, so that it prints as the same text where it has no map. It fails for
// a file that no runtime could load.
func (s *Set) Descriptor() (*descriptorpb.FileDescriptorProto, error) {
	b := &fileBuilder{set: s, file: s.Root}
	d := b.build()
	if len(b.faults) > 0 {
		return nil, b.faults[0].err
	}
	return d, nil
}

// fileBuilder turns one file into a descriptor.
type fileBuilder struct {
	set  *Set
	file *File
	// runtime is set when the descriptor is for Go's runtime and not for show.
	runtime *runtimeBuilder
	// used lists the other files whose types the descriptor names.
	used   []*File
	faults []fault
}

// fault says why a field was left out of its message, which is nil for an extension.
type fault struct {
	message *Message
	err     *schemas.SyntaxError
}

func (b *fileBuilder) refuse(m *Message, f *Field, format string, args ...any) {
	if n := len(b.faults); n > 0 && b.faults[n-1].message == m {
		return
	}
	err := &schemas.SyntaxError{Message: fmt.Sprintf(format, args...), Reference: b.set.origins[b.file].Path}
	if len(b.faults) < positionedFaults {
		err.Position = b.file.Position(f.Start)
	}
	b.faults = append(b.faults, fault{m, err})
}

// positionedFaults bounds the passes over a text that has many faults.
const positionedFaults = 100

func (s *Set) path(file *File) string {
	if file == s.Root {
		return rootPath
	}
	if origin, ok := s.origins[file]; ok {
		return origin.Path
	}
	return builtIns().paths[file]
}

// header returns the descriptor of the file without its declarations and imports.
func (b *fileBuilder) header() *descriptorpb.FileDescriptorProto {
	f := b.file
	d := &descriptorpb.FileDescriptorProto{Name: new(b.set.path(f)), Options: optionsTo[descriptorpb.FileOptions](b.file, f.options)}
	if f.Package != "" {
		d.Package = &f.Package
	}
	if f.Syntax != "" {
		d.Syntax = &f.Syntax
	}
	if f.Edition != "" {
		d.Syntax, d.Edition = new("editions"), descriptorpb.Edition_EDITION_2023.Enum()
	}
	return d
}

func (b *fileBuilder) build() *descriptorpb.FileDescriptorProto {
	f, d := b.file, b.header()
	d.MessageType, d.EnumType, d.Extension = b.scope(&f.Scope, f.Package)
	var visible []*File
	if b.runtime == nil {
		d.Service = mapped(f.services, b.service)
		visible = b.declaredImports(d)
	}
	for _, file := range b.used {
		if !slices.Contains(visible, file) {
			d.Dependency = append(d.Dependency, b.set.path(file))
		}
	}
	return d
}

// declaredImports adds the imports that exist, and returns the files they show.
func (b *fileBuilder) declaredImports(d *descriptorpb.FileDescriptorProto) (visible []*File) {
	for i, path := range b.file.AllImports() {
		if file := b.set.imported(path); file != nil && !slices.Contains(d.Dependency, path) {
			if i >= len(b.file.Imports) {
				d.PublicDependency = append(d.PublicDependency, int32(len(d.Dependency)))
			}
			d.Dependency, visible = append(d.Dependency, path), append(visible, file)
		}
	}
	for i := 0; i < len(visible); i++ {
		for _, path := range visible[i].PublicImports {
			if file := b.set.imported(path); file != nil && !slices.Contains(visible, file) {
				visible = append(visible, file)
			}
		}
	}
	return visible
}

func (b *fileBuilder) scope(scope *Scope, name string) (messages []*descriptorpb.DescriptorProto, enums []*descriptorpb.EnumDescriptorProto, extensions []*descriptorpb.FieldDescriptorProto) {
	if b.runtime != nil {
		messages, enums = b.runtimeScope(scope)
		return messages, enums, nil
	}
	for _, e := range scope.extends {
		for _, f := range e.fields {
			if d := b.field(nil, name, f); d != nil {
				d.Extendee = &e.target
				extensions = append(extensions, d)
			}
		}
	}
	return mapped(scope.Messages, b.message), mapped(scope.Enums, b.enum), extensions
}

func (b *fileBuilder) message(m *Message) *descriptorpb.DescriptorProto {
	d := &descriptorpb.DescriptorProto{Name: &m.Name, Options: optionsTo[descriptorpb.MessageOptions](b.file, m.options)}
	d.NestedType, d.EnumType, d.Extension = b.scope(&m.Scope, m.FullName)
	var oneof *Oneof
	names := map[string]bool{}
	for _, f := range b.distinctFields(m) {
		fd := b.member(m, f, d)
		if fd == nil {
			continue
		}
		if f.Oneof != nil {
			if f.Oneof != oneof {
				oneof = f.Oneof
				d.OneofDecl = append(d.OneofDecl, &descriptorpb.OneofDescriptorProto{Name: new(oneof.Name)})
			}
			fd.OneofIndex = new(int32(len(d.OneofDecl) - 1))
		}
		d.Field, names[fd.GetName()] = append(d.Field, fd), true
	}
	finishOneofs(d, names)
	if b.runtime == nil {
		b.addRanges(m, d)
	}
	return d
}

// finishOneofs adds the hidden oneof of each proto3 optional field, and renames
// any oneof whose name is taken, which no record shows.
func finishOneofs(d *descriptorpb.DescriptorProto, taken map[string]bool) {
	for _, fd := range d.Field {
		if fd.GetProto3Optional() {
			fd.OneofIndex = new(int32(len(d.OneofDecl)))
			d.OneofDecl = append(d.OneofDecl, &descriptorpb.OneofDescriptorProto{Name: new("_" + fd.GetName())})
		}
	}
	for i, oneof := range d.OneofDecl {
		for taken[oneof.GetName()] {
			oneof.Name = new(fmt.Sprintf("%s_%d", oneof.GetName(), i))
		}
		taken[oneof.GetName()] = true
	}
}

// distinctFields leaves out the fields that no record could tell apart.
func (b *fileBuilder) distinctFields(m *Message) []*Field {
	numbers, names := map[int32]*Field{}, map[string]bool{}
	return slices.DeleteFunc(m.FieldsAndGroups(), func(f *Field) bool {
		switch {
		case f.Number < 1 || f.Number > maxNumber:
			b.refuse(m, f, "the field %s has the number %d, which is not between 1 and %d", f.Name, f.Number, maxNumber)
		case numbers[f.Number] != nil:
			b.refuse(m, f, "the fields %s and %s share the number %d", numbers[f.Number].Name, f.Name, f.Number)
		case names[f.Name]:
			b.refuse(m, f, "two fields are named %s", f.Name)
		default:
			numbers[f.Number], names[f.Name] = f, true
			return false
		}
		return true
	})
}

func (b *fileBuilder) addRanges(m *Message, d *descriptorpb.DescriptorProto) {
	for _, r := range m.reserved {
		for _, item := range r.items {
			if item.isName {
				d.ReservedName = append(d.ReservedName, item.name)
			} else {
				d.ReservedRange = append(d.ReservedRange, &descriptorpb.DescriptorProto_ReservedRange{Start: &item.first, End: new(min(item.last, maxNumber) + 1)})
			}
		}
	}
	for _, r := range m.extensions {
		options := optionsTo[descriptorpb.ExtensionRangeOptions](b.file, r.options)
		for _, item := range r.items {
			d.ExtensionRange = append(d.ExtensionRange, &descriptorpb.DescriptorProto_ExtensionRange{Start: &item.first, End: new(min(item.last, maxNumber) + 1), Options: options})
		}
	}
}

// member builds a message's field, and adds the hidden message of a map or a
// group after those that are spelled out, where it shifts no message index.
func (b *fileBuilder) member(m *Message, f *Field, parent *descriptorpb.DescriptorProto) *descriptorpb.FieldDescriptorProto {
	scope := m.FullName
	if b.runtime != nil {
		f, scope = b.foldMap(m, f)
	}
	if f.Key == "" && f.group == nil {
		return b.field(m, scope, f)
	}
	d := &descriptorpb.FieldDescriptorProto{Name: &f.Name, Number: &f.Number, JsonName: f.jsonName, Label: labelTo(f.Label)}
	var hidden *descriptorpb.DescriptorProto
	switch {
	case f.group != nil && b.file.IsProto3():
		b.refuse(m, f, "%s is a group, which proto3 does not have", f.Name)
		return nil
	case f.group != nil:
		hidden = b.message(f.group)
		d.Name, d.Type = new(strings.ToLower(f.Name)), descriptorpb.FieldDescriptorProto_TYPE_GROUP.Enum()
	case f.Oneof != nil:
		b.refuse(m, f, "the map %s is in a oneof", f.Name)
		return nil
	default:
		key := b.field(m, scope, &Field{Span: f.Span, Name: "key", Number: 1, Type: f.Key})
		value := b.field(m, scope, &Field{Span: f.Span, Name: "value", Number: 2, Type: f.Type})
		if key == nil || value == nil {
			return nil
		}
		if features := b.fieldOptions(f, false).GetFeatures(); features != nil {
			key.Options = &descriptorpb.FieldOptions{Features: features}
			value.Options = key.Options
		}
		hidden = &descriptorpb.DescriptorProto{
			Name:    new(entryName(f.Name)),
			Field:   []*descriptorpb.FieldDescriptorProto{key, value},
			Options: &descriptorpb.MessageOptions{MapEntry: new(true)},
		}
		d.Label, d.Type, d.Options = labelTo(Repeated), descriptorpb.FieldDescriptorProto_TYPE_MESSAGE.Enum(), b.fieldOptions(f, false)
	}
	parent.NestedType = append(parent.NestedType, hidden)
	d.TypeName = new("." + m.FullName + "." + hidden.GetName())
	return d
}

// entryName is what protoc calls the hidden message of a map field.
func entryName(field string) string {
	var name []rune
	for part := range strings.SplitSeq(field, "_") {
		if letters := []rune(part); part != "" {
			name = append(append(name, unicode.ToUpper(letters[0])), letters[1:]...)
		}
	}
	return string(name) + "Entry"
}

func labelTo(label string) *descriptorpb.FieldDescriptorProto_Label {
	switch label {
	case Required:
		return descriptorpb.FieldDescriptorProto_LABEL_REQUIRED.Enum()
	case Repeated:
		return descriptorpb.FieldDescriptorProto_LABEL_REPEATED.Enum()
	}
	return descriptorpb.FieldDescriptorProto_LABEL_OPTIONAL.Enum()
}

func (b *fileBuilder) field(m *Message, scope string, f *Field) *descriptorpb.FieldDescriptorProto {
	d := &descriptorpb.FieldDescriptorProto{Name: &f.Name, Number: &f.Number, JsonName: f.jsonName, Label: labelTo(f.Label)}
	kind, target := protoreflect.Kind(scalarTypes[f.Type]), b.set.Resolve(scope, f.Type)
	if kind == 0 {
		kind = protoreflect.MessageKind
		if target.Enum != nil {
			kind = protoreflect.EnumKind
		} else if target.Message == nil {
			b.refuse(m, f, "the type %.200s is not defined", f.Type)
			return nil
		}
		d.TypeName = &f.Type
		if b.runtime != nil {
			d.TypeName = new("." + b.runtime.name(target))
		}
		if file := target.file(); file != b.file && !slices.Contains(b.used, file) {
			b.used = append(b.used, file)
		}
	}
	if b.runtime != nil && kind == protoreflect.EnumKind && !b.takesEnum(f, target.Enum) {
		kind, d.TypeName = protoreflect.Int32Kind, nil
	}
	d.Type = descriptorpb.FieldDescriptorProto_Type(kind).Enum()
	packable := kind != protoreflect.MessageKind && kind != protoreflect.StringKind && kind != protoreflect.BytesKind
	d.Options = b.fieldOptions(f, packable && f.Label == Repeated)
	if b.file.IsProto3() && f.Label == Optional {
		d.Proto3Optional = new(true)
	} else if !b.file.IsProto3() && f.Label != Repeated && f.Default != nil {
		d.DefaultValue = descriptorDefault(*f.Default, kind, target.Enum)
	}
	return d
}

func (b *fileBuilder) fieldOptions(f *Field, packable bool) *descriptorpb.FieldOptions {
	options := optionsTo[descriptorpb.FieldOptions](b.file, f.options)
	if options != nil && b.runtime != nil && !packable {
		options.Packed = nil
	}
	return options
}

func (b *fileBuilder) enum(e *Enum) *descriptorpb.EnumDescriptorProto {
	d := &descriptorpb.EnumDescriptorProto{Name: &e.Name, Options: optionsTo[descriptorpb.EnumOptions](b.file, e.options)}
	for _, v := range e.Values {
		d.Value = append(d.Value, &descriptorpb.EnumValueDescriptorProto{Name: &v.Name, Number: &v.Number, Options: optionsTo[descriptorpb.EnumValueOptions](b.file, v.options)})
	}
	for _, r := range e.reserved {
		for _, item := range r.items {
			if item.isName {
				d.ReservedName = append(d.ReservedName, item.name)
			} else {
				d.ReservedRange = append(d.ReservedRange, &descriptorpb.EnumDescriptorProto_EnumReservedRange{Start: &item.first, End: &item.last})
			}
		}
	}
	return d
}

func (b *fileBuilder) service(s *service) *descriptorpb.ServiceDescriptorProto {
	d := &descriptorpb.ServiceDescriptorProto{Name: &s.name, Options: optionsTo[descriptorpb.ServiceOptions](b.file, s.options)}
	for _, m := range s.methods {
		md := &descriptorpb.MethodDescriptorProto{Name: &m.name, InputType: &m.in.name, OutputType: &m.out.name, Options: optionsTo[descriptorpb.MethodOptions](b.file, m.options)}
		if m.in.stream {
			md.ClientStreaming = new(true)
		}
		if m.out.stream {
			md.ServerStreaming = new(true)
		}
		d.Method = append(d.Method, md)
	}
	return d
}
