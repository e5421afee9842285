package terminal

import (
	"fmt"
	"io"
	"sync"
	"time"
)

// How often progress is shown: on a terminal, and in a log.
const (
	redrawInterval = 100 * time.Millisecond
	logInterval    = 5 * time.Second
)

// Progress shows how far long work has come: on a terminal as one line that is
// redrawn, elsewhere as a line every few seconds. It is safe for concurrent use.
type Progress struct {
	w      io.Writer
	redraw bool

	mu    sync.Mutex
	shown time.Time
}

// NewProgress returns a display on w, which stays silent for quick work.
func NewProgress(w io.Writer) *Progress {
	return &Progress{w: w, redraw: IsTerminal(w), shown: time.Now()}
}

// Update reports that done of a stage's total steps are made.
func (p *Progress) Update(stage string, done, total int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	interval, format := logInterval, "%s: %s of %s (%d%%)\n"
	if p.redraw {
		interval, format = redrawInterval, "\r%s: %s of %s (%d%%)\x1b[K"
	}
	if time.Since(p.shown) < interval {
		return
	}
	p.shown = time.Now()
	fmt.Fprintf(p.w, format, Escape(stage), Number(done), Number(total), 100*done/max(total, 1))
}

// Clear takes the display off a terminal.
func (p *Progress) Clear() {
	if p.redraw {
		fmt.Fprint(p.w, "\r\x1b[K")
	}
}
