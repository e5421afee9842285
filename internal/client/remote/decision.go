package remote

import (
	"context"
	"net/http"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/kanonapi"
)

// DryRun asks Kanon what changes would come to. It returns nil if the registry has
// no such route, as other registries and Kanon's first release have not.
func (c *Client) DryRun(ctx context.Context, request kanonapi.DryRunRequest) (*kanonapi.DryRunResponse, error) {
	var answer kanonapi.DryRunResponse
	err := c.do(ctx, http.MethodPost, kanonRoot+"/dry-run", nil, request, &answer)
	if err != nil || answer.Basis == nil || len(answer.Outcomes) != len(request.Changes) {
		return nil, unlessForeign(err)
	}
	return &answer, nil
}

// UndeleteSubject takes back a subject's soft delete on Kanon, and lists the
// versions that are live again.
func (c *Client) UndeleteSubject(ctx context.Context, subject string) (numbers []int, err error) {
	err = c.do(ctx, http.MethodPost, kanonRoot+subjectname.Path(subject)+"/undelete", nil, nil, &numbers)
	return numbers, err
}

// UndeleteVersion does the same for one version, and returns its number. Latest
// stands for the highest soft-deleted one.
func (c *Client) UndeleteVersion(ctx context.Context, key Key) (number int, err error) {
	err = c.do(ctx, http.MethodPost, kanonRoot+key.path()+"/undelete", nil, nil, &number)
	return number, err
}

// LeastLevels lists Kanon's least levels.
func (c *Client) LeastLevels(ctx context.Context) (all []kanonapi.LeastLevel, err error) {
	err = c.get(ctx, kanonRoot+"/least-levels", nil, &all)
	return all, err
}

// SetLeastLevel sets the least level of one pattern on Kanon, and lists them all.
func (c *Client) SetLeastLevel(ctx context.Context, least kanonapi.LeastLevel) (all []kanonapi.LeastLevel, err error) {
	err = c.do(ctx, http.MethodPut, kanonRoot+"/least-levels", nil, least, &all)
	return all, err
}
