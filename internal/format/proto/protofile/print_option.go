package protofile

import (
	"math/big"
	"slices"
	"strconv"
	"strings"
)

var stringEscaper = strings.NewReplacer(
	"\a", `\a`, "\b", `\b`, "\f", `\f`, "\n", `\n`, "\r", `\r`, "\t", `\t`, "\v", `\v`, `\`, `\\`, `'`, `\'`, `"`, `\"`)

func (p *printer) optionStatement(o option) {
	p.write("option ")
	p.option(o)
	p.line(";")
}

// endWithOptions ends a statement whose options stand in brackets.
func (p *printer) endWithOptions(options []option) {
	p.bracketedOptions(options)
	p.line(";")
}

func (p *printer) bracketedOptions(options []option) {
	options = p.filter(options)
	if len(options) > 0 {
		p.write(" ")
		bracketed(p, options, p.option)
	}
}

// bracketed prints one item on the same line, and several one to a line.
func bracketed[T any](p *printer, items []T, write func(T)) {
	if len(items) != 1 {
		listed(p, "[", items, write, "]")
		return
	}
	p.write("[")
	write(items[0])
	p.write("]")
}

func listed[T any](p *printer, opening string, items []T, write func(T), closing string) {
	p.line(opening)
	left := len(items)
	each(p, items, func(item T) {
		write(item)
		left--
		if left > 0 {
			p.write(",")
		}
		p.line()
	})
	p.write(closing)
}

func (p *printer) option(o option) {
	if o.custom {
		p.write("(", o.name, ")")
	} else {
		p.write(o.name)
	}
	switch o.value.kind {
	case pathValue:
		p.write(".")
		p.option(o.value.entries[0])
	case listValue:
		p.write(" = ")
		bracketed(p, o.value.items, p.value)
	default:
		p.write(" = ")
		p.value(o.value)
	}
}

func (p *printer) value(v value) {
	switch {
	case v.literal != "":
		p.write(v.literal)
	case v.kind == stringValue:
		p.write(`"`, stringEscaper.Replace(v.text), `"`)
	case v.kind == numberValue && p.set != nil && !p.standard:
		p.write(javaDecimal(v.text))
	case v.kind == listValue && p.set != nil && len(v.items) == 1:
		p.value(v.items[0])
	case v.kind == listValue:
		listed(p, "[", v.items, p.value, "]")
	case v.kind == mapValue:
		listed(p, "{", p.orderEntries(v.entries), func(entry option) {
			p.write(entry.name, ": ")
			p.value(entry.value)
		}, "}")
	default:
		p.write(v.text)
	}
}

func byName(a, b option) int { return strings.Compare(a.name, b.name) }

func (p *printer) orderEntries(entries []option) []option {
	if p.set == nil {
		return entries
	}
	var kept []option
	for _, entry := range entries {
		if name, ok := strings.CutPrefix(entry.name, "["); ok {
			if fullName, _ := p.set.resolveExtension(p.scope, strings.TrimSuffix(name, "]")); fullName != "" {
				entry.name = "[" + fullName + "]"
			}
		}
		if len(entry.value.asList()) > 0 {
			kept = append(kept, entry)
		}
	}
	return slices.CompactFunc(sorted(p, kept, byName), func(a, b option) bool { return a.name == b.name })
}

// filter returns the options to print. Normalizing sorts them, and gives each
// known custom option its full name and, unless it is repeated, a single value.
func (p *printer) filter(options []option) []option {
	if p.noExtensions {
		return slices.DeleteFunc(slices.Clone(options), func(o option) bool {
			return o.custom && !strings.HasPrefix(o.name, "confluent.")
		})
	}
	if p.set == nil || len(options) == 0 {
		return options
	}
	options = slices.Clone(options)
	if p.standard {
		slices.SortStableFunc(options, byName)
		return options
	}
	for i, o := range options {
		if !o.custom {
			continue
		}
		if fullName, _ := p.set.resolveExtension(p.scope, o.name); fullName != "" {
			options[i] = option{fullName, true, pathAsMap(o.value)}
		}
	}
	var merged []option
	for _, run := range runsByName(options) {
		if _, extension := p.set.resolveExtension("", run[0].name); extension != nil && extension.Label != Repeated {
			run = []option{{run[0].name, run[len(run)-1].custom, p.mergeSingular(p.set.Resolve(p.scope, extension.Type).Message, run)}}
		}
		merged = append(merged, run...)
	}
	return merged
}

// runsByName sorts options in place and cuts them where the name changes.
func runsByName(options []option) [][]option {
	slices.SortStableFunc(options, byName)
	var runs [][]option
	start := 0
	for i := range options {
		if i+1 == len(options) || options[i+1].name != options[i].name {
			runs, start = append(runs, options[start:i+1]), i+1
		}
	}
	return runs
}

// mergeSingular combines the assignments to one singular field: the last wins,
// but message literals in a row are merged. Their type may be nil.
func (p *printer) mergeSingular(literalType *Message, run []option) value {
	first := len(run)
	for first > 0 && run[first-1].value.kind == mapValue {
		first--
	}
	if first >= len(run)-1 {
		return run[len(run)-1].value
	}
	var entries []option
	for _, o := range run[first:] {
		entries = append(entries, o.value.entries...)
	}
	fields := map[string]*Field{}
	if literalType != nil {
		for f := range literalType.AllFields() {
			fields[f.Name] = f
		}
	}
	merged := value{kind: mapValue}
	for _, run := range runsByName(entries) {
		merged.entries = append(merged.entries, option{name: run[0].name, value: p.mergeField(fields[run[0].name], run)})
	}
	return merged
}

// mergeField collects the distinct values of a repeated or unknown field.
func (p *printer) mergeField(f *Field, run []option) value {
	if f != nil && f.Label != Repeated || len(run) == 1 {
		if f != nil && f.Key == "" {
			if m := p.set.Resolve(p.scope, f.Type).Message; m != nil {
				return p.mergeSingular(m, run)
			}
		}
		return run[len(run)-1].value
	}
	list, seen := value{kind: listValue}, map[string]bool{}
	for _, o := range run {
		for _, item := range o.value.asList() {
			var text printer
			text.value(item)
			if !seen[text.String()] {
				seen[text.String()], list.items = true, append(list.items, item)
			}
		}
	}
	return list
}

// javaDecimal writes a number as Java's default decimal format does: in base ten,
// without an exponent, and with at most three digits after the point.
func javaDecimal(text string) string {
	if len(text) > 400 || strings.Contains(text, "_") || !strings.ContainsAny(text, "0123456789") {
		return text
	}
	if n, ok := new(big.Int).SetString(text, 0); ok {
		return n.String()
	}
	text64 := strings.TrimRight(text, "fFdD")
	number, err := strconv.ParseFloat(text64, 64)
	if err != nil || !strings.ContainsAny(text, ".eEfFdD") {
		return text
	}
	// Java keeps a number as a float if that prints the same digits.
	if narrow := float64(float32(number)); strconv.FormatFloat(narrow, 'e', -1, 32) == strconv.FormatFloat(number, 'e', -1, 64) {
		number = narrow
	}
	digits := strconv.FormatFloat(number, 'f', -1, 64)
	if _, fraction, _ := strings.Cut(digits, "."); len(fraction) <= 3 {
		return digits
	}
	return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(number, 'f', 3, 64), "0"), ".")
}
