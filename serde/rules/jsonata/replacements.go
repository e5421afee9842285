package jsonata

import (
	"reflect"
	"regexp"
	"strings"
	"time"

	"github.com/xiatechs/jsonata-go/jtypes"
)

// replacement answers the calls that the library would get wrong, or refuses them.
// It reports false for a call that the library is to answer.
func (b *builtin) replacement(args []reflect.Value) (result any, replaced bool) {
	switch b.name {
	case "not", "distinct":
		return nil, len(args) == 1 && !args[0].IsValid()
	case "sum", "average":
		if len(args) == 1 {
			return total(plain(args[0]), b.name == "average"), true
		}
	case "lookup":
		args = b.withContext(args, len(args) == 1)
		if len(args) == 2 && jtypes.IsString(args[1]) {
			return lookup(plain(args[0]), jtypes.Resolve(args[1]).String()), true
		}
	case "toMillis":
		return toMillis(b.withContext(args, len(args) == 0)), true
	case "fromMillis":
		checkTimePicture(b.withContext(args, len(args) > 0 && jtypes.IsString(args[0])))
	case "formatNumber":
		checkNumberPicture(b.withContext(args, len(args) > 0 && jtypes.IsString(args[0])))
	}
	return nil, false
}

// withContext puts the context in place of a first argument that was left out.
func (b *builtin) withContext(args []reflect.Value, leftOut bool) []reflect.Value {
	if !leftOut {
		return args
	}
	return append([]reflect.Value{b.context}, args...)
}

// total is $sum or $average, which the library rounds to eight places.
func total(value any, average bool) any {
	numbers := asSequence(value)
	if value == nil || average && len(numbers) == 0 {
		return nil
	}
	var sum any = 0.0
	for _, n := range numbers {
		sum = arithmetic("+", sum, n)
	}
	if average {
		return arithmetic("/", sum, float64(len(numbers)))
	}
	return sum
}

// lookup is $lookup, for which the library gives null where nothing is found.
func lookup(value any, key string) any {
	if object, ok := value.(map[string]any); ok {
		return object[key]
	}
	var found []any
	for _, item := range asList(value) {
		found = append(found, asSequence(lookup(item, key))...)
	}
	switch len(found) {
	case 0:
		return nil
	case 1:
		return found[0]
	}
	return found
}

var isoLayouts = []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05", time.DateOnly, "2006"}

// toMillis takes ISO 8601 only. The library drops what it cannot read of a time.
func toMillis(args []reflect.Value) any {
	if len(args) > 1 {
		fail("$toMillis with a picture is not supported")
	}
	if !args[0].IsValid() {
		return nil
	}
	text, _ := jtypes.AsString(args[0])
	for _, layout := range isoLayouts {
		if instant, err := time.Parse(layout, text); err == nil {
			return whole(instant.UnixMilli())
		}
	}
	fail("$toMillis takes a time in ISO 8601")
	return nil
}

// timeMarkers matches the parts of a picture that the library prints rightly.
var timeMarkers = regexp.MustCompile(`\[(Y|Y0001|[MDHms](1|01)?|[MF]Nn|f001|Z|Z01:01t?|Z0101t?)\]`)

func checkTimePicture(args []reflect.Value) {
	if len(args) < 2 {
		return
	}
	picture, _ := jtypes.AsString(args[1])
	if strings.Contains(timeMarkers.ReplaceAllString(picture, ""), "[") {
		fail("the picture %q has a marker that is not supported", picture)
	}
}

// checkNumberPicture refuses an exponent for a number that is not positive, on which
// the library would never return.
func checkNumberPicture(args []reflect.Value) {
	if len(args) < 2 {
		return
	}
	separator := "e"
	if options, ok := plain(args[len(args)-1]).(map[string]any); ok && options["exponent-separator"] != nil {
		separator, _ = options["exponent-separator"].(string)
	}
	number, isNumber := jtypes.AsNumber(args[0])
	picture, _ := jtypes.AsString(args[1])
	if isNumber && number <= 0 && strings.Contains(picture, separator) {
		fail("$formatNumber cannot give an exponent to zero or a negative number")
	}
}
