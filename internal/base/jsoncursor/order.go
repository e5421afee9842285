package jsoncursor

import (
	"cmp"
	"hash/maphash"
	"slices"
)

// Span is the output that an encoder wrote for one member of an object.
type Span struct {
	// Place is the position of the member's field in the record.
	Place int
	// Start and End are offsets in the output.
	Start, End int
}

// Fields notes where the members of one object lie in an encoder's output, so that
// they can be put in the record's order if the text has another.
type Fields struct {
	cursor *Cursor
	// base is where the object's part of the cursor's spans starts.
	base int
	// start and end enclose the output of the members so far.
	start, end int
	next       int
	shuffled   bool
}

// Fields starts the notes of an object whose output starts at an offset. The encoder
// ends them with Done or Take, before it notes another member of an outer object.
func (c *Cursor) Fields(start int) Fields {
	return Fields{cursor: c, base: len(c.spans), start: start, end: start}
}

// Expected returns the place after that of the last member, which is the likeliest
// place of the next.
func (f *Fields) Expected() int { return f.next }

// Note says that the output from the end of the last member up to end belongs to the
// field at a place.
func (f *Fields) Note(place, end int) {
	f.cursor.spans = append(f.cursor.spans, Span{place, f.end, end})
	f.shuffled = f.shuffled || place < f.next
	f.next, f.end = place+1, end
}

// InOrder reports whether each member had a higher place than the one before it.
func (f *Fields) InOrder() bool { return !f.shuffled }

// Count returns the number of members.
func (f *Fields) Count() int { return len(f.cursor.spans) - f.base }

// Done ends the notes, and leaves the output as it is.
func (f *Fields) Done() { f.cursor.spans = f.cursor.spans[:f.base] }

// Take ends the notes, and moves the members' output from the end of out to taken, from
// where the caller appends it again. The spans are sorted by place and hold offsets in
// taken. Both are valid until the cursor is next used. Take reports false if two
// members had one place.
func (f *Fields) Take(out *[]byte) (taken []byte, spans []Span, ok bool) {
	c := f.cursor
	spans = c.spans[f.base:]
	f.Done()
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.Place, b.Place) })
	for i := range spans {
		if i > 0 && spans[i].Place == spans[i-1].Place {
			return nil, nil, false
		}
		spans[i].Start -= f.start
		spans[i].End -= f.start
	}
	c.scratch = append(c.scratch[:0], (*out)[f.start:]...)
	*out = (*out)[:f.start]
	return c.scratch, spans, true
}

// Keys finds the repeated keys of a map. Its zero value is an empty set.
type Keys struct {
	// The hashes of the first keys are in few, and those of any others in many.
	few   [16]uint64
	count int
	many  map[uint64]bool
}

var seed = maphash.MakeSeed()

// Add reports whether a key is certain to be new. It keeps only a hash, so once in a
// great while it reports false for a new key too.
func (k *Keys) Add(key string) bool {
	hash := maphash.String(seed, key)
	if slices.Contains(k.few[:k.count], hash) || k.many[hash] {
		return false
	}
	switch {
	case k.count < len(k.few):
		k.few[k.count] = hash
		k.count++
	case k.many == nil:
		k.many = map[uint64]bool{hash: true}
	default:
		k.many[hash] = true
	}
	return true
}
