package protofile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
)

// UnnamedZero starts the name of the constant that stands in for 0 in a proto3
// enum that lacks one.
const UnnamedZero = "UNKNOWN_ENUM_VALUE_"

// Runtime holds descriptors that Go's Protobuf runtime accepts and that read
// and write the same bytes as the schema. What protoc would refuse but has no
// bearing on records is corrected or left out: reserved and extension ranges,
// services, missing imports, clashing enum constants, defaults that do not fit.
type Runtime struct {
	Files *protoregistry.Files
	// fault is the first in the files that the root's fields reach.
	fault error
	// byMessage holds a fault of each message that has one.
	byMessage  map[protoreflect.FullName]error
	enums      map[protoreflect.FullName]*Enum
	extensions map[protoreflect.FullName][]Extension
}

// Fault returns the first reason why some message cannot be used, or nil.
func (r *Runtime) Fault() error { return r.fault }

// Enum returns the declaration behind a descriptor.
func (r *Runtime) Enum(d protoreflect.EnumDescriptor) *Enum { return r.enums[d.FullName()] }

// Find returns a message's descriptor, or nil. It lacks the fields that are at fault.
func (r *Runtime) Find(fullName string) protoreflect.MessageDescriptor {
	found, _ := r.Files.FindDescriptorByName(protoreflect.FullName(fullName))
	message, _ := found.(protoreflect.MessageDescriptor)
	return message
}

// Message returns a descriptor, unless the message or one that it holds is
// ambiguous or incomplete.
func (r *Runtime) Message(fullName string) (protoreflect.MessageDescriptor, error) {
	root := r.Find(fullName)
	if root == nil {
		return nil, fmt.Errorf("the schema has no message %s", fullName)
	}
	if len(r.byMessage) > 0 {
		for _, d := range Reachable(root) {
			if err := r.byMessage[d.FullName()]; err != nil {
				return nil, fmt.Errorf("the message %s cannot be read or written: %w", d.FullName(), err)
			}
		}
	}
	return root, nil
}

// AnyType returns the descriptor of the message inside an Any. Besides the
// schema's own types it knows Google's built-in ones, imported or not.
func (r *Runtime) AnyType(fullName string) (protoreflect.MessageDescriptor, error) {
	linked, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(fullName))
	if message, ok := linked.(protoreflect.MessageDescriptor); ok && IsBuiltIn(message.ParentFile().Path()) && r.Find(fullName) == nil {
		return message, nil
	}
	return r.Message(fullName)
}

// Reachable lists root and every message type that its records can hold.
func Reachable(root protoreflect.MessageDescriptor) []protoreflect.MessageDescriptor {
	all, seen := []protoreflect.MessageDescriptor{root}, map[protoreflect.MessageDescriptor]bool{root: true}
	for i := 0; i < len(all); i++ {
		fields := all[i].Fields()
		for j := range fields.Len() {
			if d := fields.Get(j).Message(); d != nil && !seen[d] {
				all, seen[d] = append(all, d), true
			}
		}
	}
	return all
}

// runtimeBuilder keeps what the files of one Runtime must agree on.
type runtimeBuilder struct {
	set     *Set
	runtime *Runtime
	// taken holds the full names of enum constants, which are siblings of their enum.
	taken     map[string]bool
	parents   map[*Message]bool
	enumNames map[*Enum]string
	started   map[*File]bool
}

func (s *Set) buildRuntime() (*Runtime, error) {
	r := &Runtime{
		Files: new(protoregistry.Files), byMessage: map[protoreflect.FullName]error{},
		enums: map[protoreflect.FullName]*Enum{}, extensions: map[protoreflect.FullName][]Extension{},
	}
	m := &runtimeBuilder{s, r, map[string]bool{}, map[*Message]bool{}, map[*Enum]string{}, map[*File]bool{}}
	for _, file := range []*File{s.Root, s.Effective()} {
		if err := m.register(file); err != nil {
			return nil, fmt.Errorf("the schema's records cannot be read or written: %w", err)
		}
	}
	// What follows adds types that records may hold but need not, so it cannot fail the schema.
	fault := r.fault
	if r.Find("google.protobuf.Any") != nil {
		for _, file := range s.files() {
			_ = m.register(file) // if it fails, an Any of its types is shown as bytes
		}
	}
	for _, file := range s.files() {
		m.addExtensions(file, &file.Scope, file.Package)
	}
	r.fault = fault
	return r, nil
}

func (m *runtimeBuilder) register(file *File) error {
	if m.started[file] {
		return nil
	}
	m.started[file] = true
	b := &fileBuilder{set: m.set, file: file, runtime: m}
	d := b.build()
	for _, f := range b.faults {
		m.runtime.byMessage[protoreflect.FullName(f.message.FullName)] = f.err
		m.runtime.fault = cmp.Or[error](m.runtime.fault, f.err)
	}
	for _, used := range b.used {
		if err := m.register(used); err != nil {
			return err
		}
	}
	built, err := protodesc.NewFile(d, m.runtime.Files)
	if err != nil {
		return err
	}
	return m.runtime.Files.RegisterFile(built)
}

// name returns a type's full name in the runtime. An enum whose constants clash
// with other names moves into a message of its own name.
func (m *runtimeBuilder) name(t Type) string {
	e := t.Enum
	if e == nil {
		return t.FullName()
	}
	if m.enumNames[e] == "" {
		scope := strings.TrimSuffix(e.FullName, e.Name)
		if e.Parent != nil && !m.parents[e.Parent] {
			m.parents[e.Parent] = true
			for f := range e.Parent.AllFields() {
				m.taken[scope+f.Name] = true
			}
		}
		m.enumNames[e] = e.FullName
		if slices.ContainsFunc(e.Values, func(v *EnumValue) bool { return m.taken[scope+v.Name] || m.set.Lookup(scope+v.Name) != Type{} }) {
			m.enumNames[e] += "." + heldEnum(e)
		} else {
			for _, v := range e.Values {
				m.taken[scope+v.Name] = true
			}
		}
		m.runtime.enums[protoreflect.FullName(m.enumNames[e])] = e
	}
	return m.enumNames[e]
}

func heldEnum(e *Enum) string { return e.Name + "_" }

// runtimeScope builds the types that no other declaration of their name hides.
func (b *fileBuilder) runtimeScope(scope *Scope) (messages []*descriptorpb.DescriptorProto, enums []*descriptorpb.EnumDescriptorProto) {
	var rebuilt map[string]bool // the entries that member will add
	for _, m := range scope.Messages {
		if m.IsMapEntry() && m.Parent != nil && rebuilt == nil {
			rebuilt = map[string]bool{}
			for _, f := range m.Parent.Fields {
				if folded, _ := b.foldMap(m.Parent, f); folded.Key != "" {
					rebuilt[entryName(f.Name)] = true
				}
			}
		}
		if b.set.Lookup(m.FullName).Message != m || m.IsMapEntry() && rebuilt[m.Name] {
			continue
		}
		d := b.message(m)
		if d.Options != nil {
			d.Options.MapEntry = nil
		}
		messages = append(messages, d)
	}
	for _, e := range scope.Enums {
		if b.set.Lookup(e.FullName).Enum != e {
			continue
		}
		if d := b.runtimeEnum(e); b.runtime.name(Type{Enum: e}) == e.FullName {
			enums = append(enums, d)
		} else {
			d.Name = new(heldEnum(e))
			messages = append(messages, &descriptorpb.DescriptorProto{Name: &e.Name, EnumType: []*descriptorpb.EnumDescriptorProto{d}})
		}
	}
	return messages, enums
}

func (b *fileBuilder) runtimeEnum(e *Enum) *descriptorpb.EnumDescriptorProto {
	d := b.enum(e)
	d.ReservedName, d.ReservedRange = nil, nil
	d.Options = &descriptorpb.EnumOptions{Features: d.GetOptions().GetFeatures()}
	names, numbers := map[string]bool{}, map[int32]bool{}
	d.Value = slices.DeleteFunc(d.Value, func(v *descriptorpb.EnumValueDescriptorProto) bool {
		if names[v.GetName()] {
			return true
		}
		if numbers[v.GetNumber()] {
			d.Options.AllowAlias = new(true)
		}
		names[v.GetName()], numbers[v.GetNumber()] = true, true
		return false
	})
	if e.isOpen() || len(d.Value) == 0 {
		zero := &descriptorpb.EnumValueDescriptorProto{Name: new(UnnamedZero + e.Name + "_0"), Number: new(int32(0))}
		if i := slices.IndexFunc(d.Value, func(v *descriptorpb.EnumValueDescriptorProto) bool { return v.GetNumber() == 0 }); i >= 0 {
			zero = d.Value[i]
			d.Value = slices.Delete(d.Value, i, i+1)
		}
		d.Value = slices.Insert(d.Value, 0, zero)
	}
	return d
}

// foldMap turns a list of spelled-out entries into a map field. It also returns
// the scope of the field's type name.
func (b *fileBuilder) foldMap(m *Message, f *Field) (*Field, string) {
	if f.Label != Repeated || f.group != nil {
		return f, m.FullName
	}
	entry := b.set.Resolve(m.FullName, f.Type).Message
	if entry == nil {
		return f, m.FullName
	}
	key, value := entry.MapEntry()
	if key == nil || key.Number != 1 || value.Number != 2 || !isMapKey(key.Type) || value.Key != "" {
		return f, m.FullName
	}
	folded := *f
	folded.Label, folded.Key, folded.Type = "", key.Type, value.Type
	return &folded, entry.FullName
}

// takesEnum reports whether the runtime allows a closed enum in this place. If
// not, the field is read as the int32 that it is on the wire.
func (b *fileBuilder) takesEnum(f *Field, e *Enum) bool {
	if e.isOpen() || b.file.Edition != "" {
		return true
	}
	isMapValue := f.Label == "" && f.Oneof == nil // other proto2 fields have a label
	return !b.file.IsProto3() && (!isMapValue || len(e.Values) == 0 || e.Values[0].Number == 0)
}
