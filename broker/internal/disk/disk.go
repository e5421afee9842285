// Package disk is the few file system calls that the broker makes, behind an
// interface so that tests can fail each of them.
package disk

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// FS is a file system. A change to a directory is durable only after SyncDir.
type FS interface {
	// Create opens an empty file for reading and writing, replacing any other.
	Create(path string) (File, error)
	// Open opens an existing file for reading and writing.
	Open(path string) (File, error)
	Mkdir(path string) error
	// List returns the sorted names in a directory.
	List(path string) ([]string, error)
	Rename(from, to string) error
	// Remove deletes a file or a tree. A missing one is no error.
	Remove(path string) error
	SyncDir(path string) error
	// Boot identifies the present boot of the machine, or is empty if that is not
	// known. While it stays the same, even writes that were not synced are kept.
	Boot() string
}

// File is an open file. Its contents and size are durable only after Sync.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	Truncate(size int64) error
	Sync() error
}

// ErrUncertain marks a failure after which a restart may find either the old
// state or the new.
var ErrUncertain = errors.New("the change may or may not be on disk")

// TempSuffix ends the name of the file that Replace writes first.
const TempSuffix = ".tmp"

// Replace durably gives a file new contents, all at once. Unless the error is
// ErrUncertain, a failure leaves the old contents.
func Replace(fs FS, path string, data []byte) error {
	temp := path + TempSuffix
	err := WriteFile(fs, temp, data)
	if err != nil {
		return errors.Join(err, fs.Remove(temp))
	}
	err = fs.Rename(temp, path)
	if err == nil {
		err = fs.SyncDir(filepath.Dir(path))
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUncertain, err)
	}
	return nil
}

// WriteFile creates a file and syncs its contents, but not its directory.
func WriteFile(fs FS, path string, data []byte) error {
	file, err := fs.Create(path)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, 0)
	if err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// ReadFile returns the contents of a small file.
func ReadFile(fs FS, path string) ([]byte, error) {
	file, err := fs.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	size, err := file.Size()
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.NewSectionReader(file, 0, size))
}

// MakeDir durably creates an empty directory, replacing any other.
func MakeDir(fs FS, path string) error {
	err := fs.Remove(path)
	if err != nil {
		return err
	}
	err = fs.Mkdir(path)
	if err != nil {
		return err
	}
	return fs.SyncDir(filepath.Dir(path))
}

// EnsureDir durably creates a directory and its parents, keeping those that exist.
func EnsureDir(fs FS, path string) error {
	_, err := fs.List(path)
	if !errors.Is(err, os.ErrNotExist) {
		return err
	}
	err = EnsureDir(fs, filepath.Dir(path))
	if err != nil {
		return err
	}
	return MakeDir(fs, path)
}

// CopyFrom durably copies the file source, from a position on, to a new file.
func CopyFrom(fs FS, source string, position int64, target string) error {
	from, err := fs.Open(source)
	if err != nil {
		return err
	}
	defer from.Close()
	size, err := from.Size()
	if err != nil {
		return err
	}
	to, err := fs.Create(target)
	if err != nil {
		return err
	}
	if size > position {
		err = copyRange(io.NewOffsetWriter(to, 0), from, position, size-position)
	}
	return errors.Join(err, to.Sync(), to.Close(), fs.SyncDir(filepath.Dir(target)))
}
