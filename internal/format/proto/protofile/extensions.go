package protofile

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

// Extension is a field that some file of a schema adds to a message. Its
// descriptor is that of an ordinary field in a message made up to hold it, so
// that the extended message need not declare a range for it.
type Extension struct {
	FullName string
	Field    protoreflect.FieldDescriptor
}

// Extensions returns the usable extensions of a message. Their numbers may
// clash with each other and with the message's own.
func (r *Runtime) Extensions(message protoreflect.FullName) []Extension { return r.extensions[message] }

// files lists the root and then the referenced files, in a fixed order.
func (s *Set) files() []*File {
	referenced := slices.SortedFunc(maps.Keys(s.origins), func(a, b *File) int { return cmp.Compare(s.path(a), s.path(b)) })
	return slices.Insert(referenced, 0, s.Root)
}

// addExtensions builds the extensions in a scope whose targets records can hold.
func (m *runtimeBuilder) addExtensions(file *File, scope *Scope, prefix string) {
	for _, e := range scope.extends {
		target := m.set.Resolve(prefix, e.target).Message
		if target == nil || m.runtime.Find(target.FullName) == nil {
			continue
		}
		for _, f := range e.fields {
			if field := m.extensionField(file, prefix, f); field != nil {
				name := protoreflect.FullName(target.FullName)
				m.runtime.extensions[name] = append(m.runtime.extensions[name], Extension{join(prefix, f.Name), field})
			}
		}
	}
	for _, nested := range scope.Messages {
		m.addExtensions(file, &nested.Scope, nested.FullName)
	}
}

// extensionField gives nil for an extension that is faulty, which then stays an unknown field.
func (m *runtimeBuilder) extensionField(file *File, scope string, f *Field) protoreflect.FieldDescriptor {
	fields := &fileBuilder{set: m.set, file: file, runtime: m}
	field := fields.field(nil, scope, f)
	if field == nil || f.Key != "" {
		return nil
	}
	field.Proto3Optional = nil
	d := fields.header()
	d.Name, d.Package = new("extension "+join(scope, f.Name)), new("kanon.extension")
	d.MessageType = []*descriptorpb.DescriptorProto{{Name: new("Holder"), Field: []*descriptorpb.FieldDescriptorProto{field}}}
	if used := m.set.Resolve(scope, f.Type).file(); used != nil {
		if m.register(used) != nil {
			return nil
		}
		d.Dependency = append(d.Dependency, m.set.path(used))
	}
	built, err := protodesc.NewFile(d, m.runtime.Files)
	if err != nil {
		return nil
	}
	return built.Messages().Get(0).Fields().Get(0)
}
