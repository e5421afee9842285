package console

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/serde"
)

const (
	// pageSize is the most records that are printed with one write.
	pageSize = 128
	// pageBytes is the length at which a page's lines are written before more are added.
	pageBytes = 4 << 20
)

// page is a run of records that one goroutine turns into lines, while other goroutines
// do the same with the pages before and after it.
type page struct {
	records []*kgo.Record
	// lines holds the text for the first done of the records, of which a filter has left
	// out filtered.
	lines          []byte
	done, filtered int
	// ahead ends when the page's goroutine has done what it could.
	ahead sync.WaitGroup
}

func (p *page) reset(records []*kgo.Record) {
	p.records, p.lines, p.done, p.filtered = records, p.lines[:0], 0, 0
}

func (p *page) full() bool { return p.done == len(p.records) || len(p.lines) >= pageBytes }

// fill adds lines until the page is full, or up to a record that cannot be read.
func (p *page) fill(ctx context.Context, printer *printer) error {
	for ; !p.full(); p.done++ {
		longer, printed, err := printer.appendRecord(ctx, p.lines, p.records[p.done])
		if err != nil {
			return err
		}
		p.lines = longer
		if !printed {
			p.filtered++
		}
	}
	return nil
}

// print writes the lines of at most pollSize records, up to one that cannot be read.
// Rules run, and failures are reported, in the order of the records.
func (r *consumption) print(ctx context.Context, records []*kgo.Record) error {
	ahead := *r.printer
	ahead.ahead = true
	pages := r.pages[:(len(records)+pageSize-1)/pageSize]
	for i := range pages {
		p := &pages[i]
		p.reset(records[i*pageSize : min((i+1)*pageSize, len(records))])
		p.ahead.Go(func() { _ = p.fill(ctx, &ahead) }) // A record that fails here is tried again in its turn.
	}
	var err error
	for i := range pages {
		pages[i].ahead.Wait()
		for err == nil && len(pages[i].records) > 0 {
			err = r.write(ctx, &pages[i])
		}
	}
	return err
}

// write fills a page, writes its lines, and marks their records as consumed. The page
// is left with the records that it had no room for.
func (r *consumption) write(ctx context.Context, p *page) error {
	var failure error
	for failure == nil && !p.full() {
		if err := p.fill(ctx, r.printer); err != nil {
			record := p.records[p.done]
			failure = fmt.Errorf("topic %q, partition %d, offset %d: %w", record.Topic, record.Partition, record.Offset, err)
		}
		if r.SkipBad && errors.Is(failure, serde.ErrBadRecord) {
			r.Warn("skipped %v", failure)
			failure = nil
			p.done++
		}
	}
	if _, err := r.Output.Write(p.lines); err != nil {
		return err
	}
	r.count += p.done - p.filtered
	if r.commits {
		r.client.MarkCommitRecords(p.records[:p.done]...)
	}
	p.reset(p.records[p.done:])
	return failure
}
