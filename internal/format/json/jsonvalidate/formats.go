package jsonvalidate

import (
	"errors"
	"regexp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	v5 "github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/kanon/kanon/internal/format/json/jsonmodel"
)

// fitsFormat checks a string against a node's format. The strict check is that
// of the specification, for every format that jsonschema/v5 knows. The default
// also takes whatever Confluent's validator, everit, takes.
func fitsFormat(n *jsonmodel.Node, text string, strict bool, budget *jsonmodel.Budget) bool {
	check := n.FormatCheck
	if strict && n.AssertsFormat {
		check = n.Format
	}
	switch check {
	case "":
		return true
	case "regex":
		if !budget.Spend(exactSteps * len(text)) {
			return false
		}
		_, err := jsonmodel.NewPattern(text)
		return err == nil || !strict && errors.Is(err, jsonmodel.ErrUnsupportedPattern)
	}
	specified, alsoTaken := v5.Formats[check], takenByJava[check]
	switch {
	case specified == nil && alsoTaken == nil:
		return true
	case !budget.Spend(len(text) / 4):
		return false
	}
	return specified != nil && specified(text) || !strict && alsoTaken != nil && alsoTaken(text)
}

// isUTCDateTime recognizes the usual date-time, such as 2026-03-14T09:26:53.589Z,
// without allocating. The full check decides on whatever this does not take.
func isUTCDateTime(text []byte) bool {
	const afterHour, afterSecond = len("2006-01-02T15"), len("2006-01-02T15:04:05")
	// Go's parser also takes an hour of one digit, and a comma before the fraction.
	if len(text) <= afterSecond || text[afterHour] != ':' || text[afterSecond] == ',' || text[len(text)-1] != 'Z' {
		return false
	}
	return new(time.Time).UnmarshalText(text) == nil
}

const (
	// Java takes years of any length, a 31st in every month, 24:00 and large offsets.
	javaYear = `(?:\d{4}|[+-]\d{4,19})`
	javaTime = `(?:(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{1,9})?|24:00:00(?:\.0{1,9})?)(?:Z|[+-][0-5]\d:[0-5]\d)`
	// java.net.URI checks little but the characters, and takes any beyond ASCII.
	javaURI    = `(?:[\w\-!.~'()*,;:$&+=?/\[\]@#%]|[^\x00-\x7F])*`
	javaScheme = `[a-zA-Z][a-zA-Z0-9+.-]*:`
)

func matches(pattern string) func(string) bool {
	return regexp.MustCompile(`^(?s:` + pattern + `)$`).MatchString
}

// takenByJava holds, for the checks in which everit is laxer than the
// specification, a test that passes at least what only everit takes.
var takenByJava = map[string]func(string) bool{
	"date-time":             matches(javaYear + `-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01])T` + javaTime),
	"date":                  matches(`[+-]\d{4,10}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01])`),
	"time":                  matches(javaTime),
	"uri":                   matches(javaScheme + javaURI),
	jsonmodel.NetworkURI:    isURIOrNetworkPath,
	"uri-reference":         matches(javaURI),
	"uri-template":          matches(`(?:[^{}]|\{[^{}]*\})*`),
	"relative-json-pointer": matches(`(?:0|[1-9]\d*)(?:/[^#]*)?#?`),
	"hostname":              isInternationalHostname,
	"email":                 isInternationalEmail,
	"ipv6":                  isIPv6WithSuffix,
}

var isJavaURIOrNetworkPath = matches(`(?:` + javaScheme + `|//)` + javaURI)

func isURIOrNetworkPath(text string) bool {
	return v5.Formats["uri"](text) || isJavaURIOrNetworkPath(text)
}

var (
	wideDots = strings.NewReplacer("。", ".", "．", ".", "｡", ".")
	// Java turns a label with any character beyond ASCII into Punycode, which is a valid one.
	internationalLabel = regexp.MustCompile(`[a-zA-Z0-9-]*(?:[^\x00-\x7F][a-zA-Z0-9-]*)+`)
)

func isInternationalHostname(text string) bool {
	return v5.Formats["hostname"](internationalLabel.ReplaceAllString(wideDots.Replace(text), "a"))
}

// isInternationalEmail counts the local part in characters, and sets no limit on the whole.
func isInternationalEmail(text string) bool {
	at := strings.LastIndexByte(text, '@')
	if at < 1 || utf8.RuneCountInString(text[:at]) > 64 {
		return false
	}
	domain := text[at+1:]
	if strings.HasPrefix(domain, "[") && strings.HasSuffix(domain, "]") {
		return isIPv6WithSuffix(domain[1:len(domain)-1]) || v5.Formats["ipv4"](domain[1:len(domain)-1])
	}
	return isInternationalHostname(strings.TrimPrefix(domain, "."))
}

var isIPv6Suffix = matches(`(?:%[^\s/%]+%*)?(?:/\d{1,3})?[%/]*`)

// isIPv6WithSuffix takes an address with a zone or a prefix length, as in
// fe80::1%eth0/64. Java also allows signs, blanks and any script's digits in a group.
func isIPv6WithSuffix(text string) bool {
	end := strings.IndexAny(text+"/", "%/")
	address := strings.Map(func(r rune) rune {
		if r == '+' || r == '-' || r <= ' ' || r >= utf8.RuneSelf && unicode.IsDigit(r) {
			return '0'
		}
		return r
	}, text[:end])
	return isIPv6Suffix(text[end:]) && v5.Formats["ipv6"](address)
}
