package protofile

import (
	"encoding/base64"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/kanon/kanon/internal/base/schemalimit"
	"github.com/kanon/kanon/schemas"
)

// Parse reads a file's text or, failing that, the base64 of its descriptor.
// Errors are of type *schemas.SyntaxError.
func Parse(text string, limits *schemalimit.Budget) (*File, error) {
	file, err := parseText(text, limits)
	if err == nil {
		return file, nil
	}
	descriptor := decodeDescriptor(text, limits.SchemaDepth)
	printed := descriptorText(descriptor)
	if printed == "" {
		return nil, err
	}
	file, err = parseText(printed, limits)
	if err != nil {
		return nil, &schemas.SyntaxError{Message: "the descriptor does not describe a valid file; in its text form, " + err.Error()}
	}
	file.Printed, file.lostEdition = true, descriptor.Edition != nil
	return file, nil
}

// decodeDescriptor returns nil unless text is a descriptor in base64.
func decodeDescriptor(text string, maxDepth int) *descriptorpb.FileDescriptorProto {
	data, err := base64.RawStdEncoding.DecodeString(strings.Trim(text, "\ufeff \t\r\n="))
	if err != nil {
		return nil
	}
	// The margin is for fields and options, which nest inside their message.
	// No extension is known, so the program's own cannot change stored text.
	options := proto.UnmarshalOptions{RecursionLimit: maxDepth + 8, Resolver: new(protoregistry.Types)}
	descriptor := new(descriptorpb.FileDescriptorProto)
	if options.Unmarshal(data, descriptor) != nil {
		return nil
	}
	return descriptor
}

type parser struct {
	scanner
	file *File
}

func parseText(text string, limits *schemalimit.Budget) (*File, error) {
	p := parser{scanner{text: text, lineEnd: "\n", limits: limits}, &File{Text: text}}
	if !strings.Contains(text, "\n") {
		p.lineEnd = "\r" // or one comment would swallow a file with such line ends
	}
	p.pos = len(text) - len(strings.TrimPrefix(text, "\ufeff"))
	for first := true; p.next() < len(text); first = false {
		p.countPart()
		p.fileStatement(first)
	}
	p.refuseRepeatedTypes()
	p.qualify(&p.file.Scope, p.file.Package, nil, new(int))
	return p.file, p.err
}

func (p *parser) fileStatement(first bool) {
	file, start := p.file, p.pos
	switch {
	case p.scopeStatement(&file.Scope):
	case p.takeWord("syntax"):
		p.require('=')
		file.Syntax = p.quoted()
		if !first {
			p.failAt(start, "syntax must be the file's first statement")
		} else if file.Syntax != "proto2" && file.Syntax != proto3 {
			p.failAt(start, "the syntax is %.40q, not proto2 or proto3", file.Syntax)
		}
		p.require(';')
		file.SyntaxSpan = Span{start, p.pos}
	case p.takeWord("package"):
		file.Package = p.dottedName("a package name")
		p.require(';')
		file.PackageSpan = Span{start, p.pos}
	case p.takeWord("import"):
		p.importStatement()
	case p.takeWord("service"):
		p.service(start)
	case p.takeWord("reserved"):
		p.ranges(true) // meaningless here, but the registry lets it pass
	case p.takeWord("edition"):
		p.require('=')
		file.Edition, p.standard = p.quoted(), true
		if !first {
			p.failAt(start, "edition must be the file's first statement")
		} else if file.Edition != edition2023 {
			p.failAt(start, "the edition %.40q is not supported; only %s is", file.Edition, edition2023)
		}
		p.require(';')
		file.SyntaxSpan = Span{start, p.pos}
	default:
		p.expected("message, enum, import, option, package, service or extend")
	}
}

func (p *parser) importStatement() {
	switch {
	case p.takeWord("public"):
		p.file.PublicImports = append(p.file.PublicImports, p.quoted())
	case p.takeWord("weak") && !p.standard:
		p.quoted() // the registry drops it
	default:
		p.file.Imports = append(p.file.Imports, p.quoted())
	}
	p.require(';')
}

// scopeStatement reads a statement that both files and messages can hold, and
// reports whether the next one is such.
func (p *parser) scopeStatement(scope *Scope) bool {
	start := p.next()
	switch {
	case p.take(';'):
	case p.takeWord("message"):
		scope.Messages = append(scope.Messages, p.message(start))
	case p.takeWord("enum"):
		scope.Enums = append(scope.Enums, p.enum(start))
	case p.takeWord("option"):
		scope.options = append(scope.options, p.optionStatement())
	case p.takeWord("extend"):
		scope.extends = append(scope.extends, p.extend(start))
	default:
		return false
	}
	return true
}

func (p *parser) message(start int) *Message {
	m := &Message{Name: p.word("a message name"), File: p.file}
	p.messageBody(m, start)
	return m
}

func (p *parser) messageBody(m *Message, start int) {
	p.block('{', '}', func() {
		before := p.pos
		switch start := p.next(); {
		case p.scopeStatement(&m.Scope):
		case p.takeWord("oneof"):
			m.Oneofs = append(m.Oneofs, p.oneof(start))
		case p.takeWord("reserved"):
			m.reserved = append(m.reserved, p.ranges(true))
		case p.takeWord("extensions"):
			m.extensions = append(m.extensions, p.ranges(false))
		default:
			p.pos = before
			addField(p.field(nil), &m.Fields, &m.groups)
		}
	})
	m.Span = Span{start, p.pos}
}

func addField(f *Field, fields, groups *[]*Field) {
	if f.group != nil {
		fields = groups
	}
	*fields = append(*fields, f)
}

func (p *parser) oneof(start int) *Oneof {
	oneof := &Oneof{Name: p.word("a oneof name")}
	p.block('{', '}', func() {
		if before := p.pos; p.takeWord("option") {
			oneof.options = append(oneof.options, p.optionStatement())
		} else {
			p.pos = before
			addField(p.field(oneof), &oneof.Fields, &oneof.groups)
		}
	})
	oneof.Span = Span{start, p.pos}
	return oneof
}

func (p *parser) field(oneof *Oneof) *Field {
	before := p.pos
	start := p.next()
	f := &Field{Oneof: oneof, comments: [2]string{p.text[before:start]}}
	for _, label := range [...]string{Optional, Repeated, Required} {
		if p.takeWord(label) {
			f.Label = label
			break
		}
	}
	f.Key, f.Type = p.fieldType()
	f.TypeSpan = Span{start, p.pos}
	p.checkLabel(f)
	f.Name = p.identifier("a field name")
	p.require('=')
	f.Number, f.NumberSpan = p.integer()
	f.options = slices.DeleteFunc(p.bracketedOptions(), func(o option) bool {
		// Confluent takes even the custom option (default) for the field's default.
		return (!p.standard || !o.custom) && f.takePseudoOption(o)
	})
	if f.Type == "group" && f.Key == "" {
		f.group = &Message{Name: f.Name, File: p.file, isGroup: true}
		p.messageBody(f.group, start)
		f.Span = f.group.Span
		return f
	}
	f.legacyRequired = p.standard && featureIn(f.options, "field_presence") == "LEGACY_REQUIRED"
	p.require(';')
	f.Span = Span{start, p.pos}
	f.comments[1] = p.trailingComment()
	return f
}

// takePseudoOption stores what is written as an option but belongs to the field.
func (f *Field) takePseudoOption(o option) bool {
	switch text := o.value.text; o.name {
	case "default":
		if f.Type == "bytes" && o.value.literal != "" {
			text = bytesAsText([]byte(text))
		}
		f.Default, f.defaultLiteral = &text, o.value.literal
	case "json_name":
		f.jsonName = &text
	default:
		return false
	}
	return true
}

func (p *parser) checkLabel(f *Field) {
	switch start := f.TypeSpan.Start; {
	case f.Label != "" && f.Oneof != nil:
		p.failAt(start, "a field in a oneof cannot have a label")
	case f.Label != "" && f.Key != "":
		p.failAt(start, "a map cannot have a label")
	case f.Label == Required && p.file.IsProto3():
		p.failAt(start, "proto3 has no required fields")
	case f.Label == "" && f.Key == "" && f.Oneof == nil && !p.file.IsProto3() && !p.standard:
		p.failAt(start, `a proto2 field needs optional, required or repeated; for proto3, start the file with syntax = "proto3";`)
	}
}

func (p *parser) identifier(what string) string {
	if isDigit(p.peek()) {
		p.expected(what)
	}
	return p.word(what)
}

// fieldType returns a key only for a map.
func (p *parser) fieldType() (key, name string) {
	before := p.pos
	if !p.takeWord("map") || !p.take('<') {
		if p.err == nil {
			p.pos = before
		}
		return "", p.typeName()
	}
	start := p.next()
	key = p.typeName()
	if !isMapKey(key) {
		p.failAt(start, "a map's key must be an integer, bool or string, not %.40s", key)
	}
	p.require(',')
	p.descend()
	var value Field
	if p.err == nil {
		value.Key, value.Type = p.fieldType()
	}
	p.depth--
	p.require('>')
	return key, value.TypeText()
}

func isMapKey(name string) bool {
	return IsScalar(name) && name != "bytes" && name != "float" && name != "double"
}

func (p *parser) typeName() string { return p.dottedName("a type") }

// dottedName reads a name that may be broken before or after any of its dots.
func (p *parser) dottedName(what string) string {
	parts, end := []string{p.word(what)}, p.pos
	for p.err == nil && (strings.HasSuffix(parts[len(parts)-1], ".") || p.peek() == '.') {
		parts = append(parts, p.word(what))
		end = p.pos
	}
	if p.err == nil {
		p.pos = end
	}
	return strings.Join(parts, "")
}

func (p *parser) extend(start int) *extend {
	e := &extend{start: start, target: p.dottedName("a message name")}
	p.block('{', '}', func() {
		if !p.take(';') {
			addField(p.field(nil), &e.fields, new([]*Field)) // the registry drops groups here
		}
	})
	return e
}

func (p *parser) enum(start int) *Enum {
	e := &Enum{Name: p.word("an enum name"), File: p.file}
	p.block('{', '}', func() {
		switch start := p.next(); {
		case p.take(';'):
		case p.takeWord("option"):
			e.options = append(e.options, p.optionStatement())
		case p.takeWord("reserved"):
			e.reserved = append(e.reserved, p.ranges(true))
		default:
			v := &EnumValue{Name: p.identifier("a constant's name")}
			p.require('=')
			v.Number, v.NumberSpan = p.integer()
			v.options = p.bracketedOptions()
			p.require(';')
			v.Span = Span{start, p.pos}
			e.Values = append(e.Values, v)
		}
	})
	e.Span = Span{start, p.pos}
	return e
}

// ranges reads the rest of a reserved statement, or else an extensions one.
func (p *parser) ranges(reserved bool) ranges {
	var r ranges
	for more := true; more; more = p.take(',') {
		p.countPart()
		var item rangeItem
		switch c := p.peek(); {
		case reserved && p.atString():
			item.name, item.isName = p.quoted(), true
		case reserved && p.standard && !isDigit(c) && c != '-':
			item.name, item.isName = p.word("a name or a number"), true
		default:
			item.first, _ = p.integer()
			item.last, item.isRange = item.first, p.takeWord("to")
		}
		if item.isRange {
			item.last = maxNumber
			if !p.takeWord("max") {
				item.last, _ = p.integer()
			}
		}
		r.items = append(r.items, item)
	}
	if !reserved {
		r.options = p.bracketedOptions()
	}
	p.require(';')
	return r
}

func (p *parser) service(start int) {
	s := &service{start: start, name: p.word("a service name")}
	p.block('{', '}', func() {
		switch start := p.next(); {
		case p.take(';'):
		case p.takeWord("option"):
			s.options = append(s.options, p.optionStatement())
		case p.takeWord("rpc"):
			s.methods = append(s.methods, p.method(start))
		default:
			p.expected("rpc or option")
		}
	})
	p.file.services = append(p.file.services, s)
}

func (p *parser) method(start int) *method {
	m := &method{start: start, name: p.word("a method name")}
	m.in = p.methodType()
	if !p.takeWord("returns") {
		p.expected("returns")
	}
	m.out = p.methodType()
	if p.peek() != '{' {
		p.require(';')
		return m
	}
	p.block('{', '}', func() {
		if p.takeWord("option") {
			m.options = append(m.options, p.optionStatement())
		} else {
			p.require(';')
		}
	})
	return m
}

func (p *parser) methodType() methodType {
	p.require('(')
	t := methodType{stream: p.takeWord("stream")}
	t.name = p.typeName()
	p.require(')')
	return t
}

// refuseRepeatedTypes covers the top level only, as the registry does.
func (p *parser) refuseRepeatedTypes() {
	seen := map[string]bool{}
	declare := func(name string, start int) {
		if seen[name] {
			p.failAt(start, "%.80s is defined twice", name)
		}
		seen[name] = true
	}
	for _, m := range p.file.Messages {
		declare(m.Name, m.Start)
	}
	for _, e := range p.file.Enums {
		declare(e.Name, e.Start)
	}
	clear(seen)
	for _, s := range p.file.services {
		declare(s.name, s.start)
	}
}

// qualify gives types their full names. It runs last because the package may
// be declared after them.
func (p *parser) qualify(scope *Scope, prefix string, parent *Message, spent *int) {
	fullName := func(prefix, name string, start int) string {
		*spent += len(prefix)
		if *spent > expansionLimit {
			p.failAt(start, tooExpansive)
			return name
		}
		return join(prefix, name)
	}
	for _, e := range scope.Enums {
		e.FullName, e.Parent = fullName(prefix, e.Name, e.Start), parent
	}
	messages := scope.Messages
	if parent != nil {
		messages = slices.Concat(messages, parent.groupBodies())
	}
	for _, m := range messages {
		m.FullName, m.Parent = fullName(prefix, m.Name, m.Start), parent
		p.qualify(&m.Scope, m.FullName, m, spent)
	}
}
