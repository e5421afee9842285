package partition

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/kanon/kanon/broker/internal/disk"
)

const (
	// indexInterval is the least distance between indexed batches, in bytes.
	indexInterval = 16 << 10
	slotSize      = 24
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// entry locates a batch. The zero entry is the start of any segment.
type entry struct {
	offset int64
	// timeBefore is the latest timestamp among the segment's earlier batches.
	timeBefore int64
	position   int64
}

// index is a file of checksummed slots that stays on disk, so that memory does
// not grow with the log. The first slot says how much of the segment is known to
// be synced, and the others hold entries. A slot that fails its checksum is
// ignored, and a read then scans from an earlier entry.
type index struct{ file disk.File }

const syncedSlot = -1

func (x index) put(n int64, e entry) error {
	slot := binary.BigEndian.AppendUint64(make([]byte, 0, slotSize), uint64(e.offset))
	slot = binary.BigEndian.AppendUint64(slot, uint64(e.timeBefore))
	slot = binary.BigEndian.AppendUint32(slot, uint32(e.position))
	slot = binary.BigEndian.AppendUint32(slot, crc32.Checksum(slot, castagnoli))
	_, err := x.file.WriteAt(slot, (n+1)*slotSize)
	return err
}

func (x index) get(n int64) (e entry, ok bool) {
	var slot [slotSize]byte
	if _, err := x.file.ReadAt(slot[:], (n+1)*slotSize); err != nil ||
		binary.BigEndian.Uint32(slot[20:]) != crc32.Checksum(slot[:20], castagnoli) {
		return entry{}, false
	}
	return entry{
		offset:     int64(binary.BigEndian.Uint64(slot[:])),
		timeBefore: int64(binary.BigEndian.Uint64(slot[8:])),
		position:   int64(binary.BigEndian.Uint32(slot[16:])),
	}, true
}

// seek returns the last entry that is not too far, or else the segment's start.
func (v *view) seek(tooFar func(entry) bool) entry {
	if v.lastEntry.position > 0 && !tooFar(v.lastEntry) {
		return v.lastEntry
	}
	var best entry
	for low, high := int64(0), v.IndexEntries; low < high; {
		middle := (low + high) / 2
		if e, ok := v.segment.index.get(middle); ok && !tooFar(e) {
			best, low = e, middle+1
		} else {
			high = middle
		}
	}
	return best
}

func (v *view) seekOffset(offset int64) entry {
	return v.seek(func(e entry) bool { return e.offset > offset })
}
