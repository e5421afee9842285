package protofile

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Canonical is the text that the registry stores.
func (f *File) Canonical() string { return new(printer).file(f) }

// WithoutExtensions is Canonical less extends, extension ranges and custom
// options other than Confluent's.
func (f *File) WithoutExtensions() string { return (&printer{noExtensions: true}).file(f) }

// Normalized is the root's text under normalize. Unknown names stay as written.
func (s *Set) Normalized() string { return (&printer{set: s}).file(s.Root) }

// printer writes Confluent's layout. Every byte counts, even the indent on a
// blank line, because a schema's GUID is a hash of this text.
type printer struct {
	strings.Builder
	// set is nil unless the printer normalizes.
	set          *Set
	noExtensions bool
	// standard is set for a file with an edition, whose text must still compile
	// and mean the same. Its values are never rewritten, nor its options merged.
	standard bool
	scope    string
	indent   int
	midLine  bool
}

func (p *printer) write(parts ...string) {
	if !p.midLine {
		for range p.indent {
			p.WriteString("  ")
		}
		p.midLine = true
	}
	for _, part := range parts {
		p.WriteString(part)
	}
}

func (p *printer) line(parts ...string) {
	p.write(parts...)
	p.WriteByte('\n')
	p.midLine = false
}

// each prints items one level in.
func each[T any](p *printer, items []T, write func(T)) {
	p.indent++
	for _, item := range items {
		write(item)
	}
	p.indent--
}

// section prints items after a line break, which either ends the line of an
// opening brace or is a blank line.
func section[T any](p *printer, items []T, write func(T)) {
	if len(items) > 0 {
		p.line()
		each(p, items, write)
	}
}

// sorted returns items in normal order if the printer normalizes.
func sorted[T any](p *printer, items []T, compare func(a, b T) int) []T {
	if p.set == nil {
		return items
	}
	return slices.SortedStableFunc(slices.Values(items), compare)
}

func byNumber(a, b *Field) int { return cmp.Compare(a.Number, b.Number) }

func itoa(n int32) string { return strconv.Itoa(int(n)) }

func (p *printer) file(f *File) string {
	p.Grow(len(f.Text))
	p.scope, p.standard = f.Package, f.Edition != ""
	if p.standard {
		p.line(`edition = "`, f.Edition, `";`)
	}
	if f.Syntax != "" && (p.set == nil || f.IsProto3()) {
		p.line(`syntax = "`, f.Syntax, `";`)
	}
	if f.Package != "" {
		p.line("package ", f.Package, ";")
	}
	if len(f.Imports)+len(f.PublicImports) > 0 {
		p.line()
		p.imports("import ", f.Imports)
		p.imports("import public ", f.PublicImports)
	}
	p.indent = -1 // the file's sections are not indented
	section(p, p.filter(f.options), p.optionStatement)
	p.types(&f.Scope)
	p.extends(f.extends)
	section(p, f.services, p.service)
	return p.String()
}

// minimalEscaper escapes only what could not be read back otherwise.
var minimalEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func (p *printer) imports(keyword string, paths []string) {
	if p.set != nil {
		paths = slices.Compact(slices.Sorted(slices.Values(paths)))
	}
	for _, path := range paths {
		p.line(keyword, `"`, minimalEscaper.Replace(path), `";`)
	}
}

func (p *printer) types(scope *Scope) {
	messages := scope.Messages
	if p.set != nil {
		messages = slices.DeleteFunc(slices.Clone(messages), (*Message).IsMapEntry)
	}
	if len(messages)+len(scope.Enums) > 0 {
		outer := p.scope
		p.line()
		each(p, messages, p.message)
		each(p, scope.Enums, p.enum)
		p.scope = outer
	}
}

func (p *printer) message(m *Message) {
	p.write("message ", m.Name)
	p.messageBody(m)
}

func (p *printer) messageBody(m *Message) {
	p.scope = m.FullName
	p.write(" {")
	section(p, p.splitRanges(m.reserved), p.reserved)
	section(p, p.filter(m.options), p.optionStatement)
	section(p, sorted(p, m.Fields, byNumber), p.field)
	if len(m.Oneofs) > 0 {
		p.line()
		each(p, p.orderOneofs(m.Oneofs), p.oneof)
	}
	section(p, sorted(p, m.groups, byNumber), p.group)
	if !p.noExtensions {
		section(p, p.splitRanges(m.extensions), func(r ranges) { p.ranges("extensions ", r) })
	}
	p.extends(m.extends)
	p.types(&m.Scope)
	p.line("}")
}

func (p *printer) orderOneofs(oneofs []*Oneof) []*Oneof {
	if p.set == nil {
		return oneofs
	}
	var kept []*Oneof
	for _, oneof := range oneofs {
		if ordered := *oneof; len(oneof.Fields) > 0 {
			ordered.Fields = sorted(p, oneof.Fields, byNumber)
			kept = append(kept, &ordered)
		}
	}
	return sorted(p, kept, func(a, b *Oneof) int { return byNumber(a.Fields[0], b.Fields[0]) })
}

func (p *printer) oneof(oneof *Oneof) {
	p.write("oneof ", oneof.Name, " {")
	section(p, p.filter(oneof.options), p.optionStatement)
	section(p, oneof.Fields, p.field)
	section(p, sorted(p, oneof.groups, byNumber), p.group)
	p.line("}")
}

func (p *printer) label(label string) {
	if label != "" {
		p.write(label, " ")
	}
}

func (p *printer) group(f *Field) {
	p.label(f.Label)
	p.write("group ", f.Name, " = ", itoa(f.Number))
	p.bracketedOptions(f.options)
	outer := p.scope
	p.messageBody(f.group)
	p.scope = outer
}

// typeName gives a name in full if the printer normalizes.
func (p *printer) typeName(name string) string {
	if p.set != nil {
		if fullName := p.set.Resolve(p.scope, name).FullName(); fullName != "" {
			return "." + fullName
		}
	}
	return name
}

func (p *printer) field(f *Field) {
	shown := Field{Label: f.Label, Key: f.Key, Type: f.Type}
	if p.set != nil && f.Key == "" {
		if m := p.set.Resolve(p.scope, f.Type).Message; m != nil && m.IsMapEntry() {
			key, value := m.MapEntry()
			shown = Field{Key: key.Type, Type: value.TypeText()}
		}
	}
	shown.Type = p.typeName(shown.Type)
	p.label(shown.Label)
	p.write(shown.TypeText(), " ", f.Name, " = ", itoa(f.Number))
	options := slices.Clip(f.options)
	if f.Default != nil {
		options = append(options, option{name: "default", value: defaultValue(f)})
	}
	if f.jsonName != nil {
		options = append(options, option{name: "json_name", value: value{kind: stringValue, text: *f.jsonName}})
	}
	p.endWithOptions(options)
}

// defaultValue has quotes only on a string field, so a bytes default loses
// them, unless the text could then not be read back.
func defaultValue(f *Field) value {
	v := value{kind: wordValue, text: *f.Default, literal: f.defaultLiteral}
	if f.Type == "string" || !isWord(v.text) {
		v.kind = stringValue
	} else if IsScalar(f.Type) && f.Type != "bool" {
		v.kind = numberValue
	}
	return v
}

func (p *printer) enum(e *Enum) {
	p.scope = e.FullName
	p.write("enum ", e.Name, " {")
	if len(e.reserved)+len(e.options)+len(e.Values) > 0 {
		p.line()
	}
	each(p, p.splitRanges(e.reserved), p.reserved)
	each(p, p.filter(e.options), p.optionStatement)
	values := sorted(p, e.Values, func(a, b *EnumValue) int {
		return cmp.Or(cmp.Compare(a.Number, b.Number), strings.Compare(a.Name, b.Name))
	})
	if p.standard {
		values = e.Values // the first is the default, so their order has a meaning
	}
	each(p, values, func(v *EnumValue) {
		p.write(v.Name, " = ", itoa(v.Number))
		p.endWithOptions(v.options)
	})
	p.line("}")
}

// splitRanges gives each item a statement of its own if the printer normalizes.
func (p *printer) splitRanges(statements []ranges) []ranges {
	if p.set == nil {
		return statements
	}
	var split []ranges
	for _, r := range statements {
		for _, item := range r.items {
			split = append(split, ranges{[]rangeItem{item}, r.options})
		}
	}
	return sorted(p, split, func(a, b ranges) int {
		firstA, textA := a.items[0].sortKey()
		firstB, textB := b.items[0].sortKey()
		return cmp.Or(cmp.Compare(firstA, firstB), strings.Compare(textA, textB))
	})
}

func (item rangeItem) sortKey() (int32, string) {
	switch {
	case item.isName:
		return math.MaxInt32, item.name
	case item.isRange:
		return item.first, itoa(item.last)
	}
	return item.first, ""
}

func (p *printer) reserved(r ranges) { p.ranges("reserved ", r) }

func (p *printer) ranges(keyword string, r ranges) {
	separator := keyword
	for _, item := range r.items {
		switch {
		case item.isName && p.standard:
			p.write(separator, item.name)
		case item.isName:
			p.write(separator, `"`, minimalEscaper.Replace(item.name), `"`)
		case !item.isRange || p.set != nil && item.first == item.last:
			p.write(separator, itoa(item.first))
		case item.last == maxNumber || item.last > maxNumber && !p.standard:
			p.write(separator, itoa(item.first), " to max")
		default:
			p.write(separator, itoa(item.first), " to ", itoa(item.last))
		}
		separator = ", "
	}
	p.endWithOptions(r.options)
}

func (p *printer) extends(extends []*extend) {
	if p.noExtensions || len(extends) == 0 {
		return
	}
	if p.set != nil {
		merged := extendList{}
		for _, e := range extends {
			for _, f := range e.fields {
				merged.add(p.typeName(e.target), f)
			}
		}
		extends = merged.extends
	}
	p.line()
	each(p, extends, func(e *extend) {
		p.write("extend ", e.target, " {")
		section(p, sorted(p, e.fields, byNumber), p.field)
		p.line("}")
	})
}

// extendList groups extensions by target, in the order of first mention.
type extendList struct {
	extends  []*extend
	byTarget map[string]*extend
}

func (l *extendList) add(target string, f *Field) {
	if l.byTarget == nil {
		l.byTarget = map[string]*extend{}
	}
	e := l.byTarget[target]
	if e == nil {
		e = &extend{target: target}
		l.byTarget[target], l.extends = e, append(l.extends, e)
	}
	e.fields = append(e.fields, f)
}

func (p *printer) service(s *service) {
	p.write("service ", s.name, " {")
	section(p, p.filter(s.options), p.optionStatement)
	section(p, s.methods, func(m *method) {
		p.write("rpc ", m.name, " (", p.methodType(m.in), ") returns (", p.methodType(m.out), ")")
		if options := p.filter(m.options); len(options) > 0 {
			p.write(" {")
			section(p, options, p.optionStatement)
			p.write("}")
		}
		p.line(";")
	})
	p.line("}")
}

func (p *printer) methodType(t methodType) string {
	if t.stream {
		return "stream " + p.typeName(t.name)
	}
	return p.typeName(t.name)
}
