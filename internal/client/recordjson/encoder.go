package recordjson

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/kanon/kanon/internal/client/records"
	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/schemas"
)

// maxCachedText bounds the schema texts of an Encoder's cached choices, in bytes.
const maxCachedText = 8 << 20

// Choice says which schema one side of a record is written with. At most one of
// Schema, ID and Version is set. With none, the subject's latest version is used.
type Choice struct {
	Topic string
	Key   bool
	// Type is the format that the schema must have. It may be "" unless Schema is set.
	Type schemas.Type
	// Schema is a text without references. It is registered if the subject lacks
	// it, unless NoRegister is set.
	Schema     string
	NoRegister bool
	// ID must be that of a live version of the subject.
	ID      int
	Version int
	// Subject, if not empty, replaces the subject that Strategy would give.
	Subject string
	// Strategy is a key of [records.Strategies], or "" for the topic's name.
	Strategy string
	// Message is the full name of a Protobuf message, or "" for the first.
	Message string
}

// Encoder writes text with a schema that is chosen for each call. It keeps what it
// has prepared for as many choices as the registry's CacheSize, and asks the registry
// about each again after its LatestTTL.
type Encoder struct {
	registry records.Registry
	settings binding.Settings
	options  WriterOptions

	mutex   sync.Mutex
	writers *simplelru.LRU[Choice, *Writer]
	// textBytes adds up the schema texts among the keys of writers.
	textBytes int
}

// NewEncoder returns an encoder whose choices all share the settings, such as those
// for rules, and the options. A choice's own fields replace their namesakes there.
func NewEncoder(registry records.Registry, settings binding.Settings, options WriterOptions) *Encoder {
	e := &Encoder{registry: registry, settings: settings, options: options}
	// This fails only on a size below 1.
	e.writers, _ = simplelru.NewLRU(registry.Config().CacheSize, func(c Choice, _ *Writer) { e.textBytes -= len(c.Schema) })
	return e
}

// Target registers or fetches the schema of a choice, unless that was done before.
// A schema outside the subject gives an error that matches [records.ErrNotInSubject].
func (e *Encoder) Target(ctx context.Context, choice Choice) (Target, error) {
	writer, err := e.writer(choice)
	if err != nil {
		return Target{}, err
	}
	return writer.Target(ctx, choice.Topic)
}

// Subject names the subject of a choice that has a Schema, and registers nothing. A
// caller can so check the right to register before it calls Target.
func (e *Encoder) Subject(ctx context.Context, choice Choice) (string, error) {
	writer, err := e.writer(choice)
	if err != nil {
		return "", err
	}
	return writer.writer.Subject(ctx, choice.Topic)
}

func (e *Encoder) writer(choice Choice) (*Writer, error) {
	e.mutex.Lock()
	writer, known := e.writers.Get(choice)
	e.mutex.Unlock()
	if known {
		return writer, nil
	}
	// Parsing can take long, and must not hold up the other choices.
	writer, err := e.newWriter(choice)
	if err != nil {
		return nil, err
	}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if first, known := e.writers.Get(choice); known {
		return first, nil
	}
	e.writers.Add(choice, writer)
	e.textBytes += len(choice.Schema)
	for e.textBytes > maxCachedText && e.writers.Len() > 1 {
		e.writers.RemoveOldest()
	}
	return writer, nil
}

func (e *Encoder) newWriter(choice Choice) (*Writer, error) {
	settings, options := e.settings, e.options
	settings.Key, settings.InSubject = choice.Key, true
	options.Type, options.Message = cmp.Or(choice.Type, options.Type), choice.Message
	switch {
	case choice.Subject != "":
		settings.Cluster, settings.Strategy = "", func(string, string, bool) (string, error) { return choice.Subject, nil }
	case records.Strategies[choice.Strategy] != nil:
		settings.Strategy = records.Strategies[choice.Strategy]
	case choice.Strategy != "":
		return nil, fmt.Errorf("%q is not a subject strategy", choice.Strategy)
	}
	switch {
	case choice.Schema != "" && options.Type == "":
		return nil, errors.New("a schema's text needs its type")
	case choice.Schema != "":
		settings.Choice, settings.Schema = binding.Register, &schemas.Source{Text: choice.Schema}
		if choice.NoRegister {
			settings.Choice = binding.Lookup
		}
	case choice.ID != 0:
		settings.Choice, settings.ID = binding.ByID, choice.ID
	case choice.Version != 0 && choice.Version != records.Latest:
		settings.Choice, settings.Version = binding.ByVersion, choice.Version
	default:
		settings.Choice = binding.Latest
	}
	return NewWriter(e.registry, settings, options)
}
