// Package simdisk is a file system in memory that fails on cue and, when its
// power is cut, keeps only what was synced and a seeded share of the rest.
package simdisk

import (
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/kanon/kanon/broker/internal/disk"
)

// Fault is a way for a step to go wrong. A step is any call that changes the disk.
type Fault int

// The faults.
const (
	// Halt fails the step and all later ones, until Restart or CutPower.
	Halt Fault = iota
	// Fail fails one step. A write is left half done, and a sync loses for good
	// what it should have written, though reads still see it.
	Fail
	// Fill fails every write that makes a file longer, until Restart or Heal.
	Fill
)

var errHalted = errors.New("the machine has halted")

// Disk is a disk.FS whose root directory exists.
type Disk struct {
	mu     sync.Mutex
	random *rand.Rand
	root   *node

	steps, faultAt, faults int
	fault                  Fault
	halted, full           bool
	powerCuts              int
	// free is how many more bytes fit while the disk is full.
	free int
}

// node is a file or a directory, as it is seen and as it would survive.
type node struct {
	data, durableData []byte
	// entries is nil for a file.
	entries, durableEntries map[string]*node
	// pending holds the changes since the last sync; each applies itself to what is durable.
	pending []func(torn bool)
}

func newDir() *node { return &node{entries: map[string]*node{}, durableEntries: map[string]*node{}} }

// New returns an empty disk.
func New(seed uint64) *Disk { return &Disk{random: rand.New(rand.NewPCG(seed, 0)), root: newDir()} }

// Schedule arranges a fault for the nth step from now, counting from 1.
func (d *Disk) Schedule(fault Fault, n int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.fault, d.faultAt = fault, d.steps+n
}

// Counts returns how many steps have been taken, and how many faults have struck.
func (d *Disk) Counts() (steps, faults int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.steps, d.faults
}

// Halt stops the machine now.
func (d *Disk) Halt() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.halted = true
}

// Heal makes room on a full disk.
func (d *Disk) Heal() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.full = false
}

// Restart ends a halt as after a killed process: unsynced changes are still there.
func (d *Disk) Restart() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.halted, d.full = false, false
}

// CutPower ends a halt as after a power cut. Each unsynced change is lost, torn
// or kept, whatever happened to the others.
func (d *Disk) CutPower() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.halted, d.full = false, false
	d.powerCuts++
	d.lose(d.root, []float64{0, 0.5, 0.9}[d.random.IntN(3)])
}

// CutPowerOutOfOrder is the CutPower that is hardest on a missing sync: of the
// unsynced changes to each file and directory, only the last is kept.
func (d *Disk) CutPowerOutOfOrder() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.halted, d.full = false, false
	d.powerCuts++
	d.root.keepLastChanges()
	d.lose(d.root, 1)
}

func (n *node) keepLastChanges() {
	n.pending = n.pending[max(0, len(n.pending)-1):]
	for _, entry := range n.entries {
		entry.keepLastChanges()
	}
}

func (d *Disk) lose(n *node, survival float64) {
	d.flushSome(n, survival)
	n.data, n.entries = slices.Clone(n.durableData), maps.Clone(n.durableEntries)
	for _, name := range slices.Sorted(maps.Keys(n.entries)) {
		d.lose(n.entries[name], survival)
	}
}

func (d *Disk) flushSome(n *node, survival float64) {
	for _, change := range n.pending {
		if d.random.Float64() < survival {
			change(d.random.Float64() > survival)
		}
	}
	n.pending = nil
}

func (n *node) flush() {
	for _, change := range n.pending {
		change(false)
	}
	n.pending = nil
}

// step counts a step and says whether it fails.
func (d *Disk) step() error {
	if d.halted {
		return errHalted
	}
	d.steps++
	if d.steps != d.faultAt {
		return nil
	}
	d.faults++
	switch d.fault {
	case Halt:
		d.halted = true
		return errHalted
	case Fill:
		d.full, d.free = true, d.random.IntN(40)
		return nil
	}
	return syscall.EIO
}

func (d *Disk) find(path string) (*node, error) {
	n := d.root
	for name := range strings.SplitSeq(filepath.ToSlash(path), "/") {
		if name != "" && name != "." {
			n = n.entries[name]
			if n == nil {
				return nil, &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
			}
		}
	}
	return n, nil
}

// change applies an edit, as one step, to the directory that holds path.
func (d *Disk) change(path string, edit func(dir *node, name string) func(entries map[string]*node)) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	dir, err := d.find(filepath.Dir(path))
	if err == nil {
		err = d.step()
	}
	if err == nil {
		apply := edit(dir, filepath.Base(path))
		apply(dir.entries)
		dir.pending = append(dir.pending, func(bool) { apply(dir.durableEntries) })
	}
	return err
}

func (d *Disk) link(path string, n *node) error {
	return d.change(path, func(_ *node, name string) func(map[string]*node) {
		return func(entries map[string]*node) { entries[name] = n }
	})
}

// Create implements disk.FS.
func (d *Disk) Create(path string) (disk.File, error) {
	n := new(node)
	return &file{disk: d, node: n}, d.link(path, n)
}

// Mkdir implements disk.FS.
func (d *Disk) Mkdir(path string) error { return d.link(path, newDir()) }

// Rename implements disk.FS, within one directory.
func (d *Disk) Rename(from, to string) error {
	return d.change(from, func(dir *node, name string) func(map[string]*node) {
		moved := dir.entries[name]
		return func(entries map[string]*node) {
			delete(entries, name)
			entries[filepath.Base(to)] = moved
		}
	})
}

// Remove implements disk.FS.
func (d *Disk) Remove(path string) error {
	return d.change(path, func(dir *node, name string) func(map[string]*node) {
		d.free += dir.entries[name].size()
		return func(entries map[string]*node) { delete(entries, name) }
	})
}

func (n *node) size() (total int) {
	if n == nil {
		return 0
	}
	for _, entry := range n.entries {
		total += entry.size()
	}
	return total + len(n.data)
}

// Open implements disk.FS.
func (d *Disk) Open(path string) (disk.File, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	n, err := d.find(path)
	return &file{disk: d, node: n}, err
}

// List implements disk.FS.
func (d *Disk) List(path string) ([]string, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	dir, err := d.find(path)
	if err != nil {
		return nil, err
	}
	return slices.Sorted(maps.Keys(dir.entries)), nil
}

// SyncDir implements disk.FS.
func (d *Disk) SyncDir(path string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	dir, err := d.find(path)
	if err == nil {
		err = d.step()
	}
	if err == nil {
		dir.flush()
	}
	return err
}

// Boot implements disk.FS.
func (d *Disk) Boot() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return strconv.Itoa(d.powerCuts)
}
