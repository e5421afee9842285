package binding

import (
	"fmt"
	"reflect"

	"github.com/kanon/kanon/internal/format/rulechain"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/contract"
)

// Choice names the option that says where a serializer's schema ID comes from.
type Choice string

// The choices. The zero value registers the local schema.
const (
	Register   Choice = ""
	Lookup     Choice = "NoAutoRegister"
	ByID       Choice = "UseID"
	ByGUID     Choice = "UseGUID"
	ByMetadata Choice = "UseLatestWithMetadata"
	Latest     Choice = "UseLatest"
	ByVersion  Choice = "a version number"
)

// Settings is what the options of a serializer or deserializer add up to.
type Settings struct {
	Key bool
	// Strategy is nil for the topic's name.
	Strategy func(topic, record string, key bool) (string, error)
	// Cluster, if not empty, is the namespace in which a topic's association
	// is sought before Strategy applies.
	Cluster string
	// Name replaces the record name.
	Name string
	// ReaderName, if not empty, is the name under which a deserializer declares its schema.
	ReaderName string
	// Schema is the local schema, if an option gave one.
	Schema *schemas.Source

	Choice       Choice
	ID           int
	GUID         string
	Version      int
	WithMetadata map[string]string

	// InSubject refuses a schema that is not a live version of the subject, and
	// finds the number of that version.
	InSubject bool

	// Rules holds the executors, actions and settings that rules run with.
	Rules rulechain.Config

	SkipCheck   bool
	Normalize   bool
	IDInHeader  bool
	PrefixOnly  bool
	IgnoreRules bool
	// Metadata and RuleSet are registered with the local schema.
	Metadata *contract.Metadata
	RuleSet  *contract.RuleSet
	// LookupReferences never registers a reference.
	LookupReferences bool
	// Render, if not empty, is the Schema.Render form in which schemas are sent.
	Render string

	formatOptions []any
	err           error
}

// Choose sets Choice. An option that picks a registered schema also turns
// registering off, so it may be given together with Lookup. Two options that pick
// a schema in different ways are an error, which Read returns.
func (s *Settings) Choose(choice Choice) {
	switch {
	case s.Choice == Register || s.Choice == Lookup:
		s.Choice = choice
	case choice != Lookup && choice != s.Choice:
		s.err = fmt.Errorf("the options %s and %s exclude each other", s.Choice, choice)
	}
}

// Option makes a serde.Option that changes a format's own configuration, of type C.
func Option[C any](change func(*C)) func(*Settings) {
	return func(s *Settings) { s.formatOptions = append(s.formatOptions, change) }
}

// Read applies options to new Settings and to the format's own configuration.
// It refuses the options of any other format.
func Read[C any, O ~func(*Settings)](config *C, options []O) (Settings, error) {
	var settings Settings
	for _, option := range options {
		option(&settings)
	}
	for _, option := range settings.formatOptions {
		change, ok := option.(func(*C))
		if !ok {
			return Settings{}, fmt.Errorf("an option of package %s does not apply to package %s",
				reflect.TypeOf(option).In(0).Elem().PkgPath(), reflect.TypeFor[C]().PkgPath())
		}
		change(config)
	}
	return settings, settings.err
}
