package jsontree

import "sync"

// roomSize is how many values, members and items fit in a room. A larger tree takes
// the rest from the heap.
const roomSize = 512

// room is memory that one parse after another builds its tree in.
type room struct {
	values  [roomSize]Value
	members [roomSize]Member
	items   [roomSize]*Value
	// These serve as the parser's stacks.
	openMembers [64]Member
	openItems   [64]*Value
}

var rooms = sync.Pool{New: func() any { return new(room) }}

// Borrow is Parse for a tree that is needed only for a moment, such as that of one
// record. The caller calls release when it has done with the tree, also after an
// error, and must keep no Value beyond that. The strings in the tree stay valid.
func Borrow(text string, options Options) (tree *Value, release func(), err error) {
	r := rooms.Get().(*room)
	p := parser{
		text: text, options: options, slab: r.values[:],
		spareMembers: r.members[:], spareItems: r.items[:], members: r.openMembers[:0], items: r.openItems[:0],
	}
	tree, err = p.document()
	values, members := min(p.count, roomSize), roomSize-len(p.spareMembers)
	items := roomSize - len(p.spareItems)
	return tree, func() {
		// Cleared, the room keeps no text alive, and its values are zero again.
		clear(r.values[:values])
		clear(r.members[:members])
		clear(r.items[:items])
		clear(r.openMembers[:])
		clear(r.openItems[:])
		rooms.Put(r)
	}, err
}

// take returns an empty slice with room for count elements, from spare if that has it.
func take[T any](spare *[]T, count int) []T {
	if count > len(*spare) || *spare == nil {
		return make([]T, 0, count)
	}
	taken := (*spare)[:0:count]
	*spare = (*spare)[count:]
	return taken
}
