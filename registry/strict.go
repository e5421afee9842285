package registry

import (
	"cmp"
	"context"
	"slices"
)

// Strict reports whether a subject refuses the hazards that Confluent lets through.
func (c Caller) Strict(name string) (bool, error) {
	s := c.state()
	subject, err := c.resolve(s, Read, name)
	return err == nil && s.isStrict(subject), err
}

// SetStrict changes what Strict reports. The subject need not exist.
func (c Caller) SetStrict(ctx context.Context, name string, strict bool) error {
	return c.write(ctx, func(s *state) ([]entry, error) {
		subject, err := c.resolve(s, Admin, name)
		if err = cmp.Or(err, validateSubject(subject), s.requireWritable(subject)); err != nil {
			return nil, err
		}
		return s.strictEntry(subject, strict), nil
	})
}

func (s *state) isStrict(subject string) bool {
	_, strict := slices.BinarySearch(s.strict, subject)
	return strict
}

// strictEntry returns the record that changes a subject's setting, if one is
// needed. The setting is no part of the config, because a subject with a config
// of its own stops inheriting its level.
func (s *state) strictEntry(subject string, strict bool) []entry {
	at, listed := slices.BinarySearch(s.strict, subject)
	if listed == strict {
		return nil
	}
	subjects := slices.Clone(s.strict)
	if strict {
		subjects = slices.Insert(subjects, at, subject)
	} else {
		subjects = slices.Delete(subjects, at, at+1)
	}
	return []entry{{key: entryKey{kind: strictKind}, strict: subjects}}
}
