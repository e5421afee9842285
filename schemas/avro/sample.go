package avro

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/kanon/kanon/schemas/avro/wire"
)

// A random sample stops growing once it is this deep or holds this many values.
const (
	sampleDepth  = 6
	sampleValues = 500
)

// plainestBytes is the memory limit of the plainest value, which is for people.
const plainestBytes = 128 << 10

// sampleEpoch is the earliest time in a sample.
var sampleEpoch = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

// AppendSample appends the datum of a plausible value of n, one of the schema's
// types. If random is nil, the value is the plainest one: empty arrays, null
// where a union has it, and 1 for a number. It fails if n has no values, like a
// record that must contain itself, or none that is small enough.
//
// AppendSample is for Kanon's own packages. Programs should not need it.
func (s *Schema) AppendSample(dst []byte, n *Node, random *rand.Rand) ([]byte, error) {
	g := sampler{out: dst, random: random, heights: s.heights.get(s.measure), budget: s.limits.RecordBytes, maxDepth: s.limits.RecordDepth}
	if random == nil {
		g.budget = min(g.budget, plainestBytes)
	}
	if _, ok := g.heights[n]; !ok {
		return dst, fmt.Errorf("%.200s: %w", n, ErrNoValue)
	}
	if err := g.value(n, "", 0); err != nil {
		return dst, err
	}
	return g.out, nil
}

// ErrNoValue is wrapped by the error for a type that no datum can have.
//
// ErrNoValue is for Kanon's own packages. Programs should not need it.
var ErrNoValue = errors.New("the type has no values")

// measure gives each type that has values its height: the fewest levels of
// records and unions that a value of it can have.
func (s *Schema) measure() map[*Node]int {
	heights, waiting, users := map[*Node]int{}, map[*Node]int{}, map[*Node][]*Node{}
	var ready []*Node
	walk(s.root, map[*Node]bool{}, func(n *Node) {
		for _, f := range n.Fields {
			users[f.Type] = append(users[f.Type], n)
		}
		for _, branch := range n.Branches {
			users[branch] = append(users[branch], n)
		}
		waiting[n] = len(n.Fields)
		if n.Kind == Union || n.Kind == Enum && len(n.Symbols) == 0 {
			waiting[n] = 1
		}
		if waiting[n] == 0 {
			heights[n], ready = 0, append(ready, n)
		}
	})
	for ; len(ready) > 0; ready = ready[1:] {
		for _, user := range users[ready[0]] {
			waiting[user]--
			if waiting[user] == 0 {
				heights[user], ready = heights[ready[0]]+1, append(ready, user)
			}
		}
	}
	return heights
}

type sampler struct {
	out              []byte
	random           *rand.Rand
	heights          map[*Node]int
	values           int
	budget, maxDepth int
}

// below returns a random number below n, or 0 in the plainest value.
func (g *sampler) below(n int64) int64 {
	if g.random == nil {
		return 0
	}
	return g.random.Int64N(n)
}

// mayGrow reports whether a value of n may be added where none is needed.
func (g *sampler) mayGrow(n *Node, depth int) bool {
	height, ok := g.heights[n]
	return ok && g.random != nil && g.values < sampleValues && depth < sampleDepth && depth+height < g.maxDepth
}

// value appends a value that suits the name of its field.
func (g *sampler) value(n *Node, name string, depth int) (err error) {
	g.values++
	g.budget -= valueCost + n.Size
	if g.budget < 0 {
		return tooBig()
	}
	switch n.Kind {
	case Null:
	case Boolean:
		g.out = wire.AppendBool(g.out, g.below(2) == 0)
	case Int, Long:
		g.out = wire.AppendLong(g.out, g.integer(n, name))
	case Float:
		g.out = wire.AppendFloat(g.out, float32(g.fraction(name)))
	case Double:
		g.out = wire.AppendDouble(g.out, g.fraction(name))
	case String:
		g.out = wire.AppendString(g.out, g.text(n, name))
	case Bytes, Fixed:
		g.out, err = g.bytes(n)
	case Enum:
		g.out = wire.AppendLong(g.out, g.below(int64(len(n.Symbols))))
	case Union:
		i := g.branch(n, depth)
		g.out = wire.AppendLong(g.out, int64(i))
		return g.value(n.Branches[i], name, depth)
	default:
		return g.nested(n, name, depth+1)
	}
	return err
}

func (g *sampler) branch(union *Node, depth int) int {
	if i := int(g.below(int64(len(union.Branches)))); g.mayGrow(union.Branches[i], depth) {
		return i
	}
	if i := slices.IndexFunc(union.Branches, func(b *Node) bool { return b.Kind == Null }); i >= 0 {
		return i
	}
	return slices.IndexFunc(union.Branches, func(b *Node) bool {
		height, ok := g.heights[b]
		return ok && height < g.heights[union]
	})
}

func (g *sampler) nested(n *Node, name string, depth int) error {
	if depth > g.maxDepth {
		return wire.TooDeep()
	}
	if n.Kind == Record {
		for _, f := range n.Fields {
			if err := g.value(f.Type, strings.ToLower(f.Name), depth); err != nil {
				return wire.InField(err, f.Name)
			}
		}
		return nil
	}
	if count := g.below(4); count > 0 && g.mayGrow(n.Elem, depth) {
		g.out = wire.AppendLong(g.out, count)
		for _, key := range sampleWords[g.below(int64(len(sampleWords))-count):][:count] {
			if n.Kind == Map {
				g.out = wire.AppendString(g.out, key)
			}
			if err := g.value(n.Elem, name, depth); err != nil {
				return err
			}
		}
	}
	g.out = append(g.out, 0)
	return nil
}

func (g *sampler) integer(n *Node, name string) int64 {
	form, isTime := timeForms[n.timeForm()]
	switch {
	case form.layout == clockLayout:
		return int64((12*time.Hour + time.Duration(g.below(86400))*time.Second) % day / form.unit)
	case isTime:
		return form.count(sampleEpoch.Add(time.Duration(g.below(365*86400)) * time.Second))
	case strings.HasSuffix(name, "id"):
		return 1 + g.below(1_000_000)
	default:
		return 1 + g.below(100)
	}
}

func (g *sampler) fraction(name string) float64 {
	if g.random != nil && (name == "lat" || name == "lon" || strings.HasSuffix(name, "itude")) {
		return float64(g.below(1_800_000)-900_000) / 10_000
	}
	return float64(100+g.below(49_900)) / 100
}

var sampleWords = []string{"amber", "birch", "cedar", "delta", "ember", "fjord", "grove", "harbor", "island", "juniper", "kelp", "lagoon"}

// sampleTexts holds the values of fields whose names end in a key.
var sampleTexts = []struct {
	suffix string
	values []string
}{
	{"currency", []string{"EUR", "USD", "GBP", "JPY"}},
	{"country", []string{"GR", "US", "DE", "JP", "BR"}},
	{"city", []string{"Athens", "Lisbon", "Osaka", "Nairobi", "Quito"}},
}

func (g *sampler) text(n *Node, name string) string {
	if n.Logical == "uuid" {
		return string(appendUUID(nil, g.uuid()))
	}
	if g.random == nil {
		return "a"
	}
	pick := func(values []string) string { return values[g.below(int64(len(values)))] }
	for _, known := range sampleTexts {
		if strings.HasSuffix(name, known.suffix) {
			return pick(known.values)
		}
	}
	switch word := pick(sampleWords); {
	case strings.HasSuffix(name, "email"):
		return word + "@example.com"
	case strings.HasSuffix(name, "url"):
		return "https://example.com/" + word
	case strings.HasSuffix(name, "id"):
		return fmt.Sprintf("%s-%d", word, 1000+g.below(9000))
	default:
		return word
	}
}

func (g *sampler) letters(count int) []byte {
	letters := make([]byte, count)
	for i := range letters {
		letters[i] = 'a' + byte(g.below(26))
	}
	return letters
}

// uuid returns a UUID of version 4.
func (g *sampler) uuid() []byte {
	id := make([]byte, 16)
	for i := range id {
		id[i] = byte(g.below(256))
	}
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	return id
}

func (g *sampler) bytes(n *Node) ([]byte, error) {
	switch {
	case n.Logical == "decimal":
		// The value is 1, or as near to it as the precision allows.
		digits := min(n.Precision, n.Scale+1, 15)
		unscaled := int64(math.Pow10(digits - 1))
		unscaled += g.below(int64(math.Pow10(min(n.Precision, digits+2))) - unscaled)
		return wire.AppendDecimal(g.out, big.NewRat(unscaled, 1), n.Precision, 0, n.Size)
	case n.Logical == "big-decimal":
		return wire.AppendBigDecimal(g.out, big.NewRat(100+g.below(49_900), 100))
	case n.Logical == "uuid":
		return append(g.out, g.uuid()...), nil
	case n.Logical == "duration":
		return wire.AppendDuration(g.out, wire.Duration{Months: uint32(g.below(12)), Days: uint32(1 + g.below(28))}), nil
	case n.Kind == Fixed:
		return append(g.out, g.letters(n.Size)...), nil
	default:
		return wire.AppendBytes(g.out, g.letters(1+int(g.below(8)))), nil
	}
}
