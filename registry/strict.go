package registry

import (
	"cmp"
	"context"
)

// Strict reports whether a subject refuses the hazards that Confluent lets through.
func (c Caller) Strict(name string) (bool, error) {
	s := c.state()
	subject, err := c.resolve(s, Read, name)
	return err == nil && strictSubjects.has(s, subject), err
}

// SetStrict changes what Strict reports. The subject need not exist. The setting is
// no part of the config, because a subject with a config of its own stops
// inheriting its level.
func (c Caller) SetStrict(ctx context.Context, name string, strict bool) error {
	return c.write(ctx, func(s *state) ([]entry, error) { return c.setStrict(s, name, strict) })
}

func (c Caller) setStrict(s *state, name string, strict bool) ([]entry, error) {
	subject, err := c.resolve(s, Admin, name)
	err = cmp.Or(err, validateSubject(subject), s.requireWritable(subject))
	switch {
	case err != nil || strict == strictSubjects.has(s, subject):
		return nil, err
	case strict:
		return strictSubjects.with(s, subject), nil
	}
	return strictSubjects.without(s, subject), nil
}
