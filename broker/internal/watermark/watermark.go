// Package watermark keeps, in one file for the whole data directory, the offsets
// at which each log starts and up to which it has been synced.
//
// A log that has been emptied, cut short or replaced by an older copy looks like
// a healthy shorter log. Only a record kept outside its directory shows the loss.
// A mark is written after the fsync that it describes and is itself synced only
// at checkpoints, so it may lag behind its log and is never ahead of it. For the
// same reason a missing or damaged mark is no error: it only proves less.
package watermark

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/kanon/kanon/broker/internal/disk"
)

// FileName is the file's name in the data directory.
const FileName = "watermarks"

// The file is a row of slots, each a key, two offsets and a CRC-32C. The key of
// slot 0 stands for the boot of the machine in which the broker last started.
// Each other key stands for a log's path.
const (
	keySize  = 12
	slotSize = keySize + 8 + 8 + 4
	bootSlot = 0
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type key [keySize]byte

func keyOf(name string) key {
	sum := sha256.Sum256([]byte(name))
	return key(sum[:keySize])
}

// Mark says that a log's records before Start were deleted on purpose, and that
// those from there up to End were on disk.
type Mark struct{ Start, End int64 }

func encode(k key, m Mark) []byte {
	slot := append(make([]byte, 0, slotSize), k[:]...)
	slot = binary.BigEndian.AppendUint64(slot, uint64(m.Start))
	slot = binary.BigEndian.AppendUint64(slot, uint64(m.End))
	return binary.BigEndian.AppendUint32(slot, crc32.Checksum(slot, castagnoli))
}

func decode(slot []byte) (k key, m Mark, intact bool) {
	k = key(slot[:keySize])
	m = Mark{int64(binary.BigEndian.Uint64(slot[keySize:])), int64(binary.BigEndian.Uint64(slot[keySize+8:]))}
	return k, m, slices.Equal(slot, encode(k, m))
}

// File is the open file. Its methods may be called concurrently.
type File struct {
	dir, boot string
	file      disk.File
	rebooted  bool

	mu    sync.Mutex
	slots map[key]*Slot
	// free holds the unused slots among the first count.
	free  []int64
	count int64
}

// Slot is one log's place in the file.
type Slot struct {
	// Found is the mark that the file held when it was opened.
	Found Mark

	file    *File
	key     key
	index   int64
	claimed bool
}

// Create durably makes the file, without marks, in a new data directory.
func Create(files disk.FS, dir string) error {
	return disk.Replace(files, filepath.Join(dir, FileName), encode(keyOf(files.Boot()), Mark{}))
}

// Open reads the marks of the data directory dir.
func Open(files disk.FS, dir string) (*File, error) {
	f := &File{dir: dir, boot: files.Boot(), slots: map[key]*Slot{}, count: bootSlot + 1}
	path := filepath.Join(dir, FileName)
	data, err := disk.ReadFile(files, path)
	if err == nil {
		f.file, err = files.Open(path)
	} else if errors.Is(err, fs.ErrNotExist) {
		f.file, err = files.Create(path)
	}
	if errors.Is(err, syscall.ENOSPC) {
		f.file = disk.Discard // A full disk must not stop the start that can clear it.
	} else if err != nil {
		return nil, err
	}
	for index := range int64(len(data) / slotSize) {
		k, mark, intact := decode(data[index*slotSize:][:slotSize])
		switch {
		case index == bootSlot:
			f.rebooted = intact && k != keyOf(f.boot)
		case intact:
			f.slots[k] = &Slot{Found: mark, file: f, key: k, index: index}
		default:
			f.free = append(f.free, index)
		}
		f.count = index + 1
	}
	return f, nil
}

// Rebooted reports whether the machine is known to have restarted since the broker
// last started. Only then can writes that were not synced have been lost.
func (f *File) Rebooted() bool { return f.rebooted }

// Claim returns the slot of the log in logDir. The log must not call the slot's
// methods concurrently.
func (f *File) Claim(logDir string) *Slot {
	relative, _ := filepath.Rel(f.dir, logDir) // Every log lies under f.dir.
	k := keyOf(filepath.ToSlash(relative))
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.slots[k] == nil {
		f.slots[k] = &Slot{file: f, key: k, index: f.allocate()}
	}
	f.slots[k].claimed = true
	return f.slots[k]
}

func (f *File) allocate() int64 {
	if last := len(f.free) - 1; last >= 0 {
		index := f.free[last]
		f.free = f.free[:last]
		return index
	}
	f.count++
	return f.count - 1
}

// FinishRecovery is called once every log has been opened. It erases the marks
// that no log claimed, and durably notes the present boot.
func (f *File) FinishRecovery() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	var err error
	for _, slot := range f.slots {
		if !slot.claimed {
			err = errors.Join(err, f.write(slot.index, make([]byte, slotSize)))
			f.forget(slot)
		}
	}
	err = errors.Join(err, f.write(bootSlot, encode(keyOf(f.boot), Mark{})), f.Sync())
	if errors.Is(err, syscall.ENOSPC) {
		return nil
	}
	return err
}

func (f *File) write(index int64, slot []byte) error {
	_, err := f.file.WriteAt(slot, index*slotSize)
	return err
}

func (f *File) forget(slot *Slot) {
	delete(f.slots, slot.key)
	f.free = append(f.free, slot.index)
}

// Sync makes the marks durable.
func (f *File) Sync() error { return f.file.Sync() }

// Close closes the file, syncing nothing.
func (f *File) Close() { _ = f.file.Close() }

// Put replaces the log's mark. A failure is ignored: it leaves the earlier mark or
// none, and neither claims more than the log holds.
func (s *Slot) Put(m Mark) { _ = s.file.write(s.index, encode(s.key, m)) }

// Release gives the slot of a deleted log to the next new one.
func (s *Slot) Release() {
	s.file.mu.Lock()
	defer s.file.mu.Unlock()
	s.file.forget(s)
}
