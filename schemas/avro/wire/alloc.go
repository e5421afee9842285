package wire

import "unsafe"

// This file uses unsafe only for Sizeof, to count memory against the limit on a record.
//
// The functions that take an old value use its memory again. They charge the record
// as if that memory were new, so that a value cannot grow past the limit over many
// records.

// keptMapSize is how many entries a map may have held and still serve a smaller one.
const keptMapSize = 64

// New returns a new T, charged to the record. It is never nil, so that
// straight-line code can go on after an error.
func New[T any](r *Reader) *T { return Reuse[T](r, nil) }

// Reuse is New, but returns old as it is unless that is nil.
func Reuse[T any](r *Reader, old *T) *T {
	var value T
	r.Charge(int(unsafe.Sizeof(value)))
	if old != nil {
		return old
	}
	return new(T)
}

// Lazy is a T that is allocated when it is first needed.
type Lazy[T any] struct{ value *T }

// NewLazy charges a T to the record, and does not allocate it yet.
func NewLazy[T any](r *Reader) (lazy Lazy[T]) {
	r.Charge(int(unsafe.Sizeof(*lazy.value)))
	return lazy
}

// Get returns the same T each time.
func (l *Lazy[T]) Get() *T {
	if l.value == nil {
		l.value = new(T)
	}
	return l.value
}

// ReadArray reads an array whose items take at least minBytes each. It calls
// read to fill in each item.
func ReadArray[T any](r *Reader, minBytes int, read func(item *T)) []T {
	return RefillArray(r, nil, minBytes, read)
}

// RefillArray is ReadArray into the memory of old, which may be nil. The item that
// read gets may hold an earlier one.
func RefillArray[T any](r *Reader, old []T, minBytes int, read func(item *T)) []T {
	if !r.Enter() {
		return nil
	}
	size := int(unsafe.Sizeof(old[0]))
	count := r.Block(minBytes, size)
	if old == nil || !r.KeepsArray(cap(old), count, size) {
		old = []T{}
	}
	items := old[:0]
	for capacity := count; count > 0; count, capacity = r.Grow(len(items), capacity, minBytes, size) {
		next := len(items)
		if next+count > cap(items) {
			items = append(make([]T, 0, capacity), items[:cap(items)]...)
		}
		for items = items[:next+count]; next < len(items) && r.err == nil; next++ {
			read(&items[next])
		}
	}
	if len(items) < len(old) {
		clear(old[len(items):])
	}
	r.Leave()
	return items
}

// Grow reads the count of an array's next block, and returns it with the
// capacity, already charged, that a slice must have to take it.
func (r *Reader) Grow(length, capacity, minBytes, itemSize int) (count, needed int) {
	count = r.Block(minBytes, itemSize)
	if length+count <= capacity {
		return count, capacity
	}
	// Doubling keeps many small blocks cheap.
	needed = max(length+count, 2*capacity)
	if !r.Charge((needed - count) * itemSize) {
		return 0, capacity
	}
	return count, needed
}

// KeepsArray reports whether a slice of that capacity may serve an array that starts
// with count items. All the unused room that one value keeps is bounded by the
// record's memory limit.
func (r *Reader) KeepsArray(capacity, count, itemSize int) bool {
	unused := max(capacity-count, 0) * itemSize
	if unused > r.spare {
		return false
	}
	r.spare -= unused
	return true
}

// KeepsMap is KeepsArray for a map that holds length entries. Go neither shrinks a
// map nor tells its capacity, and clearing one takes time for all of that capacity,
// so a large map never serves a smaller one.
func (r *Reader) KeepsMap(length, count, entryMemory int) bool {
	return length <= max(count, keptMapSize) && r.KeepsArray(keptMapSize, count, entryMemory)
}

// ReadMap reads a map whose values take at least minBytes each. It calls read
// for each value.
func ReadMap[T any](r *Reader, minBytes int, read func() T) map[string]T {
	return RefillMap(r, nil, minBytes, read)
}

// RefillMap is ReadMap into the map entries, which may be nil.
func RefillMap[T any](r *Reader, entries map[string]T, minBytes int, read func() T) map[string]T {
	var value T
	base, each := MapMemory(int(unsafe.Sizeof(value)))
	if !r.Enter() || !r.Charge(base) {
		return nil
	}
	count := r.Block(1+minBytes, each)
	if entries != nil && r.KeepsMap(len(entries), count, each) {
		// The old keys may borrow an input that has changed since. Unlike delete, clear
		// does not look at them.
		clear(entries)
	} else {
		entries = make(map[string]T, count)
	}
	for ; count > 0; count = r.Block(1+minBytes, each) {
		for ; count > 0 && r.err == nil; count-- {
			key := r.Text()
			entries[key] = read()
		}
	}
	r.Leave()
	return entries
}

// MapMemory returns what a map from strings to values of a size costs at most:
// once, and for each entry.
func MapMemory(valueSize int) (base, each int) {
	slot := 1 + int(unsafe.Sizeof("")) + valueSize
	// A map starts with eight slots. It doubles as it fills, and drops the
	// tables that it has outgrown.
	return 64 + 8*slot, 5 * slot
}
