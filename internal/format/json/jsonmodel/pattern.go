package jsonmodel

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dlclark/regexp2"
)

// BacktrackingTime is how long one piece of work may spend in patterns that
// need backtracking.
const BacktrackingTime = time.Second

// ErrUnsupportedPattern is wrapped by the error of a pattern that may be valid
// in Java, with a class, a group name or a flag that the engines here lack.
var ErrUnsupportedPattern = errors.New("it may be valid in Java")

// unsupportedReasons start the messages with which regexp2 refuses such patterns.
var unsupportedReasons = []string{"unknown unicode category", "unrecognized grouping construct", "reference to undefined group", "unrecognized control character"}

// Pattern is a regular expression in Java's syntax. Go's linear-time engine runs
// it if it can, and a backtracking one otherwise.
type Pattern struct {
	Source string
	// Portable is Source with the constructs that only Java knows translated.
	Portable     string
	linear       func() (*regexp.Regexp, error)
	backtracking *regexp2.Regexp
	// size is about the number of instructions that the pattern compiles to.
	size int
}

// NewPattern checks source. A linear pattern is compiled on first use.
func NewPattern(source string) (*Pattern, error) {
	portable, err := translate(source)
	if err != nil {
		return nil, err
	}
	p := &Pattern{Source: source, Portable: portable}
	tree, err := syntax.Parse(portable, syntax.Perl)
	if err == nil {
		p.size = sizeOf(tree)
		p.linear = sync.OnceValues(func() (*regexp.Regexp, error) { return regexp.Compile(portable) })
		return p, nil
	}
	p.backtracking, err = regexp2.Compile(portable, regexp2.RE2)
	if err != nil {
		reason, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "error parsing regexp: "), " in `")
		if slices.ContainsFunc(unsupportedReasons, func(start string) bool { return strings.HasPrefix(reason, start) }) {
			return nil, fmt.Errorf("%s (%w)", reason, ErrUnsupportedPattern)
		}
		return nil, errors.New(reason)
	}
	p.backtracking.MatchTimeout = BacktrackingTime
	return p, nil
}

func sizeOf(re *syntax.Regexp) int {
	size := 1
	if re.Op == syntax.OpLiteral {
		size = len(re.Rune)
	}
	for _, sub := range re.Sub {
		size += sizeOf(sub)
	}
	return size * max(re.Min, re.Max, 1)
}

// Match reports whether the pattern occurs in text. Once the budget is spent,
// the answer means nothing.
func (p *Pattern) Match(text []byte, budget *Budget) bool {
	// A short pattern such as .{1000} can take much memory once it is compiled.
	if p.size > 4*len(p.Source)+32 && !budget.compiled[p] {
		if budget.compiled == nil {
			budget.compiled = map[*Pattern]bool{}
		}
		budget.compiled[p] = budget.Spend(4 * p.size)
	}
	if !budget.Spend((2 + len(text)/8) * (1 + p.size/64)) {
		return false
	}
	if p.linear != nil {
		compiled, err := p.linear()
		if err != nil {
			budget.Stop(err)
		}
		return err == nil && compiled.Match(text)
	}
	if budget.Context != nil && budget.Context.Err() != nil {
		budget.Stop(context.Cause(budget.Context))
		return false
	}
	start := time.Now()
	matched, err := p.backtracking.MatchString(string(text))
	// Quick matches are paid for in steps, so that a long record can have many.
	if took := time.Since(start); took > time.Millisecond {
		budget.backtracked += took
	} else {
		budget.Spend(int(took / (100 * time.Nanosecond)))
	}
	if err != nil || budget.backtracked > 2*BacktrackingTime {
		budget.Stop(fmt.Errorf("the pattern %.80q passed the time limit of %v", p.Source, BacktrackingTime))
	}
	return matched
}
