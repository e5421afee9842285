package wire

import "unsafe"

// This file uses unsafe only for Sizeof, to count memory against the limit on a record.

// New returns a new T, charged to the record. It is never nil, so that
// straight-line code can go on after an error.
func New[T any](r *Reader) *T {
	value := new(T)
	r.Charge(int(unsafe.Sizeof(*value)))
	return value
}

// ReadArray reads an array whose items take at least minBytes each. It calls
// read to fill in each item.
func ReadArray[T any](r *Reader, minBytes int, read func(item *T)) []T {
	items := []T{}
	if !r.Enter() {
		return nil
	}
	for {
		count, capacity := r.Grow(len(items), cap(items), minBytes, int(unsafe.Sizeof(items[0])))
		if count == 0 {
			r.Leave()
			return items
		}
		if capacity > cap(items) {
			items = append(make([]T, 0, capacity), items...)
		}
		next := len(items)
		for items = items[:next+count]; next < len(items) && r.err == nil; next++ {
			read(&items[next])
		}
	}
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

// ReadMap reads a map whose values take at least minBytes each. It calls read
// for each value.
func ReadMap[T any](r *Reader, minBytes int, read func() T) map[string]T {
	var value T
	base, each := MapMemory(int(unsafe.Sizeof(value)))
	if !r.Enter() || !r.Charge(base) {
		return nil
	}
	count := r.Block(1+minBytes, each)
	entries := make(map[string]T, count)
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
