package impact

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/client/recordjson"
	"github.com/kanon/kanon/internal/client/records"
	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/internal/format/rulechain"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/serde/rules"
)

// trials tries the candidate on records.
type trials struct {
	candidate schemas.Schema
	key       bool
	reader    *records.Reader[trial]
}

// trial is the plan for the records of one schema and message.
type trial struct {
	codec schemas.Codec
	probe compat.Probe
	// hopeless, if set, is why the candidate can read none of them.
	hopeless error
}

// unparsable is the failure of a writer's own schema, which is no record's fault.
type unparsable struct{ error }

// storedRecords sets the record path up to give bodies as they are stored.
func storedRecords(options Options) (*records.Local, error) {
	subject := func(string, string, bool) (string, error) { return options.Subject, nil }
	settings := binding.Settings{Key: options.Key, Strategy: subject, IgnoreRules: true}
	return records.NewLocal(options.Registry.Records(), settings, recordjson.AnyFormat())
}

func newTrials(options Options) (*trials, error) {
	local, err := storedRecords(options)
	if err != nil {
		return nil, err
	}
	parse := func(writer *records.Schema) (schemas.Schema, error) {
		schema, err := local.Parse(writer)
		if err != nil {
			return nil, unparsable{fmt.Errorf("its own schema does not parse: %w", err)}
		}
		return schema, nil
	}
	t := &trials{candidate: options.Candidate, key: options.Key}
	t.reader = records.NewReader(records.ReaderConfig[trial]{Local: local, Parse: parse, Plan: t.plan, TrustHeader: true})
	return t, nil
}

func (t *trials) plan(_ context.Context, w records.Written) (trial, error) {
	if other := t.candidate.Format().Type(); w.Writer.Type != other {
		return trial{hopeless: fmt.Errorf("the record is %s, and the candidate %s", w.Writer.Type, other)}, nil
	}
	if len(engines.Active(w.Writer.RuleSet, rulechain.Encoding, rules.Write)) > 0 {
		return trial{hopeless: errors.New("an encoding rule has encrypted or packed the record, so the candidate was not tried")}, nil
	}
	format, err := formats.For(w.Writer.Type)
	if err != nil {
		return trial{}, err
	}
	probe, err := format.Probe(t.candidate, w.Schema)
	return trial{codec: w.Codec, probe: probe, hopeless: err}, nil
}

// outcome says how a record fared. The zero value means that the candidate reads it.
type outcome struct {
	reason error
	// corrupt says that the record's own schema fails on it too.
	corrupt bool
}

// try fails only if the registry gives no answer.
func (t *trials) try(ctx context.Context, record *kgo.Record) (outcome, error) {
	plan, body, err := t.reader.Open(ctx, record.Topic, *records.Part(record, t.key), record)
	if err != nil {
		if records.Transient(err) || ctx.Err() != nil {
			return outcome{}, fmt.Errorf("looking up a record's schema: %w", err)
		}
		_, schemaFault := errors.AsType[unparsable](err)
		return outcome{err, errors.Is(err, records.ErrBadRecord) && !schemaFault && !errors.Is(err, records.ErrNotFound)}, nil
	}
	if plan.hopeless != nil {
		return outcome{reason: plan.hopeless}, nil
	}
	reason := plan.probe(plan.codec.Selector(), body)
	if reason == nil {
		return outcome{}, nil
	}
	if own := plan.codec.Validate(body); own != nil {
		return outcome{own, true}, nil
	}
	return outcome{reason: reason}, nil
}
