//go:build !linux

package disk

import "io"

// Send writes part of a file to w.
func Send(w io.Writer, file File, position, size int64) error {
	return copyRange(w, file, position, size)
}
