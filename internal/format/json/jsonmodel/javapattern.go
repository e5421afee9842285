package jsonmodel

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

const (
	maxGroupDepth = 100
	// repetitions holds the characters that start one.
	repetitions = "*+?{"
)

// classes holds the content of the character classes that only Java names.
var classes = map[string]string{
	"Lower": "a-z", "Upper": "A-Z", "ASCII": `\x00-\x7F`, "Alpha": "a-zA-Z", "Digit": "0-9", "Alnum": "a-zA-Z0-9",
	"Punct": `!-/:-@\x5B-\x60{-~`, "Graph": "!-~", "Print": " -~", "Blank": ` \t`, "Cntrl": `\x00-\x1F\x7F`,
	"XDigit": "0-9a-fA-F", "Space": ` \t-\r`, "Alphabetic": `\p{L}\p{Nl}`, "Letter": `\p{L}`, "Punctuation": `\p{P}`,
	"Lowercase": `\p{Ll}`, "Uppercase": `\p{Lu}`, "javaLowerCase": `\p{Ll}`, "javaUpperCase": `\p{Lu}`,
	"javaLetter": `\p{L}`, "javaDigit": `\p{Nd}`, "javaLetterOrDigit": `\p{L}\p{Nd}`,
	"White_Space": `\t-\r\p{Z}`, "javaWhitespace": `\t-\r\p{Z}`, "BasicLatin": `\x00-\x7F`, "Latin-1Supplement": `\x80-\xFF`,
}

// javaToken matches the next piece of a pattern that translate takes as a whole.
var javaToken = regexp.MustCompile(`^(?s:\\Q.*?(?:\\E|$)|\\[pP]\{[^}]{1,40}\}|\\x\{\w{1,8}\}|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\u[[:xdigit:]]{4}|\\.|\{\d+(?:,\d*)?\})`)

// translate rewrites a Java pattern for the two engines.
func translate(source string) (string, error) {
	var r translator
	for rest := source; rest != ""; {
		_, size := utf8.DecodeRuneInString(rest)
		if rest[0] == '\\' || rest[0] == '{' && r.classDepth == 0 {
			size = max(size, len(javaToken.FindString(rest)))
		}
		if strings.HasPrefix(rest, `\N{`) || strings.HasPrefix(rest, `\b{g}`) {
			return "", fmt.Errorf("%s…} is not supported (%w)", rest[:3], ErrUnsupportedPattern)
		}
		if rest[:size] == "{" && r.classDepth == 0 {
			return "", errors.New("a { that starts no repetition must be escaped")
		}
		if r.possessive && strings.ContainsRune(repetitions, rune(rest[0])) {
			return "", errors.New("a repetition cannot be repeated")
		}
		r.take(rest[:size])
		if len(r.groups) > maxGroupDepth {
			return "", fmt.Errorf("its groups nest deeper than the limit of %d", maxGroupDepth)
		}
		rest = rest[size:]
	}
	if r.classDepth > 0 {
		return "", errors.New("a character class is never closed")
	}
	return string(r.out), nil
}

type translator struct {
	out        []byte
	previous   string
	classDepth int
	// atom is where in out the last thing that can be repeated starts, and
	// groups where the open groups do.
	atom   int
	groups []int
	// repeated is set after a repetition, and possessive after the + that makes it so.
	repeated, possessive bool
}

func (r *translator) take(token string) {
	if r.classDepth > 0 {
		r.takeInClass(token)
	} else {
		r.takeOutside(token)
	}
	r.previous = token
}

// takeInClass flattens nested classes, which Java reads as a union.
func (r *translator) takeInClass(token string) {
	opening := string(r.out[r.atom:min(len(r.out), r.atom+3)])
	switch {
	case token == "[":
		r.classDepth++
	case token == "]" && (opening == "[" || opening == "[^"):
		r.out = append(r.out, `\]`...)
	case token == "]":
		r.classDepth--
		if r.classDepth == 0 {
			r.out = append(r.out, intersect(r.cut()+"]")...)
		}
	default:
		r.out = append(r.out, translateEscape(token, true)...)
	}
}

// cut removes the last atom from the output and returns it.
func (r *translator) cut() string {
	atom := string(r.out[r.atom:])
	r.out = r.out[:r.atom]
	return atom
}

// intersect turns Java's [a-z&&[^x]], already flattened, into a lookahead.
func intersect(class string) string {
	left, right, found := strings.Cut(class, "&&")
	if !found || left == "[" || right == "]" {
		return class
	}
	return "(?:(?=" + left + "])[" + right + ")"
}

func (r *translator) takeOutside(token string) {
	repeats := strings.ContainsRune(repetitions, rune(token[0])) && r.previous != "("
	switch r.possessive = token == "+" && r.repeated; {
	case r.possessive:
		atom := r.cut()
		r.out, r.repeated = append(r.out, "(?>"+atom+")"...), false
		return
	case token == ")" && len(r.groups) > 0:
		r.atom, r.groups = r.groups[len(r.groups)-1], r.groups[:len(r.groups)-1]
	case token == "(":
		r.groups = append(r.groups, len(r.out))
	case !repeats:
		r.atom = len(r.out)
	}
	if token == "[" {
		r.classDepth = 1
	}
	r.out, r.repeated = append(r.out, translateEscape(token, false)...), repeats
}

func translateEscape(token string, inClass bool) string {
	if len(token) < 2 || token[0] != '\\' {
		return token
	}
	class := func(content string, negated bool) string {
		switch {
		case inClass && negated:
			return token
		case inClass:
			return content
		case negated:
			return "[^" + content + "]"
		}
		return "[" + content + "]"
	}
	switch letter := token[1]; {
	case letter == 'Q':
		return regexp.QuoteMeta(strings.TrimSuffix(token[2:], `\E`))
	case letter == 'h' || letter == 'H':
		return class(`\t\p{Zs}`, letter == 'H')
	case letter == 'R':
		return "(?:\\r\\n|[\\n-\\r\u0085\u2028\u2029])"
	case letter == 'u' && len(token) > 2:
		return translateUnicode(token)
	case (letter == 'p' || letter == 'P') && len(token) > 2:
		name := token[3 : len(token)-1]
		name = name[strings.IndexByte(name, '=')+1:]
		if strings.HasPrefix(name, "Is") || strings.HasPrefix(name, "In") && name != "Inherited" {
			name = name[2:]
		}
		if content, ok := classes[name]; ok {
			return class(content, letter == 'P')
		}
		return token[:3] + name + "}"
	}
	return token
}

// translateUnicode takes \uXXXX or a surrogate pair of them.
func translateUnicode(token string) string {
	var high, low rune
	if n, _ := fmt.Sscanf(token, `\u%4x\u%4x`, &high, &low); n == 2 {
		high = 0x10000 + (high-0xD800)<<10 + low - 0xDC00
	}
	return fmt.Sprintf(`\x{%X}`, high)
}
