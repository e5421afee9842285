package compat

import (
	"fmt"
	"slices"
	"strings"
)

// Level says which versions must be able to read which.
type Level string

// The seven compatibility levels.
const (
	None               Level = "NONE"
	Backward           Level = "BACKWARD"
	BackwardTransitive Level = "BACKWARD_TRANSITIVE"
	Forward            Level = "FORWARD"
	ForwardTransitive  Level = "FORWARD_TRANSITIVE"
	Full               Level = "FULL"
	FullTransitive     Level = "FULL_TRANSITIVE"
)

// Levels lists every level.
func Levels() []Level {
	return []Level{None, Backward, BackwardTransitive, Forward, ForwardTransitive, Full, FullTransitive}
}

// ParseLevel accepts a level's name in any case.
func ParseLevel(name string) (Level, error) {
	level := Level(strings.ToUpper(name))
	if !slices.Contains(Levels(), level) {
		return "", fmt.Errorf("%q is not a compatibility level; the levels are %v", name, Levels())
	}
	return level, nil
}

// Transitive reports whether the level checks every version, not only the latest.
func (l Level) Transitive() bool { return strings.HasSuffix(string(l), "_TRANSITIVE") }

// directions lists what the level checks, in the order Confluent reports it.
func (l Level) directions() []Direction {
	switch l {
	case Backward, BackwardTransitive:
		return []Direction{NewReadsOld}
	case Forward, ForwardTransitive:
		return []Direction{OldReadsNew}
	case Full, FullTransitive:
		return []Direction{OldReadsNew, NewReadsOld}
	default:
		return nil
	}
}

// Direction says which of two schemas is the reader.
type Direction string

// The two directions of a comparison.
const (
	NewReadsOld Direction = "backward"
	OldReadsNew Direction = "forward"
)

// Policy selects a variant of the rules. The zero value acts as PolicyStrict.
type Policy string

// The values of the registry's compatibilityPolicy setting.
const (
	PolicyStrict Policy = "STRICT"
	// PolicyLenient lets JSON Schema properties be added and removed freely.
	PolicyLenient Policy = "LENIENT"
)
