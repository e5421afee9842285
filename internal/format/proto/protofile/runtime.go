package protofile

import (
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
// bearing on records is mended or left out: reserved ranges, extensions,
// services, missing imports, clashing enum constants, defaults that do not fit.
type Runtime struct {
	Files  *protoregistry.Files
	faults []fault
	// byMessage holds a fault of each message that has one.
	byMessage map[protoreflect.FullName]error
	enums     map[protoreflect.FullName]*Enum
}

// Fault returns the first reason why some message cannot be used, or nil.
func (r *Runtime) Fault() error {
	if len(r.faults) == 0 {
		return nil
	}
	return r.faults[0].err
}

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
	if len(r.faults) > 0 {
		for _, d := range Reachable(root) {
			if err := r.byMessage[d.FullName()]; err != nil {
				return nil, fmt.Errorf("the message %s cannot be read or written: %w", d.FullName(), err)
			}
		}
	}
	return root, nil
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

// mender keeps what the files of one Runtime must agree on.
type mender struct {
	set     *Set
	runtime *Runtime
	// taken holds the full names of enum constants, which are siblings of their enum.
	taken     map[string]bool
	parents   map[*Message]bool
	enumNames map[*Enum]string
	started   map[*File]bool
}

func (s *Set) buildRuntime() (*Runtime, error) {
	r := &Runtime{Files: new(protoregistry.Files), byMessage: map[protoreflect.FullName]error{}, enums: map[protoreflect.FullName]*Enum{}}
	m := &mender{s, r, map[string]bool{}, map[*Message]bool{}, map[*Enum]string{}, map[*File]bool{}}
	for _, file := range []*File{s.Root, s.Effective()} {
		if err := m.register(file); err != nil {
			return nil, fmt.Errorf("the schema's records cannot be read or written: %w", err)
		}
	}
	return r, nil
}

func (m *mender) register(file *File) error {
	if m.started[file] {
		return nil
	}
	m.started[file] = true
	b := &fileBuilder{set: m.set, file: file, mender: m}
	d := b.build()
	for _, f := range b.faults {
		m.runtime.faults, m.runtime.byMessage[protoreflect.FullName(f.message.FullName)] = append(m.runtime.faults, f), f.err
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
func (m *mender) name(t Type) string {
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

// mendedScope builds the types that no other declaration of their name hides.
func (b *fileBuilder) mendedScope(scope *Scope) (messages []*descriptorpb.DescriptorProto, enums []*descriptorpb.EnumDescriptorProto) {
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
		if d := mendedEnum(e); b.mender.name(Type{Enum: e}) == e.FullName {
			enums = append(enums, d)
		} else {
			d.Name = new(heldEnum(e))
			messages = append(messages, &descriptorpb.DescriptorProto{Name: &e.Name, EnumType: []*descriptorpb.EnumDescriptorProto{d}})
		}
	}
	return messages, enums
}

func mendedEnum(e *Enum) *descriptorpb.EnumDescriptorProto {
	d := enumTo(e)
	d.ReservedName, d.ReservedRange, d.Options = nil, nil, nil
	names, numbers := map[string]bool{}, map[int32]bool{}
	d.Value = slices.DeleteFunc(d.Value, func(v *descriptorpb.EnumValueDescriptorProto) bool {
		if names[v.GetName()] {
			return true
		}
		if numbers[v.GetNumber()] {
			d.Options = &descriptorpb.EnumOptions{AllowAlias: new(true)}
		}
		names[v.GetName()], numbers[v.GetNumber()] = true, true
		return false
	})
	if e.File.IsProto3() || len(d.Value) == 0 {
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

// takesEnum reports whether the runtime allows a proto2 enum in this place. If
// not, the field is read as the int32 that it is on the wire.
func (b *fileBuilder) takesEnum(f *Field, e *Enum) bool {
	if e.File.IsProto3() {
		return true
	}
	isMapValue := f.Label == "" && f.Oneof == nil // other proto2 fields have a label
	return !b.file.IsProto3() && (!isMapValue || len(e.Values) == 0 || e.Values[0].Number == 0)
}
