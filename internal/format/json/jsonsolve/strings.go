package jsonsolve

import (
	"math/rand/v2"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/format/json/jsonmodel"
)

// maxLength bounds the strings that are built, and maxCount the arrays and objects.
const (
	maxLength = 1 << 17
	maxCount  = 1 << 14
)

func quote(text string) string { return string(jsontree.AppendString(nil, text)) }

func (s *Solver) strings(p *problem) (texts []string, complete bool) {
	least, most := p.span(func(n *node) jsonmodel.Span { return n.Length })
	if most <= 0 || least > most {
		return []string{`""`}, true
	}
	if least > maxLength || !s.budget.Spend(least) {
		return nil, false
	}
	contents := s.sampleBytes(p)
	for _, n := range p.nodes {
		if n.Format != "" {
			contents = append(contents, s.formatted(n.Format, least, p.variety())...)
		}
	}
	contents = append(contents, s.sampleText()...)
	for _, n := range p.nodes {
		if n.Pattern != nil {
			contents = append(contents, s.matching(n.Pattern, least)...)
		}
	}
	length := max(least, 1)
	for i := range p.variety() {
		contents = append(contents, padded(strconv.FormatInt(int64(10+i), 36), length))
	}
	for _, filler := range []string{"0", "A", "!", " ", "é", "%", "(", "\n"} {
		contents = append(contents, strings.Repeat(filler, length))
	}
	contents = append(contents, "")
	for _, content := range contents {
		if count := utf8.RuneCountInString(content); least <= count && count <= most {
			texts = append(texts, quote(content))
		}
	}
	return texts, false
}

func padded(text string, length int) string {
	return text + strings.Repeat("a", max(length-len(text), 0))
}

// matching returns strings that are likely to match a pattern: the shortest,
// ones of about the least length, and random ones.
func (s *Solver) matching(pattern *jsonmodel.Pattern, least int) []string {
	if !s.budget.Spend(caseSteps * (8 + len(pattern.Portable))) {
		return nil
	}
	tree, err := syntax.Parse(pattern.Portable, syntax.Perl)
	tries := 8
	if err != nil {
		plain := backtrackingOnly.ReplaceAllString(strings.ReplaceAll(pattern.Portable, "(?>", "(?:"), "$1")
		if tree, err = syntax.Parse(longRepeat.ReplaceAllString(plain, "$1}"), syntax.Perl); err != nil {
			return nil
		}
		tries = 64
	}
	spell := func(random *rand.Rand, spare int) string {
		w := speller{random: random, spare: spare, budget: s.budget}
		w.spell(tree)
		return string(w.text)
	}
	shortest := spell(nil, 0)
	spare := max(least-utf8.RuneCountInString(shortest), 0)
	texts := []string{shortest, spell(nil, spare), spell(nil, spare+1), padded(shortest, least), padded(shortest, len(shortest)+1), "a" + shortest}
	random := s.random
	if random == nil {
		random = rand.New(rand.NewPCG(1, 2))
	}
	for i := range tries {
		texts = append(texts, spell(random, spare+i%8))
	}
	if s.random != nil || shortest == "" {
		slices.Reverse(texts)
	}
	// A pattern without an anchor allows anything at that end.
	return append(texts, shortest+"!", "!"+shortest)
}

var (
	// backtrackingOnly matches lookarounds and back-references, and keeps other escapes.
	backtrackingOnly = regexp.MustCompile(`\(\?<?[=!](?:\\.|[^()]|\((?:\\.|[^()])*\))*\)|\\[1-9]|(\\.)`)
	longRepeat       = regexp.MustCompile(`(\{\d+,)\d{4,}\}`)
)

// speller writes one string of a regular expression's language.
type speller struct {
	text []rune
	// random is nil to take the first of every choice.
	random *rand.Rand
	// spare is how many more characters than necessary are wanted.
	spare  int
	budget *jsonmodel.Budget
}

func (w *speller) pick(n int) int {
	if w.random == nil {
		return 0
	}
	return w.random.IntN(n)
}

func (w *speller) spell(re *syntax.Regexp) {
	if !w.budget.Spend(1 + len(re.Rune)/8) {
		return
	}
	switch re.Op {
	case syntax.OpLiteral:
		w.text = append(w.text, re.Rune...)
	case syntax.OpCharClass:
		w.character(re.Rune)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		w.character([]rune{' ', '~'})
	case syntax.OpAlternate:
		w.spell(re.Sub[w.pick(len(re.Sub))])
	case syntax.OpStar:
		w.repeat(re.Sub[0], 0, -1)
	case syntax.OpPlus:
		w.repeat(re.Sub[0], 1, -1)
	case syntax.OpQuest:
		w.repeat(re.Sub[0], 0, 1)
	case syntax.OpRepeat:
		w.repeat(re.Sub[0], re.Min, re.Max)
	default:
		for _, sub := range re.Sub {
			w.spell(sub)
		}
	}
}

func (w *speller) repeat(re *syntax.Regexp, least, most int) {
	for range least {
		w.spell(re)
	}
	for count := least; count != most && w.spare > 0 && (w.spare > 8 || w.pick(4) < 3); count++ {
		before, spare := len(w.text), w.spare
		w.spare = 0
		w.spell(re)
		w.spare = spare - max(len(w.text)-before, 1)
	}
}

// character takes a readable one from pairs of range ends, if there is one.
func (w *speller) character(ranges []rune) {
	var allowed []rune
	w.budget.Spend(4)
	for _, c := range "abcdefghkmnprstuwxyz0123456789ABCDEFGHKLMNPRSTUWXYZ-_.!@#" {
		for i := 0; i < len(ranges) && ranges[i] <= c; i += 2 {
			if c <= ranges[i+1] {
				allowed = append(allowed, c)
			}
		}
	}
	if allowed == nil {
		allowed = ranges
	}
	if len(allowed) > 0 {
		w.text = append(w.text, allowed[w.pick(len(allowed))])
	}
}
