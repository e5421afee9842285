package remote

import (
	"context"
	"net/http"
	"net/url"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/readerset"
)

const readersPath = kanonRoot + "/readers"

// Readers lists a subject's declared readers, or for "" all that the caller may
// see. Only Kanon has any.
func (c *Client) Readers(ctx context.Context, subject string) ([]readerset.Reader, error) {
	if subject == "" {
		return c.listReaders(ctx, readersPath, nil)
	}
	return c.listReaders(ctx, kanonRoot+subjectname.Path(subject)+"/readers", nil)
}

// ExportReaders lists all declared readers, and fails if the caller may not see one.
func (c *Client) ExportReaders(ctx context.Context) ([]readerset.Reader, error) {
	return c.listReaders(ctx, readersPath, flag("complete", true))
}

func (c *Client) listReaders(ctx context.Context, path string, query url.Values) ([]readerset.Reader, error) {
	readers := []readerset.Reader{}
	err := c.get(ctx, path, query, &readers)
	if c.forbidsAsForeign(ctx, err) {
		err = nil
	}
	return readers, UnlessAbsent(err)
}

// DeclareReader stores a declaration in the caller's name, and returns it as stored.
// Declaring the same again changes nothing.
func (c *Client) DeclareReader(ctx context.Context, reader readerset.Reader) (stored readerset.Reader, err error) {
	err = c.do(ctx, http.MethodPut, reader.Path(), nil, reader, &stored)
	return stored, err
}

// TryReader returns the error that DeclareReader would, and stores nothing.
func (c *Client) TryReader(ctx context.Context, reader readerset.Reader) error {
	return c.do(ctx, http.MethodPost, reader.Path()+"/dry-run", nil, reader, nil)
}

// RemoveReader removes a declaration.
func (c *Client) RemoveReader(ctx context.Context, key readerset.Key) error {
	return c.do(ctx, http.MethodDelete, key.Path(), nil, nil, nil)
}

// ImportReaders writes declarations with the owners that they have.
func (c *Client) ImportReaders(ctx context.Context, changes readerset.Changes) error {
	return c.do(ctx, http.MethodPost, readersPath, nil, changes, nil)
}

// Usage reads Kanon's report on who uses what into a dependants.Usage.
func (c *Client) Usage(ctx context.Context, query url.Values, into any) error {
	return c.get(ctx, kanonRoot+"/usage", query, into)
}
