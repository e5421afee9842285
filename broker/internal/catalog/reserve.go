package catalog

import (
	"errors"
	"io/fs"
	"path/filepath"
)

// The reserve is a file that is deleted when the disk is full. Deleting a topic or
// rolling a segment frees space, but must first write a little.
const (
	reserveName = "reserve"
	reserveSize = 128 << 10
)

// WithReserve runs a job that helps to make room. If that fails, it runs it again
// with the reserve given up.
func (c *Catalog) WithReserve(job func() error) error {
	defer c.fillReserve()
	err := job()
	if err == nil {
		return nil
	}
	freeErr := c.freeReserve()
	if freeErr != nil {
		return err
	}
	return job()
}

func (c *Catalog) freeReserve() error {
	c.reserve.Lock()
	defer c.reserve.Unlock()
	return c.env.FS.Remove(filepath.Join(c.dir, reserveName))
}

func (c *Catalog) fillReserve() {
	c.reserve.Lock()
	defer c.reserve.Unlock()
	err := c.growReserve()
	if err != nil {
		c.env.Logger.Warn("too little space is set aside for clearing a full disk", "error", err)
	}
}

// growReserve keeps as much as fits, even if it fails.
func (c *Catalog) growReserve() error {
	path := filepath.Join(c.dir, reserveName)
	file, err := c.env.FS.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		file, err = c.env.FS.Create(path)
	}
	if err != nil {
		return err
	}
	size, err := file.Size()
	if err == nil && size < reserveSize {
		_, err = file.WriteAt(make([]byte, reserveSize-size), size)
	}
	return errors.Join(err, file.Close())
}
