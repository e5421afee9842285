package simdisk

import (
	"bytes"
	"errors"
	"io/fs"
	"slices"
	"syscall"
)

type file struct {
	disk   *Disk
	node   *node
	closed bool
}

func (f *file) use(action func() error) error {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if f.closed {
		return fs.ErrClosed
	}
	return action()
}

func resized(data []byte, size int) []byte {
	if size <= len(data) {
		return data[:size]
	}
	return append(data, make([]byte, size-len(data))...)
}

func overwritten(data, part []byte, at int) []byte {
	data = resized(data, max(len(data), at+len(part)))
	copy(data[at:], part)
	return data
}

func (f *file) ReadAt(p []byte, at int64) (n int, err error) {
	err = f.use(func() (err error) {
		n, err = bytes.NewReader(f.node.data).ReadAt(p, at)
		return err
	})
	return n, err
}

func (f *file) WriteAt(p []byte, position int64) (written int, err error) {
	d, n, at := f.disk, f.node, int(position)
	err = f.use(func() error {
		err, part := d.step(), slices.Clone(p)
		if err != nil {
			part = part[:d.random.IntN(len(part))]
		} else if room := max(0, len(n.data)+d.free-at); d.full && len(part) > room {
			err, part = syscall.ENOSPC, part[:room]
		}
		written = len(part)
		if written > 0 {
			d.free -= max(0, at+written-len(n.data))
			n.data = overwritten(n.data, part, at)
			n.pending = append(n.pending, func(torn bool) {
				from, to := 0, len(part)
				if torn {
					from = d.random.IntN(2) * d.random.IntN(to)
					to = from + d.random.IntN(to-from)
				}
				n.durableData = overwritten(n.durableData, part[from:to], at+from)
			})
		}
		return err
	})
	return written, err
}

func (f *file) Truncate(size int64) error {
	n := f.node
	return f.use(func() error {
		err := f.disk.step()
		if err == nil {
			f.disk.free += len(n.data) - int(size)
			n.data = resized(n.data, int(size))
			n.pending = append(n.pending, func(bool) { n.durableData = resized(n.durableData, int(size)) })
		}
		return err
	})
}

func (f *file) Sync() error {
	return f.use(func() error {
		err := f.disk.step()
		if err == nil {
			f.node.flush()
		} else if errors.Is(err, syscall.EIO) {
			f.disk.flushSome(f.node, 0.5)
		}
		return err
	})
}

func (f *file) Size() (size int64, err error) {
	err = f.use(func() error {
		size = int64(len(f.node.data))
		return nil
	})
	return size, err
}

func (f *file) Close() error {
	return f.use(func() error {
		f.closed = true
		return nil
	})
}
