package txn

import (
	"sync"

	"github.com/kanon/kanon/broker/internal/journal"
)

const (
	idsKey = "producer-ids"
	// idBlock is how many IDs one write to the journal reserves.
	idBlock = 1000
)

// ids hands out producer IDs, never the same one twice.
type ids struct {
	journal     *journal.Journal
	mu          sync.Mutex
	next, limit int64
}

// openIDs carries on after every ID that may have been handed out.
func openIDs(j *journal.Journal, state journal.State) (*ids, error) {
	reserved, err := reservedIDs(state)
	return &ids{journal: j, next: reserved, limit: reserved}, err
}

// reservedIDs returns a number that every ID handed out so far lies below.
func reservedIDs(state journal.State) (int64, error) {
	stored, err := journal.Load[int64](state, idsKey)
	return stored[""], err
}

func (s *ids) take() (int64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == s.limit {
		err := s.journal.Write(journal.Change{Key: idsKey, Value: s.limit + idBlock})
		if err != nil {
			return -1, journal.Unavailable(err)
		}
		s.limit += idBlock
	}
	s.next++
	return s.next - 1, nil
}
