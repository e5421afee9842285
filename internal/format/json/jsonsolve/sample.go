package jsonsolve

import (
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/kanon/kanon/internal/format/json/jsonmodel"
)

const (
	sampleSteps = 2_000_000
	// sampleDepth is the nesting up to which a sample gets optional content.
	sampleDepth = 4
)

// Sample returns a plausible document that is valid under root. Where that is
// too hard, it settles for a small one.
func Sample(root *jsonmodel.Node, random *rand.Rand) (string, error) {
	for _, source := range []*rand.Rand{random, nil} {
		s := New(&jsonmodel.Budget{Steps: sampleSteps})
		s.random = source
		switch text, outcome := s.Solve(root); {
		case outcome == Found:
			return text, nil
		case outcome == None && source == nil:
			return "", errors.New("no document is valid under this schema")
		case source == nil && s.budget.Err != nil:
			return "", fmt.Errorf("no valid document was found: %w", s.budget.Err)
		}
	}
	return "", errors.New("no valid document was found for this schema")
}

func shuffle[T any](random *rand.Rand, list []T) []T {
	if random != nil {
		random.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	}
	return list
}

func (s *Solver) shuffled(members []*node) []*node { return shuffle(s.random, slices.Clone(members)) }

// unlessSampling makes a sample choose an alternative at once, so that all come up.
func (s *Solver) unlessSampling(check *node) *node {
	if s.random != nil {
		return nil
	}
	return check
}

// chance is true once in n times for a sample, and never otherwise.
func (s *Solver) chance(n int) bool { return s.random != nil && s.random.IntN(n) == 0 }

// decorates reports whether the value at hand should get optional content.
func (s *Solver) decorates() bool {
	return s.random != nil && len(s.open) <= sampleDepth && s.budget.Steps > sampleSteps*9/10
}

// examples returns, for a sample, now and then the schema's own examples.
func (s *Solver) examples(p *problem) (texts []string) {
	for _, n := range p.nodes {
		if examples := n.Value.Get("examples"); examples != nil && s.chance(2) {
			for _, example := range examples.Items {
				texts = append(texts, example.String())
			}
		}
	}
	return shuffle(s.random, texts)
}

// sampleType returns the type that a sample should try first, or 0.
func (s *Solver) sampleType(p *problem) jsonmodel.Types {
	switch {
	case s.random == nil || p.types == jsonmodel.AllTypes:
		return 0
	case p.types&jsonmodel.Null != 0 && s.chance(4):
		return jsonmodel.Null
	}
	for _, t := range shuffle(s.random, []jsonmodel.Types{jsonmodel.String, jsonmodel.Fraction, jsonmodel.Boolean, jsonmodel.Object, jsonmodel.Array}) {
		if p.types&t != 0 && (p.types&jsonmodel.Numeric != jsonmodel.Integer || s.chance(2)) {
			return t
		}
	}
	return 0
}

// sampleNumber returns the number near which to look.
func (s *Solver) sampleNumber(within interval) *big.Rat {
	if s.random == nil {
		return new(big.Rat)
	}
	share := big.NewRat(1+s.random.Int64N(99_999), 100_000)
	low, high := within.low.value, within.high.value
	width := big.NewRat(1000, 1)
	if low != nil && high != nil {
		width.Sub(high, low)
	}
	switch share.Mul(share, width); {
	case low != nil:
		return share.Add(low, share)
	case high != nil && high.Cmp(width) < 0:
		return share.Sub(high, share)
	}
	return share
}

func (s *Solver) sampleLength(p *problem, least int) int {
	if !s.decorates() {
		return least
	}
	if tuple := longestTuple(p.nodes); tuple > 0 {
		return max(least, tuple)
	}
	return max(least, 1+s.random.IntN(3))
}

// decorate gives a sample most of its optional properties, and a map some entries.
func (d *objectDraft) decorate(most int) {
	var optional []string
	for _, n := range d.p.nodes {
		if !d.decorates() {
			return
		}
		for _, property := range n.Properties {
			optional = append(optional, property.Name)
		}
		for _, entry := range n.Patterns {
			names := d.matching(entry.Pattern, 4)
			optional = append(optional, names[:min(len(names), 1)]...)
		}
		if n.Properties == nil && n.Additional != nil {
			optional = append(optional, d.pick(words), d.pick(words))
		}
	}
	for _, name := range optional {
		if len(d.names) < most && d.decorates() && !d.chance(4) {
			d.put(name)
		}
	}
}

const words = "amber birch cedar delta ember fjord grove harbor island juniper meadow orchard"

// textByName lists plausible texts for fields whose name holds a word.
var textByName = []struct{ word, texts string }{
	{"city", "Athens Lisbon Nairobi Osaka Quito Tallinn"},
	{"country", "GR PT KE JP EC EE"},
	{"currency", "EUR USD JPY GBP"},
	{"locale", "en-GB el-GR pt-PT ja-JP"},
	{"status", "active pending closed"},
	{"name", "Amber Birch Cedar Juniper Meadow"},
}

// formatByName lists the formats that the end of a field's name suggests.
var formatByName = []struct{ suffix, format string }{
	{"email", "email"}, {"url", "uri"}, {"_id", "uuid"}, {"uuid", "uuid"}, {"_at", "date-time"}, {"date", "date"}, {"host", "hostname"},
}

func (s *Solver) pick(list string) string {
	choices := strings.Fields(list)
	return choices[s.random.IntN(len(choices))]
}

// sampleText returns strings that suit the field's name, for a sample.
func (s *Solver) sampleText() (texts []string) {
	if s.random == nil {
		return nil
	}
	field := strings.ToLower(s.field)
	for _, entry := range formatByName {
		if strings.HasSuffix(field, entry.suffix) {
			texts = append(texts, s.formatted(entry.format, 0, 1)...)
		}
	}
	for _, entry := range textByName {
		if strings.Contains(field, entry.word) {
			texts = append(texts, s.pick(entry.texts))
		}
	}
	return append(texts, s.pick(words), s.pick(words)+" "+s.pick(words)+" "+s.pick(words))
}

// formatted returns count strings in a format, stretched to the least length where it allows that.
func (s *Solver) formatted(format string, least, count int) (texts []string) {
	for i := range count {
		if s.random != nil {
			i = s.random.IntN(1 << 25)
		}
		before, filler, after := formatParts(format, i, least)
		texts = append(texts, before+strings.Repeat(filler, max(least-len(before)-len(after), 0))+after)
	}
	return texts
}

// formatParts returns the n-th string of a format, split where a filler may be repeated.
func formatParts(format string, n, least int) (before, filler, after string) {
	moment := time.Date(2026, time.January, 1, 0, 0, n, 0, time.UTC)
	clock := func(layout string) (before, filler, after string) {
		if least <= len(layout+"Z") {
			return moment.Format(layout), "", "Z"
		}
		return moment.Format(layout) + ".0", "0", "Z"
	}
	switch format {
	case "date-time":
		return clock("2006-01-02T15:04:05")
	case "date":
		return moment.AddDate(0, 0, n%365).Format(time.DateOnly), "", ""
	case "time":
		return clock(time.TimeOnly)
	case "duration":
		return fmt.Sprintf("P%d", 1+n%30), "0", "D"
	case "email", "idn-email":
		return fmt.Sprintf("user%d", n%1000), "a", "@example.com"
	case "hostname", "idn-hostname":
		return fmt.Sprintf("host%d", n%1000), "a", ".example.com"
	case "ipv4", "ip-address":
		return fmt.Sprintf("192.0.2.%d", n%256), "", ""
	case "ipv6":
		return fmt.Sprintf("2001:db8::%x", n%65536), "", ""
	case "uri", "iri", "uri-reference", "iri-reference", "uri-template", "url":
		return fmt.Sprintf("https://example.com/%d", n%1000), "a", ""
	case "uuid":
		return fmt.Sprintf("%08x-%04x-4%03x-8%03x-%012x", uint32(n)*2654435761, n%65521, n%4093, n%4091, uint64(n)*8388593%(1<<48)), "", ""
	case "json-pointer":
		return fmt.Sprintf("/items/%d", n%100), "a", ""
	case "relative-json-pointer":
		return fmt.Sprintf("%d/name", n%10), "a", ""
	}
	return fmt.Sprintf("text%d", n%1000), "a", ""
}
