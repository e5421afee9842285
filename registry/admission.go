package registry

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// memoryPerByte is the most that parsing takes for one byte of schema text. A JSON
	// Schema made of nothing but empty subschemas comes close to it.
	memoryPerByte = 300
	// admissionPatience is how long a parse waits for memory before it is refused.
	admissionPatience = 30 * time.Second
)

// parseMemory bounds the memory of all parses and checks that are under way. Each
// reserves what its texts could cost at worst, and waits its turn if that is not free.
// The memory is split into three lanes, so that nobody queues behind far larger work.
type parseMemory struct {
	limit                int
	small, medium, large lane
}

type lane struct {
	*semaphore.Weighted
	// texts is how many bytes of schema text the lane admits at once.
	texts int
}

func newParseMemory(limit int) parseMemory {
	newLane := func(memory int) lane {
		texts := max(memory/memoryPerByte, 1)
		return lane{semaphore.NewWeighted(int64(texts)), texts}
	}
	return parseMemory{limit, newLane(limit / 8), newLane(limit / 8 * 3), newLane(limit / 2)}
}

// reserve waits until texts of that many bytes may be parsed. Texts that exceed the
// large lane have it to themselves; the limit on a schema's parts is what bounds
// those. A caller must release one reservation before it asks for another.
func (m parseMemory) reserve(ctx context.Context, bytes int) (release func(), err error) {
	lane := m.large
	if bytes <= m.small.texts/8 {
		lane = m.small
	} else if bytes <= m.medium.texts/2 {
		lane = m.medium
	}
	weight := int64(min(bytes, lane.texts))
	release = func() { lane.Release(weight) }
	if lane.TryAcquire(weight) {
		return release, nil
	}
	ctx, cancel := context.WithTimeout(ctx, admissionPatience)
	defer cancel()
	if err := lane.Acquire(ctx, weight); err != nil {
		return nil, fail(CodeOverloaded, "Other schemas that are being parsed fill the limit of %d bytes (max-parse-memory); try again shortly.", m.limit)
	}
	return release, nil
}
