package serde

import (
	"cmp"
	"maps"

	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/contract"
)

// Option adjusts a serializer or a deserializer. Each ignores the options that
// only concern the other, so that both can share one list. The format packages
// add options of their own.
type Option func(*binding.Settings)

// Reference gives a registered schema a name inside another: an Avro full name,
// a Protobuf import path or a JSON Schema $ref. Its Version may be [Latest].
type Reference = contract.Reference

// ForKey works on a record's key instead of its value.
func ForKey() Option { return func(s *binding.Settings) { s.Key = true } }

// Schema gives the Go type's schema, which is otherwise derived from the type.
// References are fetched on first use.
func Schema(text string, references ...Reference) Option {
	source := schemas.Source{Text: text}
	for _, r := range references {
		source.References = append(source.References, schemas.Reference{Name: r.Name, Subject: r.Subject, Version: cmp.Or(r.Version, Latest)})
	}
	return func(s *binding.Settings) { s.Schema = &source }
}

// Strategy chooses how subjects are named: [TopicName], which is the default,
// [RecordName], [TopicRecordName] or a function of your own.
func Strategy(strategy SubjectStrategy) Option {
	return func(s *binding.Settings) { s.Strategy = strategy }
}

// Associated asks the registry, once for each topic, which subject is associated
// with it, and applies the [Strategy] only if none is. The Kafka cluster's ID
// may be empty.
func Associated(clusterID string) Option {
	return func(s *binding.Settings) { s.Cluster = cmp.Or(clusterID, "-") }
}

// Named replaces the record name that subject strategies and [Events] see.
func Named(record string) Option { return func(s *binding.Settings) { s.Name = record } }

// NoAutoRegister makes a serializer look its schema up under the subject, and
// fail with [ErrNotFound] if it is absent. The Use options never register either.
func NoAutoRegister() Option { return func(s *binding.Settings) { s.Choose(binding.Lookup) } }

// UseLatest makes a serializer write with the subject's latest version, and a
// deserializer use it as the reader schema. See also [LatestTTL].
func UseLatest() Option { return func(s *binding.Settings) { s.Choose(binding.Latest) } }

// UseLatestWithMetadata is [UseLatest] among the versions whose metadata has all
// of these properties.
func UseLatestWithMetadata(properties map[string]string) Option {
	properties = maps.Clone(properties)
	return func(s *binding.Settings) {
		s.Choose(binding.ByMetadata)
		s.WithMetadata = properties
	}
}

// UseID makes a serializer write with the schema of that ID.
func UseID(id int) Option {
	return func(s *binding.Settings) {
		s.Choose(binding.ByID)
		s.ID = id
	}
}

// UseGUID makes a serializer write with the schema of that GUID.
func UseGUID(guid string) Option {
	return func(s *binding.Settings) {
		s.Choose(binding.ByGUID)
		s.GUID = guid
	}
}

// SkipCompatibilityCheck lets a serializer use a schema chosen by a Use option
// even if that schema cannot read what the Go type's own schema writes.
func SkipCompatibilityCheck() Option { return func(s *binding.Settings) { s.SkipCheck = true } }

// Normalize asks the registry to normalize schemas that it registers or looks up.
func Normalize() Option { return func(s *binding.Settings) { s.Normalize = true } }

// Metadata gives the properties that a serializer registers with its schema.
func Metadata(properties map[string]string) Option {
	metadata := &contract.Metadata{Properties: maps.Clone(properties)}
	return func(s *binding.Settings) { s.Metadata = metadata }
}

// IDInHeader makes a serializer name the schema in a record header, by its GUID,
// and leave the key or value bare. It needs [Serializer.SerializeRecord].
func IDInHeader() Option { return func(s *binding.Settings) { s.IDInHeader = true } }

// IgnoreIDHeader makes a deserializer read the prefix even if a header names a schema.
func IgnoreIDHeader() Option { return func(s *binding.Settings) { s.PrefixOnly = true } }

// IgnoreRules accepts a schema that has enabled rules, without running them. A
// field that a rule would encrypt is then written in the clear.
func IgnoreRules() Option { return func(s *binding.Settings) { s.IgnoreRules = true } }
