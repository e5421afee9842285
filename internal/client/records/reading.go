package records

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/internal/format/rulechain"
	"github.com/kanon/kanon/serde/rules"
)

// Reading leads the bodies that a [Reader] opens to the schema that a program
// wants: through migrations and read rules, and then to a decoder.
type Reading struct {
	// Decoding is what a decoder plans for. Its Writer is the schema that bodies
	// have once Rules have run.
	Decoding binding.Decoding
	// Rules is nil if there are none.
	Rules *Rules
	// Err, if not nil, says why the rules let no such record be read.
	Err error
}

// Rules are the compiled migrations and read rules of one plan.
type Rules rulechain.Chain

// Run returns a body after the rules. The record may be nil; data is its whole key
// or value.
func (r *Rules) Run(ctx context.Context, body, data []byte, record *kgo.Record) ([]byte, error) {
	body, err := (*rulechain.Chain)(r).Run(ctx, body, rulechain.Origin{Record: record, Received: data})
	if err != nil {
		return nil, ruleFailure(ctx, err)
	}
	return body, nil
}

// Reading finds the reader's schema and the rules for records that were so written.
func (l *Local) Reading(ctx context.Context, w Written) (Reading, error) {
	local, _, err := l.Load(ctx)
	if err != nil {
		return Reading{}, err
	}
	reading := Reading{Decoding: binding.Decoding{Local: local, Writer: w.Schema, Codec: w.Codec, Limits: l.config.Limits}}
	path := rulechain.Reading{Versions: []rules.Contract{w.Writer.Contract(w.Schema, w.Codec)}}
	if l.Follows() {
		subject, err := l.subject(ctx, w.Place.Topic, cmp.Or(l.Settings.Name, w.Codec.Name()))
		if err != nil {
			return Reading{}, err
		}
		latest, err := l.Registry.Latest(ctx, subject, l.Settings.WithMetadata)
		if err != nil {
			return Reading{}, err
		}
		reading.Decoding.Latest, err = l.Parse(latest)
		if err != nil {
			return Reading{}, err
		}
		if !l.Settings.IgnoreRules {
			path, err = l.path(ctx, w, latest)
		}
		if err != nil {
			return Reading{}, err
		}
	}
	if l.Settings.IgnoreRules {
		return reading, nil
	}
	chain, err := l.Settings.Rules.Read(w.Place, path)
	if chain != nil {
		reading.Decoding.Writer, reading.Decoding.Codec = chain.Output.Schema, chain.Output.Codec
	}
	reading.Rules, reading.Err = (*Rules)(chain), err
	return reading, nil
}

// path lists the versions from a record's writer to the reader.
func (l *Local) path(ctx context.Context, w Written, reader *Schema) (rulechain.Reading, error) {
	versions, downgrade, err := l.versionsBetween(ctx, w.Writer, reader)
	if err != nil {
		return rulechain.Reading{}, err
	}
	path := rulechain.Reading{Versions: []rules.Contract{w.Writer.Contract(w.Schema, w.Codec)}, Downgrade: downgrade}
	for _, version := range versions {
		schema, err := l.Parse(version)
		if err != nil {
			return path, err
		}
		// A migration may rename the message, which leaves the first as the best guess.
		codec, err := schema.Codec(w.Codec.Name())
		if err != nil {
			codec, err = schema.Codec("")
		}
		if err != nil {
			return path, err
		}
		path.Versions = append(path.Versions, version.Contract(schema, codec))
	}
	return path, nil
}

// versionsBetween returns the versions after the writer, up to and with the
// reader. Where no migration lies on the way, it returns the reader alone.
func (l *Local) versionsBetween(ctx context.Context, writer, reader *Schema) (versions []*Schema, downgrade bool, err error) {
	if writer.ID == reader.ID || writer.GUID != "" && writer.GUID == reader.GUID {
		return nil, false, nil
	}
	subject, from := reader.Subject, writer.Version
	if writer.Subject != subject {
		from, err = l.Registry.VersionOf(ctx, subject, writer.Name, true)
	}
	if errors.Is(err, ErrNotFound) {
		// The writer is no version of the subject, so no migration starts from it.
		// Without its rules, the reader cannot apply its own step to such a record.
		return []*Schema{withoutMigrations(reader)}, false, nil
	} else if err != nil {
		return nil, false, err
	}
	low, high := min(from, reader.Version), max(from, reader.Version)
	if high-low > 1 {
		versions, err = l.versionsWithin(ctx, subject, low, high)
		if err != nil {
			return nil, false, err
		}
	}
	downgrade = reader.Version < from
	if downgrade {
		slices.Reverse(versions)
	}
	versions = append(versions, reader)
	// A version's migrations cover the step to it, so those of the lowest play no part.
	holders := versions
	if downgrade {
		holders = append([]*Schema{writer}, versions[:len(versions)-1]...)
	}
	mode := rules.Upgrade
	if downgrade {
		mode = rules.Downgrade
	}
	migrates := func(s *Schema) bool { return len(l.Settings.Rules.Active(s.RuleSet, rulechain.Migration, mode)) > 0 }
	switch {
	case !slices.ContainsFunc(holders, migrates):
		return []*Schema{reader}, downgrade, nil
	case len(versions) < high-low:
		return nil, false, Markf(ErrIncompatible, "cannot migrate from version %d to version %d of subject %q: "+
			"a version between them was deleted for good, and its migration rules with it", from, reader.Version, subject)
	default:
		return versions, downgrade, nil
	}
}

// versionsWithin returns the versions strictly between two numbers, soft-deleted
// ones included.
func (l *Local) versionsWithin(ctx context.Context, subject string, low, high int) ([]*Schema, error) {
	numbers, err := l.Registry.Versions(ctx, subject, true)
	if err != nil {
		return nil, err
	}
	var versions []*Schema
	for _, number := range numbers {
		if number <= low || number >= high {
			continue
		}
		version, err := l.Registry.Version(ctx, subject, number)
		if err != nil {
			return nil, err
		}
		versions = append(versions, version)
	}
	return versions, nil
}

func withoutMigrations(s *Schema) *Schema {
	if s.RuleSet == nil {
		return s
	}
	bare, set := *s, *s.RuleSet
	set.MigrationRules, bare.RuleSet = nil, &set
	return &bare
}
