// Package usage tells who uses what. It notes who fetches and registers each version,
// and adds that to what the finder of dependants sees under a caller's rights.
package usage

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/client/dependants"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/httpd"
	"github.com/kanon/kanon/registry/internal/inprocess"
	"github.com/kanon/kanon/registry/internal/store"
	"github.com/kanon/kanon/registry/internal/throttle"
)

// Config is what the service needs.
type Config struct {
	Registry *registry.Registry
	Store    *store.Store
	// Topic holds the accesses. If it is "", none are noted.
	Topic string
	// Client connects to the cluster, and Kafka returns a client that is shared with
	// the pages. Both may do anything, so the service checks the caller's rights.
	Client []kgo.Opt
	Kafka  func() (*kgo.Client, error)
	// HideTopics is set where nothing says who may learn of the cluster's topics.
	HideTopics bool
	// OwnTopics match the topics that hold the registry's state.
	OwnTopics []string
	Logger    *slog.Logger
}

// Service notes accesses and makes reports.
type Service struct {
	config    Config
	started   time.Time
	searching throttle.Gate
	noted     accesses
	// saver is nil if accesses are not noted.
	saver *saver
}

// Start returns a service that saves accesses until it is closed.
func Start(config Config) *Service {
	s := &Service{config: config, started: time.Now(), searching: throttle.New()}
	if config.Topic != "" {
		s.saver = startSaver(s)
	}
	return s
}

var errTopicsHidden = errors.New("this registry listens beyond loopback without access control, so it does not show its cluster's records")

// Report tells who uses some versions, as far as the caller may see. Only a few
// reports are made at once, and one that gets no turn is refused.
func (s *Service) Report(c *httpd.Call, versions []*registry.Version, budget dependants.Budget) (*dependants.Usage, error) {
	report, err := s.find(c, versions, dependants.Search{Budget: budget, Groups: true})
	if err != nil {
		return nil, err
	}
	usage := &dependants.Usage{Report: report, Unused: []remote.Key{}}
	for _, v := range report.Versions {
		if v.Unused() {
			usage.Unused = append(usage.Unused, v.Key)
		}
	}
	ctx, cancel := context.WithTimeout(c.Context(), saveTimeout)
	defer cancel()
	if err := s.addAccesses(ctx, usage); err != nil {
		report.Gaps = append(report.Gaps, dependants.Gap{Cause: dependants.Failed, Text: fmt.Sprintf("who fetched or registered each version: %v", err)})
	}
	return usage, nil
}

// Dependants finds what a delete of some versions could harm, as the command line's
// guard does. It takes turns with reports.
func (s *Service) Dependants(c *httpd.Call, versions []*registry.Version, budget dependants.Budget) (*dependants.Report, error) {
	return s.find(c, versions, dependants.Search{Budget: budget})
}

func (s *Service) find(c *httpd.Call, versions []*registry.Version, search dependants.Search) (report *dependants.Report, err error) {
	search.Ignored, search.NoKafka = s.config.OwnTopics, errTopicsHidden
	search.MayReadTopic = func(topic string) bool { return c.RequireTopic(registry.Read, topic) == nil }
	search.MaySeeGroup = func(group string) bool { return c.RequireGroup(registry.Read, group) == nil }
	if !s.config.HideTopics {
		search.Kafka, search.NoKafka = s.config.Kafka()
	}
	ran := s.searching.Run(c.Context(), func() {
		report, err = inprocess.FindDependants(c.Context(), s.config.Registry.For(c), search, versions)
	})
	if !ran {
		return nil, httpd.Errorf(registry.CodeOverloaded, "Too many searches of the topics are under way; try again shortly.")
	}
	return report, err
}

// addAccesses fills in the newest accesses that this node has noted or any node has
// saved. After an error it has filled in those that it could learn of.
func (s *Service) addAccesses(ctx context.Context, usage *dependants.Usage) error {
	if s.saver == nil {
		return errors.New("this node runs with --usage=false")
	}
	newest := map[key]dependants.Access{}
	for _, v := range usage.Versions {
		for _, kind := range []Kind{FetchByID, Fetch, Register} {
			newest[keyOf(kind, v.Subject, v.ID)] = dependants.Access{}
		}
	}
	usage.Since = s.started
	visit := func(k key, access dependants.Access) {
		if known, wanted := newest[k]; wanted && access.At.After(known.At) {
			newest[k] = access
		}
		if access.At.Before(usage.Since) {
			usage.Since = access.At
		}
	}
	// Memory comes first, because a note is forgotten only after it has been saved.
	overflowed := s.noted.each(visit)
	err := s.readSaved(ctx, visit)
	for _, v := range usage.Versions {
		v.LastFetched = later(newest[keyOf(FetchByID, v.Subject, v.ID)], newest[keyOf(Fetch, v.Subject, v.ID)])
		v.LastRegistered = later(newest[keyOf(Register, v.Subject, v.ID)])
	}
	usage.Since = usage.Since.UTC().Truncate(time.Second)
	if overflowed && err == nil {
		return errors.New("this node had more accesses than it could save, and dropped some")
	}
	return err
}

// later returns the newest of some accesses as a report shows it, or nil if none is known.
func later(accesses ...dependants.Access) *dependants.Access {
	var last dependants.Access
	for _, access := range accesses {
		if access.At.After(last.At) {
			last = access
		}
	}
	if last.At.IsZero() {
		return nil
	}
	if host, _, err := net.SplitHostPort(last.By); err == nil && net.ParseIP(host) != nil {
		last.By = host
	}
	return &dependants.Access{By: last.By, At: last.At.UTC().Truncate(time.Second)}
}
