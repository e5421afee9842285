package remote

import (
	"cmp"
	"context"
	"maps"
	"math"
	"net/http"
	"slices"
	"sync"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/schemas"
)

const (
	// defaultReach is how many unused IDs in a row end a scan in one direction.
	defaultReach = 100
	// mostMisses bounds the requests for unused IDs in a registry whose IDs lie far apart.
	mostMisses = 20_000
)

// IDScan describes a search of one context by ID. Consumers read by ID, so this
// finds what they depend on whatever the lists of subjects and versions say.
//
// The scan starts from the known IDs and from both ends of the range, and spreads
// from every ID that is in use until Reach IDs in a row are not.
type IDScan struct {
	Context string
	// Known lists the IDs that are known to be in use.
	Known []int
	// After leaves out the IDs up to it.
	After int
	// Highest is the highest ID ever given, or 0 if the registry does not tell.
	Highest int
	// Reach is 100 if it is zero.
	Reach int
}

// Sighting is an ID that a registry serves.
type Sighting struct {
	ID int
	// Holders is nil if the registry does not tell which versions have the ID, and
	// empty if none has.
	Holders []Key
	// Type is set only for an ID that was not known before.
	Type schemas.Type
}

// IsSchema is false for the OpenAPI documents and the like that Apicurio numbers
// along with the schemas.
func (s Sighting) IsSchema() bool { return s.Type == "" || slices.Contains(formats.Types(), s.Type) }

// IDRange is the IDs from First to Last. A Last of 0 stands for no end.
type IDRange struct{ First, Last int }

// IDs is the result of a scan, in ascending order.
type IDs struct {
	Sightings []Sighting
	// Skipped lists the IDs that were not asked for, or that the caller may not read.
	Skipped []IDRange
}

// ScanIDs runs a scan.
func (c *Client) ScanIDs(ctx context.Context, scan IDScan) (IDs, error) {
	s := &idScanner{IDScan: scan, client: c, queued: map[int]bool{}, known: map[int]bool{}, answered: map[int]bool{}}
	for _, id := range scan.Known {
		s.known[id] = true
		s.enqueue(id)
	}
	s.enqueue(scan.Highest)
	for _, id := range append([]int{scan.After, scan.Highest}, scan.Known...) {
		s.spreadFrom(id)
	}
	for len(s.queue) > 0 {
		// The highest come first, as they matter most should the budget run out.
		batch, seen := slices.SortedFunc(slices.Values(s.queue), func(a, b int) int { return b - a }), len(s.sightings)
		s.queue = nil
		if err := Each(ctx, batch, s.look); err != nil {
			return IDs{}, err
		}
		for _, sighting := range s.sightings[seen:] {
			s.spreadFrom(sighting.ID)
		}
	}
	slices.SortFunc(s.sightings, func(a, b Sighting) int { return a.ID - b.ID })
	return IDs{s.sightings, s.skipped()}, nil
}

type idScanner struct {
	IDScan
	client *Client
	queue  []int
	queued map[int]bool

	mu              sync.Mutex
	known, answered map[int]bool
	sightings       []Sighting
}

func (s *idScanner) enqueue(id int) {
	if id > s.After && id <= cmp.Or(s.Highest, math.MaxInt32) && !s.queued[id] {
		s.queued[id] = true
		s.queue = append(s.queue, id)
	}
}

// spreadFrom queues the neighbours of an ID on both sides, up to the next known one.
func (s *idScanner) spreadFrom(id int) {
	for _, step := range []int{-1, +1} {
		for distance := 1; distance <= cmp.Or(s.Reach, defaultReach) && !s.known[id+step*distance]; distance++ {
			s.enqueue(id + step*distance)
		}
	}
}

func (s *idScanner) look(ctx context.Context, id int) (err error) {
	s.mu.Lock()
	known, misses := s.known[id], len(s.answered)-len(s.sightings)
	s.mu.Unlock()
	if !known && misses >= mostMisses {
		return nil
	}
	hint, sighting := subjectname.Join(s.Context, ""), Sighting{ID: id}
	if !known {
		var schema Version
		schema, err = s.client.ByID(ctx, id, hint)
		sighting.Type = schema.Type()
	}
	if err == nil {
		sighting.Holders, err = s.client.Holders(ctx, id, hint)
	}
	if Status(err) == http.StatusForbidden {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answered[id] = true
	if err == nil {
		s.known[id], s.sightings = true, append(s.sightings, sighting)
	}
	return UnlessAbsent(err)
}

func (s *idScanner) skipped() (ranges []IDRange) {
	next := s.After + 1
	for _, id := range slices.Sorted(maps.Keys(s.answered)) {
		if id > next {
			ranges = append(ranges, IDRange{next, id - 1})
		}
		next = id + 1
	}
	if s.Highest == 0 || next <= s.Highest {
		ranges = append(ranges, IDRange{next, s.Highest})
	}
	return ranges
}
