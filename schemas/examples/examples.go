// Package examples holds the schemas and records of a small ride service, in all
// three formats. The files beside this one are ready for the command line.
package examples

import (
	"embed"
	"strings"

	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/contract"
)

// Files holds every schema and record file. One is in no subject:
// incompatible/position.avsc, which cannot follow position.avsc under BACKWARD.
//
//go:embed incompatible *.avsc *.proto *.json *.jsonl
var Files embed.FS

// Subject is one subject with its versions, oldest first.
type Subject struct {
	Name string
	// Topic is empty for a subject that is only referred to.
	Topic    string
	Type     schemas.Type
	Versions []Version
}

// Version is one schema, and the records that were written with it.
type Version struct {
	// File is the schema's name in Files.
	File string
	// Source has a Subject, Version and Source in each reference.
	Source schemas.Source
	// Records are JSON texts, as the console tools read and print them.
	Records []string
	// Metadata and RuleSet make up the version's data contract, if it has one.
	Metadata *contract.Metadata
	RuleSet  *contract.RuleSet
	// Readers names the applications that declare that they read with this schema.
	Readers []string
}

// Subjects lists the examples, each after those that it refers to.
func Subjects() []Subject {
	positions := Subject{"driver-positions-value", "driver-positions", schemas.Avro, []Version{version("position.avsc", "positions.jsonl")}}
	money := Subject{"money.proto", "", schemas.Protobuf, []Version{version("money.proto", "")}}
	vehicles := Subject{"vehicles-value", "vehicles", schemas.JSON, []Version{version("vehicle.schema.json", "vehicles.jsonl")}}
	position, amount, vehicle := positions.as("kanon.rides.Position"), money.as("money.proto"), vehicles.as("vehicle.schema.json")
	billed := version("ride-v2.avsc", "rides-v2.jsonl", position)
	billed.Readers = []string{"billing"}
	rating := version("rating-v2.schema.json", "ratings-v2.jsonl", vehicle)
	rating.Metadata = &contract.Metadata{Tags: map[string][]string{"**.comment": {"PUBLIC"}}, Properties: map[string]string{"owner": "quality"}}
	rating.RuleSet = &contract.RuleSet{DomainRules: []contract.Rule{{
		Name: "noAddresses", Doc: "Comments are published, so they hold no e-mail address.",
		Kind: contract.Condition, Mode: contract.Write, Type: "CEL", Expr: `!has(message.comment) || !message.comment.contains("@")`,
	}}}
	return []Subject{
		positions,
		{"rides-value", "rides", schemas.Avro, []Version{
			version("ride-v1.avsc", "rides-v1.jsonl", position),
			billed,
			version("ride-v3.avsc", "rides-v3.jsonl", position),
		}},
		money,
		{"payments-value", "payments", schemas.Protobuf, []Version{
			version("payment-v1.proto", "payments-v1.jsonl", amount),
			version("payment-v2.proto", "payments-v2.jsonl", amount),
		}},
		vehicles,
		{"ratings-value", "ratings", schemas.JSON, []Version{
			version("rating-v1.schema.json", "ratings-v1.jsonl", vehicle),
			rating,
		}},
	}
}

// as refers to the subject's first version under a name.
func (s Subject) as(name string) schemas.Reference {
	return schemas.Reference{Name: name, Subject: s.Name, Version: 1, Source: &s.Versions[0].Source}
}

func version(schemaFile, recordFile string, references ...schemas.Reference) Version {
	v := Version{File: schemaFile, Source: schemas.Source{Text: read(schemaFile), References: references}}
	if recordFile != "" {
		for line := range strings.Lines(read(recordFile)) {
			v.Records = append(v.Records, strings.TrimSpace(line))
		}
	}
	return v
}

func read(name string) string {
	data, err := Files.ReadFile(name)
	if err != nil {
		panic(err) // The files are compiled in.
	}
	return string(data)
}
