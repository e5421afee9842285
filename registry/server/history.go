package server

import (
	"cmp"
	"errors"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/kanon/kanon/internal/client/sidestate"
	"github.com/kanon/kanon/registry/internal/history"
	"github.com/kanon/kanon/registry/internal/store"
)

// DefaultHistoryLimit is the default of HistoryConfig.Limit.
const DefaultHistoryLimit = 20_000

// HistoryConfig describes the record of who changed what, and its webhooks.
type HistoryConfig struct {
	// Off keeps no history, and leaves out its routes. Audit lines are still logged.
	Off bool
	// Limit is the number of changes that are kept.
	Limit int
	// Webhooks are the URLs to which each change is sent. WebhookSecrets sign each
	// delivery; there are two while a secret is being replaced.
	Webhooks, WebhookSecrets []string
}

// watchHistory has the registry's changes recorded, from the replay on.
func (s *Server) watchHistory(log *store.Config) (err error) {
	config := s.config.History
	if config.Off {
		if len(config.Webhooks) > 0 {
			return errors.New("webhooks need the history, which is turned off")
		}
		return nil
	}
	s.history, err = history.New(history.Config{
		Topic: sidestate.OwnTopic("_kanon_history", s.config.Topic), Limit: max(1, cmp.Or(config.Limit, DefaultHistoryLimit)),
		Webhooks: config.Webhooks, Secrets: config.WebhookSecrets, Logger: s.config.Logger,
	})
	if err == nil {
		s.registry.Watch(s.history)
		log.BeforeReplay = s.history.Load
	}
	return err
}

// startHistory comes after the replay.
func (s *Server) startHistory() {
	if s.history == nil {
		return
	}
	s.history.Start()
	s.onClose(func() error { s.history.Stop(); return nil })
	s.metrics.Gauge("kanon_history_unsaved_events", "Changes that are not in the history topic yet.", s.history.Backlog)
	for name, backlog := range s.history.WebhookBacklogs() {
		s.metrics.Factory.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "kanon_webhook_backlog_events", Help: "Changes that a webhook has yet to accept.", ConstLabels: prometheus.Labels{"webhook": name},
		}, backlog)
	}
}
