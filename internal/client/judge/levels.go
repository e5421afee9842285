package judge

import (
	"strings"

	"github.com/kanon/kanon/compat"
)

// Covers reports whether a level makes every comparison that another one makes.
// BACKWARD and FORWARD do not cover each other.
func Covers(level, other compat.Level) bool {
	direction, transitive := strings.CutSuffix(string(level), "_TRANSITIVE")
	sameDirection := direction == string(compat.Full) || strings.HasPrefix(string(other), direction)
	return other == compat.None || sameDirection && (transitive || !other.Transitive())
}
