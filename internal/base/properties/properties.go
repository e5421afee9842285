// Package properties reads named settings, as Kafka's and Confluent's tools take
// them from files and command lines. A setting may have several names, which each
// method takes in order of precedence.
package properties

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Set holds settings. It remembers which of them nobody asked for, so that a tool
// can say that they have no effect, and the first that had a bad value. It is not
// safe for concurrent use.
type Set struct {
	values, unread map[string]string
	err            error
}

// New returns a set of the values, which it does not change.
func New(values map[string]string) *Set {
	return &Set{values: values, unread: maps.Clone(values)}
}

// Unread returns the settings that nobody has asked for. Callers must not change it.
func (s *Set) Unread() map[string]string { return s.unread }

// UnreadNames returns the sorted names of the settings that nobody has asked for.
func (s *Set) UnreadNames() []string { return slices.Sorted(maps.Keys(s.unread)) }

// Err returns the first failure, or nil.
func (s *Set) Err() error { return s.err }

// Failf records a failure, unless there is one already.
func (s *Set) Failf(format string, args ...any) {
	if s.err == nil {
		s.err = fmt.Errorf(format, args...)
	}
}

// Peek returns a value without counting it as read.
func (s *Set) Peek(name string) string { return s.values[name] }

// Lookup returns the first name that is given and its value, which may be empty.
// All of the names count as read.
func (s *Set) Lookup(names ...string) (name, value string, ok bool) {
	for _, candidate := range names {
		delete(s.unread, candidate)
		if given, found := s.values[candidate]; found && !ok {
			name, value, ok = candidate, given, true
		}
	}
	return name, value, ok
}

// Filled is Lookup for a setting whose empty value means that it is not set.
func (s *Set) Filled(names ...string) (name, value string) {
	for _, candidate := range names {
		_, given, _ := s.Lookup(candidate)
		if value == "" {
			name, value = candidate, given
		}
	}
	return name, value
}

// Value returns the first value that is not empty, or "".
func (s *Set) Value(names ...string) string {
	_, value := s.Filled(names...)
	return value
}

// Text returns the value that is given, even an empty one, or else the fallback.
func (s *Set) Text(fallback string, names ...string) string {
	if _, value, ok := s.Lookup(names...); ok {
		return value
	}
	return fallback
}

// Enabled reads true or false.
func (s *Set) Enabled(fallback bool, names ...string) bool {
	return s.OneOf(strconv.FormatBool(fallback), []string{"true", "false"}, names...) == "true"
}

// OneOf returns the choice that the value names, in upper or lower case.
func (s *Set) OneOf(fallback string, choices []string, names ...string) string {
	name, value, ok := s.Lookup(names...)
	if !ok {
		return fallback
	}
	for _, choice := range choices {
		if strings.EqualFold(strings.TrimSpace(value), choice) {
			return choice
		}
	}
	s.Failf("%s must be %s, not %q", name, either(choices), value)
	return fallback
}

// Class is OneOf for a Java class, whose package does not matter.
func (s *Set) Class(classes []string, names ...string) string {
	name, value, ok := s.Lookup(names...)
	if !ok {
		return ""
	}
	class := strings.TrimSpace(value[strings.LastIndexByte(value, '.')+1:])
	if !slices.Contains(classes, class) {
		s.Failf("%s must be %s, not %q", name, either(classes), value)
		return ""
	}
	return class
}

// Number reads a whole number of 32 bits.
func (s *Set) Number(fallback int, names ...string) int {
	name, value, ok := s.Lookup(names...)
	if !ok {
		return fallback
	}
	number, err := strconv.ParseInt(strings.TrimSpace(value), 10, 32)
	if err != nil {
		s.Failf("%s must be a whole number of 32 bits, not %q", name, value)
		return fallback
	}
	return int(number)
}

// Count is Number for what cannot be negative.
func (s *Set) Count(fallback int, names ...string) int {
	number := s.Number(fallback, names...)
	if number < 0 {
		name, value, _ := s.Lookup(names...)
		s.Failf("%s must be 0 or more, not %q", name, value)
		return fallback
	}
	return number
}

// Millis reads a count of milliseconds.
func (s *Set) Millis(fallback int, names ...string) time.Duration {
	return time.Duration(s.Count(fallback, names...)) * time.Millisecond
}

// Under returns the unread settings whose names start with prefix, without the
// prefix. They stay unread.
func (s *Set) Under(prefix string) map[string]string { return under(s.unread, prefix) }

// Prefixed returns all settings whose names start with prefix, without the prefix,
// and counts them as read.
func (s *Set) Prefixed(prefix string) map[string]string {
	found := under(s.values, prefix)
	for name := range found {
		delete(s.unread, prefix+name)
	}
	return found
}

func under(values map[string]string, prefix string) map[string]string {
	found := map[string]string{}
	for name, value := range values {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			found[rest] = value
		}
	}
	return found
}

func either(choices []string) string {
	last := len(choices) - 1
	if last == 0 {
		return choices[0]
	}
	return strings.Join(choices[:last], ", ") + " or " + choices[last]
}
