package console

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/serde"
)

// pageSize is the most records that are printed with one write.
const pageSize = 128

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

// fill adds lines to the page, up to a record that cannot be read.
func (p *page) fill(ctx context.Context, printer *printer) error {
	for ; p.done < len(p.records); p.done++ {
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
		p.records, p.lines, p.done, p.filtered = records[i*pageSize:min((i+1)*pageSize, len(records))], p.lines[:0], 0, 0
		p.ahead.Go(func() { _ = p.fill(ctx, &ahead) }) // A record that fails here is tried again in its turn.
	}
	var err error
	for i := range pages {
		pages[i].ahead.Wait()
		if err == nil {
			err = r.finish(ctx, &pages[i])
		}
	}
	return err
}

// finish fills the rest of a page, writes it, and marks its records as consumed.
func (r *consumption) finish(ctx context.Context, p *page) error {
	var failure error
	for failure == nil && p.done < len(p.records) {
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
	return failure
}
