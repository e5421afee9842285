package console

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/base/properties"
	"github.com/kanon/kanon/internal/client/allkms"
	"github.com/kanon/kanon/internal/client/allrules"
	"github.com/kanon/kanon/internal/client/encryption"
	"github.com/kanon/kanon/internal/format/rulechain"
	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/rules/dlq"
)

// connections is what the encoders and decoders of one run share.
type connections struct {
	registry *serde.Client
	rules    rulechain.Config
}

// newConnections sets up the registry and every rule engine. Dead letters go through
// the producer, and the properties hold the settings of both.
func newConnections(p *properties.Set, kafka map[string]string, deadLetters dlq.Producer) (connections, error) {
	registry, err := NewRegistryClient(p, kafka)
	if err != nil {
		return connections{}, err
	}
	settings := allrules.Settings(p)
	// A run often ends with the record that failed, so its dead letter cannot wait.
	settings["dlq.auto.flush"] = "true"
	options := allrules.Options{Keys: encryption.Remote(registry), Drivers: allkms.Drivers(), DeadLetters: deadLetters, Settings: settings}
	return connections{registry, allrules.Config(options)}, nil
}

// deadLetters sends dead letters to the run's cluster. It has a client of its own, so
// that they wait for no batch of other records to fill.
type deadLetters struct{ client *kgo.Client }

// open prepares the client, which connects only when there is a letter to send.
func (d *deadLetters) open(connection []kgo.Opt) (err error) {
	own := []kgo.Opt{kgo.AllowAutoTopicCreation(), kgo.ProducerLinger(0), kgo.RecordDeliveryTimeout(brokerPatience)}
	d.client, err = kgo.NewClient(slices.Concat(connection, own)...)
	return err
}

func (d *deadLetters) Produce(ctx context.Context, record *kgo.Record, promise func(*kgo.Record, error)) {
	d.client.Produce(ctx, record, promise)
}
