// Package console produces records from lines of text and prints records as
// lines of text, with the properties of Confluent's console tools.
package console

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// properties are settings that remember which of them nobody asked for, and the
// first that had a bad value.
type properties struct {
	values, unread map[string]string
	err            error
}

func newProperties(values map[string]string) *properties {
	return &properties{values: values, unread: maps.Clone(values)}
}

// lookup returns the value of the first spelling that is given.
func (p *properties) lookup(names ...string) (name, value string, ok bool) {
	for _, spelling := range names {
		delete(p.unread, spelling)
		if given, found := p.values[spelling]; found && !ok {
			name, value, ok = spelling, given, true
		}
	}
	return name, value, ok
}

func (p *properties) text(fallback string, names ...string) string {
	if _, value, ok := p.lookup(names...); ok {
		return value
	}
	return fallback
}

func (p *properties) failf(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf(format, args...)
	}
}

func (p *properties) enabled(fallback bool, names ...string) bool {
	return p.oneOf(strconv.FormatBool(fallback), []string{"true", "false"}, names...) == "true"
}

// oneOf returns the choice that the value spells, in any case.
func (p *properties) oneOf(fallback string, choices []string, names ...string) string {
	name, value, ok := p.lookup(names...)
	if !ok {
		return fallback
	}
	for _, choice := range choices {
		if strings.EqualFold(strings.TrimSpace(value), choice) {
			return choice
		}
	}
	p.failf("%s must be %s, not %q", name, either(choices), value)
	return fallback
}

// class is oneOf for a Java class, whose package does not matter.
func (p *properties) class(classes []string, names ...string) string {
	name, value, ok := p.lookup(names...)
	if !ok {
		return ""
	}
	class := strings.TrimSpace(value[strings.LastIndexByte(value, '.')+1:])
	if !slices.Contains(classes, class) {
		p.failf("%s must be %s, not %q", name, either(classes), value)
		return ""
	}
	return class
}

func (p *properties) number(fallback int, names ...string) int {
	name, value, ok := p.lookup(names...)
	if !ok {
		return fallback
	}
	number, err := strconv.ParseInt(strings.TrimSpace(value), 10, 32)
	if err != nil {
		p.failf("%s must be a whole number of 32 bits, not %q", name, value)
		return fallback
	}
	return int(number)
}

// count is number for what cannot be negative.
func (p *properties) count(fallback int, names ...string) int {
	number := p.number(fallback, names...)
	if number < 0 {
		name, value, _ := p.lookup(names...)
		p.failf("%s must be 0 or more, not %q", name, value)
		return fallback
	}
	return number
}

func (p *properties) millis(fallback int, names ...string) time.Duration {
	return time.Duration(p.count(fallback, names...)) * time.Millisecond
}

// prefixed returns the properties that start with prefix, without it.
func (p *properties) prefixed(prefix string) map[string]string {
	found := map[string]string{}
	for name, value := range p.values {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			found[rest] = value
			delete(p.unread, name)
		}
	}
	return found
}

func either(choices []string) string {
	last := len(choices) - 1
	return strings.Join(choices[:last], ", ") + " or " + choices[last]
}
