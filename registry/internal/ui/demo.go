package ui

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/client/allrules"
	"github.com/kanon/kanon/internal/client/readerset"
	"github.com/kanon/kanon/internal/client/recordjson"
	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/examples"
)

// LoadDemo gives the pages something to show. It registers the examples,
// and sends their records to each topic that does
// not exist yet. Loading again changes nothing.
func LoadDemo(ctx context.Context, caller registry.Caller, kafka *kgo.Client) error {
	for _, subject := range examples.Subjects() {
		if err := loadExample(ctx, caller, kafka, subject); err != nil {
			return fmt.Errorf("cannot load the example %s: %w", subject.Name, err)
		}
	}
	return nil
}

// DeclareDemoReaders gives declare each reader that the examples name.
func DeclareDemoReaders(ctx context.Context, declare func(context.Context, readerset.Reader) error) error {
	for _, subject := range examples.Subjects() {
		format, _ := formats.For(subject.Type) // The examples are in known formats.
		for _, example := range subject.Versions {
			for _, name := range example.Readers {
				schema, err := format.Parse(example.Source, schemas.ParseOptions{})
				if err == nil {
					reader := readerset.New(readerset.Key{Subject: subject.Name, Name: name}, schema)
					reader.Schema = schema.Canonical()
					err = declare(ctx, reader)
				}
				if err != nil {
					return fmt.Errorf("cannot declare the example reader %s: %w", name, err)
				}
			}
		}
	}
	return nil
}

func loadExample(ctx context.Context, caller registry.Caller, kafka *kgo.Client, subject examples.Subject) error {
	var records []*kgo.Record
	settings := binding.Settings{Rules: allrules.Config(allrules.Options{})}
	for _, example := range subject.Versions {
		request := registry.Request{Subject: subject.Name, Definition: registry.Definition{
			Type: subject.Type, Text: example.Source.Text, Metadata: example.Metadata, RuleSet: example.RuleSet,
		}}
		for _, reference := range example.Source.References {
			request.References = append(request.References, registry.Reference{Name: reference.Name, Subject: reference.Subject, Version: reference.Version})
		}
		version, err := caller.Register(ctx, registry.Registration{Request: request})
		if err != nil {
			return err
		}
		for _, text := range example.Records {
			choice := recordjson.Choice{Topic: subject.Topic, Subject: subject.Name, Version: version.Number}
			record := &kgo.Record{Topic: subject.Topic}
			if err := encode(ctx, caller, settings, choice, record, text, recordjson.Options{}); err != nil {
				return err
			}
			records = append(records, record)
		}
	}
	if subject.Topic == "" {
		return nil
	}
	if _, err := kadm.NewClient(kafka).CreateTopic(ctx, 1, 1, nil, subject.Topic); errors.Is(err, kerr.TopicAlreadyExists) {
		return nil
	} else if err != nil {
		return err
	}
	return kafka.ProduceSync(ctx, records...).FirstErr()
}
