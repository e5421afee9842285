package avro

// equivalents remembers which pairs of types are equivalent. A recursive type meets
// its own pair again while that is being decided, and then takes it for equivalent.
// If that proves wrong, the answers that may rest on it are forgotten.
type equivalents struct {
	same map[nodePair]bool
	// asked holds the pairs that get has answered for, and trail those that decide
	// has begun, in order.
	asked map[nodePair]bool
	trail []nodePair
}

func newEquivalents() equivalents {
	return equivalents{same: map[nodePair]bool{}, asked: map[nodePair]bool{}}
}

func (e *equivalents) get(pair nodePair) (same, known bool) {
	same, known = e.same[pair]
	if known {
		e.asked[pair] = true
	}
	return same, known
}

// decide runs compare for a pair that is not known, and remembers its answer.
func (e *equivalents) decide(pair nodePair, compare func() bool) bool {
	start := len(e.trail)
	e.same[pair], e.trail = true, append(e.trail, pair)
	if compare() {
		return true
	}
	if e.asked[pair] {
		// A difference that was found stands whatever was assumed.
		for _, later := range e.trail[start:] {
			if e.same[later] {
				delete(e.same, later)
			}
		}
		e.trail = e.trail[:start]
	}
	e.same[pair] = false
	return false
}
