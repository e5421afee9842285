package protofile

import (
	"strings"
)

func (p *parser) optionStatement() option {
	o := p.option('=')
	p.require(';')
	return o
}

func (p *parser) bracketedOptions() []option {
	if !p.take('[') {
		return nil
	}
	var options []option
	for more := true; more; more = p.take(',') {
		p.countPart()
		options = append(options, p.option('='))
	}
	p.require(']')
	return options
}

// option reads a name, the separator and a value. The parts of the name after
// the first become nested options.
func (p *parser) option(separator byte) option {
	o := p.optionName(true)
	o.value = p.optionRest(separator)
	return o
}

func (p *parser) optionName(dots bool) option {
	var o option
	switch {
	case p.take('('):
		o.name, o.custom = p.dottedName("an option name"), true
		p.require(')')
	case p.take('['):
		o.name = p.dottedName("an extension name")
		if p.take('/') {
			o.name += "/" + p.dottedName("the type of an Any")
		}
		o.name = "[" + o.name + "]"
		p.require(']')
	default:
		o.name = p.wordPart("an option name", dots)
		// The dot of features.(pb.go) belongs to the next part.
		if name, cut := strings.CutSuffix(o.name, "."); cut && name != "" && strings.HasPrefix(p.text[p.pos:], "(") {
			o.name = name
			p.pos--
		}
	}
	return o
}

func (p *parser) optionRest(separator byte) value {
	if p.take('.') {
		p.descend()
		p.countPart()
		part := p.optionName(false)
		part.value = p.optionRest(separator)
		p.depth--
		return value{kind: pathValue, entries: []option{part}}
	}
	if separator != ':' || !strings.ContainsRune("{<[", rune(p.peek())) {
		p.require(separator)
	}
	return p.value()
}

func (p *parser) value() value {
	switch c := p.peek(); {
	case c == '{':
		return p.mapValue('{', '}')
	case c == '<':
		return p.mapValue('<', '>')
	case c == '[':
		list := value{kind: listValue}
		p.block('[', ']', func() {
			list.items = append(list.items, p.value())
			if p.peek() != ']' {
				p.require(',')
			}
		})
		return list
	case p.atString() && p.standard:
		return p.standardString()
	case p.atString():
		return value{kind: stringValue, text: p.quoted()}
	case isDigit(c) || c == '-':
		return value{kind: numberValue, text: p.number()}
	case c == '.': // Confluent takes .5 for a word, and so does not rewrite it
		return value{kind: wordValue, text: p.number()}
	default:
		return value{kind: wordValue, text: p.word("a value")}
	}
}

// mapValue reads a message literal. The values of a repeated key form a list.
func (p *parser) mapValue(opening, closing byte) value {
	var entries []option
	index := map[string]int{}
	p.block(opening, closing, func() {
		entry := p.option(':')
		entry.custom, entry.value = false, pathAsMap(entry.value)
		if i, repeated := index[entry.name]; repeated {
			entries[i].value = value{kind: listValue, items: append(entries[i].value.asList(), entry.value.asList()...)}
		} else {
			index[entry.name] = len(entries)
			entries = append(entries, entry)
		}
		_ = p.take(',') || p.take(';')
	})
	return value{kind: mapValue, entries: entries}
}

func (v value) asList() []value {
	if v.kind == listValue {
		return v.items
	}
	return []value{v}
}

// pathAsMap turns the rest of (a).b.c = 1 into {b: {c: 1}}.
func pathAsMap(v value) value {
	if v.kind != pathValue {
		return v
	}
	return value{kind: mapValue, entries: []option{{name: v.entries[0].name, value: pathAsMap(v.entries[0].value)}}}
}
