package disk

import (
	"cmp"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
)

// Sync skips the metadata that reading the file back does not need.
func (f osFile) Sync() error {
	for {
		err := syscall.Fdatasync(int(f.Fd()))
		switch {
		case err == nil:
			return nil
		case !errors.Is(err, syscall.EINTR):
			return &os.PathError{Op: "sync", Path: f.Name(), Err: err}
		}
	}
}

// Send writes part of a file to w, inside the kernel if w is a TCP connection.
func Send(w io.Writer, file File, position, size int64) error {
	conn, isTCP := w.(*net.TCPConn)
	source, isOS := file.(osFile)
	if !isTCP || !isOS {
		return copyRange(w, file, position, size)
	}
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var failure error
	end := position + size
	err = raw.Write(func(socket uintptr) (done bool) {
		for position < end && failure == nil {
			n, err := syscall.Sendfile(int(socket), int(source.Fd()), &position, int(end-position))
			switch {
			case errors.Is(err, syscall.EAGAIN):
				return false
			case errors.Is(err, syscall.EINTR):
			case err != nil:
				failure = err
			case n == 0:
				failure = io.ErrUnexpectedEOF
			}
		}
		return true
	})
	return cmp.Or(err, failure)
}
