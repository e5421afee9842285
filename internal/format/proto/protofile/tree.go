// Package protofile reads, resolves and prints .proto files as Confluent's
// registry does: as syntax trees that are never linked by protoc's rules.
//
// The grammar is the registry's, which is not protoc's. It takes hyphens in
// names, reads 010 as ten and keeps the spelling of option values, and all of
// that shows in the stored text, so a compiler's parser cannot stand in. On top
// of it the parser takes the valid files that the registry's refuses, editions
// among them. protocompile says what protoc would make of a file.
package protofile

import (
	"cmp"
	"iter"
	"slices"
	"sort"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// The labels of a field. A field may also have none.
const (
	Optional = "optional"
	Required = "required"
	Repeated = "repeated"
)

const (
	proto3    = "proto3"
	maxNumber = int32(protowire.MaxValidNumber)
)

// Span is a range of bytes in a file's text.
type Span struct{ Start, End int }

// File is a parsed file. It does not change once Parse has returned it.
type File struct {
	// Text is what the spans refer to. For a file that came as a descriptor,
	// which Printed marks, it is the descriptor's printed form.
	Text    string
	Printed bool

	// At most one of Syntax and Edition is set.
	Syntax, Edition string
	Package         string
	// SyntaxSpan and PackageSpan cover whole statements, and may be empty.
	SyntaxSpan, PackageSpan Span
	Imports, PublicImports  []string
	Scope
	services []*service
	// lostEdition marks a file that came as a descriptor with an edition.
	lostEdition bool
}

// Scope holds what both a file and a message can declare.
type Scope struct {
	Messages []*Message
	Enums    []*Enum
	options  []option
	extends  []*extend
}

// Message is a message declaration, or the body of a group.
type Message struct {
	Span
	Name, FullName string
	File           *File
	Parent         *Message
	// Fields holds the fields that are in no oneof.
	Fields []*Field
	Oneofs []*Oneof
	Scope
	isGroup    bool
	groups     []*Field
	reserved   []ranges
	extensions []ranges
}

// Field is a field, a map or a group.
type Field struct {
	Span
	// TypeSpan runs from the label to the end of the type.
	TypeSpan, NumberSpan Span
	Label, Name          string
	// Type is as written; for a map it is the value's, and Key is set.
	Type, Key string
	Number    int32
	Oneof     *Oneof
	Default   *string
	// defaultLiteral is a string default as written, in a file with an edition.
	defaultLiteral string
	legacyRequired bool
	jsonName       *string
	options        []option
	group          *Message
	comments       [2]string // before the field and after it
}

// Oneof is a set of fields of which a record holds at most one.
type Oneof struct {
	Span
	Name    string
	Fields  []*Field
	groups  []*Field
	options []option
}

// Enum is an enum declaration.
type Enum struct {
	Span
	Name, FullName string
	File           *File
	Parent         *Message
	Values         []*EnumValue
	reserved       []ranges
	options        []option
}

// EnumValue is one constant of an enum.
type EnumValue struct {
	Span
	NumberSpan Span
	Name       string
	Number     int32
	options    []option
}

type extend struct {
	start  int
	target string
	fields []*Field
}

type service struct {
	start   int
	name    string
	methods []*method
	options []option
}

type method struct {
	start   int
	name    string
	in, out methodType
	options []option
}

type methodType struct {
	name   string
	stream bool
}

// ranges is one reserved or extensions statement.
type ranges struct {
	items   []rangeItem
	options []option
}

// rangeItem is a name, a number, or the numbers first to last.
type rangeItem struct {
	name            string
	first, last     int32
	isName, isRange bool
}

type option struct {
	name   string
	custom bool // written in parentheses
	value  value
}

type valueKind uint8

const (
	wordValue valueKind = iota // a boolean or an enum constant
	numberValue
	stringValue
	listValue
	mapValue
	pathValue // the rest of a dotted option name: entries has one element
)

type value struct {
	kind valueKind
	text string
	// literal is a string as written, quotes included, in a file with an edition.
	literal string
	items   []value
	entries []option
}

// AllFields yields the plain fields and then those of each oneof.
func (m *Message) AllFields() iter.Seq[*Field] {
	return func(yield func(*Field) bool) {
		for _, f := range m.Fields {
			if !yield(f) {
				return
			}
		}
		for _, oneof := range m.Oneofs {
			for _, f := range oneof.Fields {
				if !yield(f) {
					return
				}
			}
		}
	}
}

// FieldsAndGroups lists everything that has a number, each oneof in one run.
func (m *Message) FieldsAndGroups() []*Field {
	all := slices.Concat(m.Fields, m.groups)
	for _, oneof := range m.Oneofs {
		all = append(append(all, oneof.Fields...), oneof.groups...)
	}
	return all
}

// LocalName is the full name less the package.
func (m *Message) LocalName() string {
	return strings.TrimPrefix(m.FullName, m.File.Package+".")
}

// MapEntry returns the key and value of a message that spells out a map's
// entry, and nil for any other message.
func (m *Message) MapEntry() (key, value *Field) {
	if len(m.Fields) < 2 || len(m.options) == 0 {
		return nil, nil
	}
	key, value = m.Fields[0], m.Fields[1]
	if key.Name == "value" {
		key, value = value, key
	}
	if key.Name != "key" || value.Name != "value" || !slices.ContainsFunc(m.options, marksMapEntry) {
		return nil, nil
	}
	return key, value
}

func marksMapEntry(o option) bool {
	return o.name == "map_entry" && strings.EqualFold(o.value.text, "true")
}

// IsMapEntry reports whether the message spells out a map's entry.
func (m *Message) IsMapEntry() bool {
	key, _ := m.MapEntry()
	return key != nil
}

// Reserved returns a test for the field numbers that the message reserves.
func (m *Message) Reserved() func(int32) bool { return coverage(m.reserved) }

// Reserved returns a test for the numbers that the enum reserves.
func (e *Enum) Reserved() func(int32) bool { return coverage(e.reserved) }

func coverage(statements []ranges) func(int32) bool {
	var items []rangeItem
	for _, r := range statements {
		items = append(items, r.items...)
	}
	items = slices.DeleteFunc(items, func(item rangeItem) bool { return item.isName })
	slices.SortFunc(items, func(a, b rangeItem) int { return cmp.Compare(a.first, b.first) })
	for i := 1; i < len(items); i++ {
		items[i].last = max(items[i].last, items[i-1].last)
	}
	return func(number int32) bool {
		i := sort.Search(len(items), func(i int) bool { return items[i].first > number })
		return i > 0 && number <= items[i-1].last
	}
}

// IsProto3 reports whether the file has proto3 syntax.
func (f *File) IsProto3() bool { return f.Syntax == proto3 }

// Group returns the body of a group, and nil for any other field.
func (f *Field) Group() *Message { return f.group }

// TypeText is the type as the registry prints it.
func (f *Field) TypeText() string {
	if f.Key != "" {
		return "map<" + f.Key + ", " + f.Type + ">"
	}
	return f.Type
}

// Doc is the doc in the field's confluent.field_meta option, or else the text of
// the comments above the field and beside it, which the registry does not store.
func (f *Field) Doc() string {
	for _, o := range f.options {
		if !o.custom || strings.TrimPrefix(o.name, ".") != metaOptions["FieldOptions"] {
			continue
		}
		for _, entry := range pathAsMap(o.value).entries {
			if entry.name == "doc" && entry.value.text != "" {
				return entry.value.text
			}
		}
	}
	var lines []string
	for line := range strings.Lines(f.comments[0] + "\n" + f.comments[1]) {
		line = strings.TrimSuffix(strings.TrimSpace(line), "*/")
		line = strings.TrimSpace(strings.TrimLeft(line, "/*"))
		if line != "" {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "\n")
}

// InGroup reports whether the message is a group's body or is declared inside
// one. No message indexes lead to it.
func (m *Message) InGroup() bool { return m != nil && (m.isGroup || m.Parent.InGroup()) }

// groupBodies lists the messages that the message's groups declare.
func (m *Message) groupBodies() []*Message {
	groups := slices.Clip(m.groups)
	for _, oneof := range m.Oneofs {
		groups = append(groups, oneof.groups...)
	}
	return mapped(groups, (*Field).Group)
}

// Walk calls visit for every message in the scope, outer ones first.
func (s *Scope) Walk(visit func(*Message)) {
	for _, m := range s.Messages {
		visit(m)
		m.Walk(visit)
	}
}

func join(scope, name string) string {
	if scope == "" {
		return name
	}
	return scope + "." + name
}
