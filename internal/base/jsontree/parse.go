package jsontree

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/kanon/kanon/internal/base/jsonscan"
	"github.com/kanon/kanon/internal/base/schemalimit"
	"github.com/kanon/kanon/schemas"
)

// Options adjust Parse.
type Options struct {
	// MaxDepth is the deepest nesting of arrays and objects.
	MaxDepth int
	// Comments allows // and /* */ wherever white space may stand.
	Comments bool
	// Schema is set if the text is a schema. Each value then counts as one of
	// its parts, and a refusal names the limit on schemas that was passed.
	Schema *schemalimit.Budget
}

// Parse reads one JSON value, after an optional byte order mark. Its error is a
// *schemas.SyntaxError.
func Parse(text string, options Options) (*Value, error) {
	// Punctuation foretells the size of a small tree, which then takes few allocations.
	start := text[:min(len(text), 4<<10)]
	values := strings.Count(start, ",") + strings.Count(start, "{") + strings.Count(start, "[") + 1
	p := parser{
		text: text, options: options, slab: make([]Value, min(values, slabSize)),
		spareMembers: make([]Member, min(strings.Count(start, `":`), slabSize)), members: make([]Member, 0, 8),
	}
	return p.document()
}

func (p *parser) document() (*Value, error) {
	p.pos = len(p.text) - len(strings.TrimPrefix(p.text, "\ufeff"))
	value, err := p.value(0)
	if err != nil {
		return nil, err
	}
	p.peek()
	if p.pos < len(p.text) {
		return nil, p.unexpected("the end of the text")
	}
	return value, nil
}

// indexedMembers is the size from which an object's keys go into a map, to keep
// the search for repeated ones linear.
const indexedMembers = 32

// slabSize is the most values that are allocated together.
const slabSize = 128

type parser struct {
	text    string
	options Options
	pos     int
	// slab holds unused values; members and items hold those of open containers.
	slab    []Value
	members []Member
	items   []*Value
	// count is how many values have been made. Closed containers keep their contents
	// in the spare memory while that lasts.
	count        int
	spareMembers []Member
	spareItems   []*Value
}

func (p *parser) fail(offset int, format string, args ...any) error {
	return &schemas.SyntaxError{Position: schemas.PositionAt(p.text, offset), Message: fmt.Sprintf(format, args...)}
}

func (p *parser) tooDeep() error {
	if p.options.Schema != nil {
		return p.fail(p.pos, "%s", p.options.Schema.TooDeep())
	}
	return p.fail(p.pos, "nesting is deeper than the limit of %d", p.options.MaxDepth)
}

func (p *parser) unexpected(wanted string) error {
	if p.pos >= len(p.text) {
		return p.fail(p.pos, "expected %s, but the text ends", wanted)
	}
	found, _ := utf8.DecodeRuneInString(p.text[p.pos:])
	return p.fail(p.pos, "expected %s, found %q", wanted, found)
}

// peek skips white space and returns the next byte, or 0 at the end.
func (p *parser) peek() byte {
	for p.pos < len(p.text) {
		switch c := p.text[p.pos]; {
		case c == ' ' || c == '\n' || c == '\t' || c == '\r':
			p.pos++
		case c != '/' || !p.options.Comments || !p.skipComment():
			return c
		}
	}
	return 0
}

func (p *parser) skipComment() bool {
	rest := p.text[p.pos:]
	if strings.HasPrefix(rest, "//") {
		if end := strings.IndexAny(rest, "\r\n"); end >= 0 {
			rest = rest[:end]
		}
		p.pos += len(rest)
		return true
	}
	if body, ok := strings.CutPrefix(rest, "/*"); ok {
		if end := strings.Index(body, "*/"); end >= 0 {
			p.pos += end + len("/**/")
			return true
		}
	}
	return false
}

func (p *parser) value(depth int) (*Value, error) {
	c := p.peek()
	if len(p.slab) == 0 {
		p.slab = make([]Value, min(p.count, slabSize))
	}
	v := &p.slab[0]
	p.slab = p.slab[1:]
	p.count++
	v.Start = p.pos
	var err error
	switch {
	case p.options.Schema != nil && !p.options.Schema.TakePart():
		err = p.fail(p.pos, "%s", p.options.Schema.TooManyParts())
	case (c == '{' || c == '[') && depth >= p.options.MaxDepth:
		err = p.tooDeep()
	case c == '{':
		err = p.object(v, depth+1)
	case c == '[':
		err = p.array(v, depth+1)
	case c == '"':
		v.Kind = String
		v.Text, err = p.quoted()
	case c == '-' || '0' <= c && c <= '9':
		err = p.number(v)
	default:
		err = p.literal(v)
	}
	v.End = p.pos
	return v, err
}

// more consumes the comma or closing bracket that follows count elements.
func (p *parser) more(count int, closing byte) (bool, error) {
	switch c := p.peek(); {
	case c == closing:
		p.pos++
		return false, nil
	case count == 0:
		return true, nil
	case c == ',':
		p.pos++
		return true, nil
	}
	return false, p.unexpected(fmt.Sprintf("',' or '%c'", closing))
}

func (p *parser) array(v *Value, depth int) error {
	v.Kind = Array
	p.pos++
	for base := len(p.items); ; {
		if more, err := p.more(len(p.items)-base, ']'); !more {
			if own := p.items[base:]; len(own) > 0 {
				v.Items, p.items = append(take(&p.spareItems, len(own)), own...), p.items[:base]
			}
			return err
		}
		item, err := p.value(depth)
		if err != nil {
			return err
		}
		p.items = append(p.items, item)
	}
}

func (p *parser) object(v *Value, depth int) error {
	v.Kind = Object
	p.pos++
	for base := len(p.members); ; {
		if more, err := p.more(len(p.members)-base, '}'); !more {
			v.Members, p.members = p.distinct(p.members[base:]), p.members[:base]
			return err
		}
		if p.peek() != '"' {
			return p.unexpected("a key in double quotes")
		}
		member := Member{KeyStart: p.pos}
		var err error
		if member.Key, err = p.quoted(); err != nil {
			return err
		}
		if p.peek() != ':' {
			return p.unexpected("':'")
		}
		p.pos++
		if member.Value, err = p.value(depth); err != nil {
			return err
		}
		p.members = append(p.members, member)
	}
}

// distinct copies members, folding each repeated key into its first place.
func (p *parser) distinct(members []Member) []Member {
	kept := take(&p.spareMembers, len(members))
	var places map[string]int
	if len(members) >= indexedMembers {
		places = make(map[string]int, len(members))
	}
	for _, member := range members {
		place, seen := places[member.Key]
		for i := 0; places == nil && !seen && i < len(kept); i++ {
			place, seen = i, kept[i].Key == member.Key
		}
		if seen {
			kept[place] = member
			continue
		}
		if places != nil {
			places[member.Key] = len(kept)
		}
		kept = append(kept, member)
	}
	return kept
}

func (p *parser) number(v *Value) error {
	start := p.pos
	for p.pos < len(p.text) && inNumber(p.text[p.pos]) {
		p.pos++
	}
	v.Kind, v.Text = Number, p.text[start:p.pos]
	if end, _, _ := jsonscan.Number([]byte(v.Text), 0); end != len(v.Text) {
		return p.fail(start, "%.40q is not a number", v.Text)
	}
	return nil
}

func inNumber(c byte) bool {
	return '0' <= c && c <= '9' || c == '.' || c == '-' || c == '+' || c|0x20 == 'e'
}

func (p *parser) literal(v *Value) error {
	for _, literal := range [...]string{"null", "true", "false"} {
		if strings.HasPrefix(p.text[p.pos:], literal) {
			v.Text = literal
			if literal != "null" {
				v.Kind = Bool
			}
			p.pos += len(literal)
			return nil
		}
	}
	return p.unexpected("a JSON value")
}
