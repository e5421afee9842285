package disk

import (
	"errors"
	"io"
	"os"
	"runtime"

	"github.com/kanon/kanon/internal/base/kafka/buffers"
)

// OS is the operating system's file system.
var OS FS = osFS{}

type osFS struct{}

type osFile struct{ *os.File }

func (osFS) Create(path string) (File, error) { return openFile(path, os.O_CREATE|os.O_TRUNC) }
func (osFS) Open(path string) (File, error)   { return openFile(path, 0) }
func (osFS) Mkdir(path string) error          { return os.Mkdir(path, 0o700) }
func (osFS) Rename(from, to string) error     { return os.Rename(from, to) }
func (osFS) Remove(path string) error         { return os.RemoveAll(path) }

func openFile(path string, flags int) (File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|flags, 0o600)
	if err != nil {
		return nil, err
	}
	return osFile{file}, nil
}

func (osFS) List(path string) ([]string, error) {
	entries, err := os.ReadDir(path)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

func (osFS) SyncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil // Directories cannot be synced there; NTFS journals them.
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (f osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// copyRange is Send through a buffer.
func copyRange(w io.Writer, file File, position, size int64) error {
	buffer := buffers.Get(int(min(size, 256<<10)))
	defer buffer.Release()
	n, err := io.CopyBuffer(struct{ io.Writer }{w}, io.NewSectionReader(file, position, size), buffer.Bytes)
	if err == nil && n < size {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (osFS) Boot() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // Only Linux has it.
	return string(id)
}
