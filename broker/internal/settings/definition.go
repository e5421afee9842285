// Package settings names, checks and resolves the settings of the broker and its
// topics, under Kafka's names.
package settings

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// kind is the values that a setting may have.
type kind struct {
	wire kmsg.ConfigType
	// normalize returns a value's usual spelling, or says what it should be.
	normalize func(string) (string, error)
}

type definition struct {
	name, fallback string
	kind           kind
	// brokerName is the broker setting that replaces a topic setting's fallback.
	brokerName string
}

const forever = "9223372036854775807"

func integer(wire kmsg.ConfigType, least, most int64) kind {
	return kind{wire, func(text string) (string, error) {
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil || n < least || n > most {
			return "", fmt.Errorf("a whole number from %d to %d", least, most)
		}
		return strconv.FormatInt(n, 10), nil
	}}
}

func intFrom(least int64) kind  { return integer(kmsg.ConfigTypeInt, least, math.MaxInt32) }
func longFrom(least int64) kind { return integer(kmsg.ConfigTypeLong, least, math.MaxInt64) }

func oneOf(choices ...string) kind {
	return kind{kmsg.ConfigTypeString, func(text string) (string, error) {
		if !slices.Contains(choices, text) {
			return "", errors.New("one of " + strings.Join(choices, ", "))
		}
		return text, nil
	}}
}

var (
	anyText = kind{kmsg.ConfigTypeString, func(text string) (string, error) { return text, nil }}
	anyList = kind{kmsg.ConfigTypeList, anyText.normalize}
	boolean = kind{kmsg.ConfigTypeBoolean, func(text string) (string, error) {
		return oneOf("true", "false").normalize(strings.ToLower(text))
	}}
	ratio = kind{kmsg.ConfigTypeDouble, func(text string) (string, error) {
		if n, err := strconv.ParseFloat(text, 64); err != nil || !(n >= 0 && n <= 1) {
			return "", errors.New("a number from 0 to 1")
		}
		return text, nil
	}}
	cleanupPolicies = kind{kmsg.ConfigTypeList, func(text string) (string, error) {
		policies := SplitList(text)
		if slices.ContainsFunc(policies, func(p string) bool { return p != "delete" && p != "compact" }) {
			return "", errors.New("delete, compact, or both with a comma between")
		}
		return strings.Join(policies, ","), nil
	}}
	subjectStrategy = kind{kmsg.ConfigTypeString, func(text string) (string, error) {
		_, err := oneOf("TopicNameStrategy", "RecordNameStrategy", "TopicRecordNameStrategy").normalize(className(text))
		return text, err
	}}
)

func className(qualified string) string { return qualified[strings.LastIndexByte(qualified, '.')+1:] }

// SplitList returns the items of a setting that is a list.
func SplitList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
}

// maxValueSize is far beyond any real value, and within a protocol string.
const maxValueSize = 4096

func (d definition) normalize(name, text string) (string, error) {
	if len(text) > maxValueSize {
		return "", fmt.Errorf("the value of %s is over %d bytes", name, maxValueSize)
	}
	value, err := d.kind.normalize(strings.TrimSpace(text))
	if err != nil {
		return "", fmt.Errorf("%s must be %w, not %q", name, err, text)
	}
	return value, nil
}

// Value is a setting's value and where it comes from.
type Value struct {
	Name, Text string
	Type       kmsg.ConfigType
	Source     kmsg.ConfigSource
	// Synonyms are the candidates for the value, the winner first.
	Synonyms []Value
}

// values holds checked settings by name.
type values map[string]string

func (v values) flag(name string) bool { return v[name] == "true" }

func (v values) number(name string) int64 {
	n, _ := strconv.ParseInt(v[name], 10, 64) // It has been checked.
	return n
}

func (v values) duration(name string, unit time.Duration) time.Duration {
	const century = 100 * 365 * 24 * time.Hour
	return time.Duration(min(v.number(name), int64(century/unit))) * unit
}
