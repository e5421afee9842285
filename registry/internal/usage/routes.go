package usage

import (
	"cmp"
	_ "embed"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/dependants"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/httpd"
)

// The budget of a report. A caller may ask for more records, but not for more time.
const (
	defaultRecords = "10000000"
	reportTime     = 30 * time.Second
)

//go:embed components.yaml
var components []byte

// Mount adds the route, which answers in one of those media types.
func (s *Service) Mount(handler *httpd.Handler, produces []string) {
	httpd.Mount(handler, httpd.Family[*httpd.Call]{
		Begin: httpd.Plain, Components: components, Produces: produces, InContexts: true,
		Routes: []httpd.Route[*httpd.Call]{{
			Method: httpd.Get, Path: "/kanon/v1/usage", Handle: s.serveReport,
			Summary: "Tell who uses each version", Query: "ofSubject subjectPrefix scanRecords", Answer: "Usage",
		}},
	})
}

func (s *Service) serveReport(c *httpd.Call) (any, error) {
	records, err := strconv.ParseInt(cmp.Or(c.Query("scanRecords"), defaultRecords), 10, 64)
	if err != nil || records < 0 {
		return nil, httpd.Errorf(http.StatusBadRequest, "scanRecords must be a number from 0, and is %q.", c.Query("scanRecords"))
	}
	versions, err := s.chosenVersions(c)
	if err != nil {
		return nil, err
	}
	return s.Report(c, versions, dependants.Budget{Records: records, Time: reportTime})
}

// chosenVersions includes the soft-deleted, which records may still need.
func (s *Service) chosenVersions(c *httpd.Call) ([]*registry.Version, error) {
	_ = s.config.Store.CatchUp(c.Context()) // If Kafka is away, the report's gaps say so.
	caller := s.config.Registry.For(c)
	if subject := c.Query("ofSubject"); subject != "" {
		return caller.Versions(c.Context(), c.Qualify(subject), true)
	}
	prefix := cmp.Or(c.Qualify(c.Query("subjectPrefix")), subjectname.AllContexts)
	return slices.Collect(caller.Schemas(prefix, true, false)), nil
}
