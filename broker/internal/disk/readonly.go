package disk

import "io"

// ReadOnly returns a view of fs that reads from it and silently drops every change.
// Recovery can run on it to find out whether it would succeed.
func ReadOnly(fs FS) FS { return readOnlyFS{fs} }

type readOnlyFS struct{ FS }

func (readOnlyFS) Create(string) (File, error) { return Discard, nil }
func (readOnlyFS) Mkdir(string) error          { return nil }
func (readOnlyFS) Rename(_, _ string) error    { return nil }
func (readOnlyFS) Remove(string) error         { return nil }
func (readOnlyFS) SyncDir(string) error        { return nil }

func (r readOnlyFS) Open(path string) (File, error) {
	file, err := r.FS.Open(path)
	if err != nil {
		return nil, err
	}
	return readOnlyFile{file}, nil
}

type readOnlyFile struct{ File }

func (readOnlyFile) WriteAt(p []byte, _ int64) (int, error) { return len(p), nil }
func (readOnlyFile) Truncate(int64) error                   { return nil }
func (readOnlyFile) Sync() error                            { return nil }

// Discard is a file that stays empty whatever is written to it.
var Discard File = discardFile{}

type discardFile struct{ readOnlyFile }

func (discardFile) ReadAt([]byte, int64) (int, error) { return 0, io.EOF }
func (discardFile) Size() (int64, error)              { return 0, nil }
func (discardFile) Close() error                      { return nil }
