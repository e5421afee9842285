package remote

import (
	"context"
	"net/http"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/kanonapi"
)

const kanonRoot = "/kanon/v1"

// Revision returns a Kanon registry's revision, and nil for any other registry.
func (c *Client) Revision(ctx context.Context) (*int64, error) {
	var answer kanonapi.Revision
	if err := c.get(ctx, kanonRoot+"/revision", nil, &answer); err != nil {
		return nil, unlessForeign(err)
	}
	return &answer.Revision, nil
}

// unlessForeign drops the errors with which other registries answer Kanon's
// routes. Some forbid every route that they do not know.
func unlessForeign(err error) error {
	if Status(err) == http.StatusForbidden {
		return nil
	}
	return UnlessAbsent(err)
}

// forbidsAsForeign reports whether err is such a registry's 403, and not Kanon's own.
func (c *Client) forbidsAsForeign(ctx context.Context, err error) bool {
	if Status(err) != http.StatusForbidden {
		return false
	}
	revision, err := c.Revision(ctx)
	return err == nil && revision == nil
}

func strictPath(subject string) string { return kanonRoot + subjectname.Path(subject) + "/strict" }

// Strict reports whether a subject refuses hazards, which only Kanon's can.
func (c *Client) Strict(ctx context.Context, subject string) (bool, error) {
	var answer kanonapi.Strict
	err := c.get(ctx, strictPath(subject), nil, &answer)
	return answer.Strict, unlessForeign(err)
}

// SetStrict says whether a subject on Kanon refuses hazards.
func (c *Client) SetStrict(ctx context.Context, subject string, strict bool) error {
	return c.do(ctx, http.MethodPut, strictPath(subject), nil, kanonapi.Strict{Strict: strict}, nil)
}

// Apply makes all changes on Kanon, or none.
func (c *Client) Apply(ctx context.Context, request kanonapi.ApplyRequest) ([]kanonapi.Result, error) {
	var answer kanonapi.ApplyResponse
	err := c.do(ctx, http.MethodPost, kanonRoot+"/apply", nil, request, &answer)
	return answer.Results, err
}

// HighestIDs returns the highest ID ever given in each context of Kanon.
func (c *Client) HighestIDs(ctx context.Context) (kanonapi.HighestIDs, error) {
	var ids kanonapi.HighestIDs
	err := c.get(ctx, kanonRoot+"/highest-ids", nil, &ids)
	return ids, err
}

// RaiseHighestIDs keeps Kanon from giving out any ID up to those.
func (c *Client) RaiseHighestIDs(ctx context.Context, ids kanonapi.HighestIDs) error {
	return c.do(ctx, http.MethodPut, kanonRoot+"/highest-ids", nil, ids, nil)
}

// Backup returns Kanon's state as JSON Lines of kanonapi.Record.
func (c *Client) Backup(ctx context.Context) ([]byte, error) {
	var lines []byte
	err := c.get(ctx, kanonRoot+"/backup", nil, &lines)
	return lines, err
}

// Restore appends one part of a backup to Kanon and returns the new revision.
func (c *Client) Restore(ctx context.Context, request kanonapi.RestoreRequest) (int64, error) {
	var answer kanonapi.Revision
	err := c.do(ctx, http.MethodPost, kanonRoot+"/restore", nil, request, &answer)
	return answer.Revision, err
}

// Role says whether a Kanon registry follows another.
type Role string

// The roles. They are stored as the mode of kanonapi.StandbyScope.
const (
	// Ordinary is the role of a registry that has never been a standby.
	Ordinary Role = ""
	Standby  Role = ModeReadOnly
	Promoted Role = ModeReadWrite
)

// Role returns a Kanon registry's role. A caller without the right to ask is told Ordinary.
func (c *Client) Role(ctx context.Context) (Role, error) {
	mode, err := c.Mode(ctx, kanonapi.StandbyScope)
	return Role(mode), unlessForeign(err)
}
