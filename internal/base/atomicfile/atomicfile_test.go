package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
)

func TestAFailedWriteLeavesTheOldFileAndNothingElse(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "backup")
	for text, failure := range []error{nil, errors.New("the disk is full")} {
		err := Write(path, 0o600, func(w io.Writer) error {
			_, err := w.Write([]byte{byte('0' + text)})
			return errors.Join(err, failure)
		})
		content, _ := os.ReadFile(path)
		entries, _ := os.ReadDir(dir)
		if !errors.Is(err, failure) || string(content) != "0" || len(entries) != 1 {
			t.Errorf("got %v, the content %q and %d files", err, content, len(entries))
		}
	}
}
