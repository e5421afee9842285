package avro

import (
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/schemas/avro"
)

// Counterexamples are run through Kanon's resolver, which decides as Java's
// generic reader does. This file knows where the readers behind Confluent's
// Python and Go clients, fastavro and hamba/avro, decide otherwise: on the names
// of records, and on the aliases of fields. The tests in test/avro run all three.

// renamedRecord returns the place where a fault has a writer's record meet a
// reader that has no record of its name, or nil.
func (e *explainer) renamedRecord(f fault) *place {
	cause := e.cause(f)
	switch {
	case isRecordRename(cause):
		return cause.at
	case cause.Rule == ruleMissingBranch && cause.at.writer.Kind == avro.Record && counterpart(cause.at) < 0:
		return cause.at
	}
	return nil
}

// renameExample returns a record that holds a renamed one, on which Python's or
// Go's reader fails although Java's does not. It gives nil if there is none.
func (e *explainer) renameExample(at *place) *compat.Example {
	readers := at.reader.Branches
	if at.reader.Kind != avro.Union {
		readers = []*avro.Node{at.reader}
	}
	// fastavro takes an alias that is written without a namespace for that name in
	// any namespace. hamba does so only for a writer that has none.
	aliased := slices.ContainsFunc(readers, func(reader *avro.Node) bool {
		return slices.ContainsFunc(reader.Aliases, func(alias string) bool { return simpleName(alias) == simpleName(at.writer.Name) })
	})
	who := "Python's fastavro and Go's hamba/avro fail"
	if aliased && !hasNamespace(at.writer.Name) {
		return nil
	}
	if aliased {
		who = "Go's hamba/avro fails"
	}
	b := builder{explainer: e}
	b.through(at.route(), func() { b.sample(at.writer, nil) })
	if b.err != nil {
		return nil
	}
	text, err := render(e.writer, b.out, false)
	e.steps += len(text)
	if err != nil || len(text) > maxExampleBytes {
		return nil
	}
	outcome := fmt.Sprintf("%s on it, as the reader has no record named %s. ", who, at.writer.Name) +
		"Java's generic reader and Kanon's do not compare the names of records, though generated Java classes depend on them."
	return &compat.Example{JSON: text, Hex: hex.EncodeToString(b.out), Outcome: outcome}
}

// otherReaders says what Python's and Go's readers do where Java's fails on a
// record's field aliases. It gives "" for any other place.
func otherReaders(at *place) string {
	reader, writer := at.reader, at.writer
	if reader.Kind != avro.Record || writer.Kind != avro.Record || !namesMatch(reader, writer) {
		return ""
	}
	// fastavro gives each writer's field to its namesake, or else to the last field with that alias.
	byAlias := map[string]*avro.Field{}
	for _, field := range reader.Fields {
		_, matches := sourceOf(field, writer)
		if matches == 0 && field.Default == "" {
			return "" // every reader fails
		}
		for _, alias := range field.Aliases {
			byAlias[alias] = field
		}
	}
	if len(byAlias) == 0 {
		return ""
	}
	filled := map[*avro.Field]bool{}
	for _, field := range writer.Fields {
		if i := reader.FieldIndex(field.Name); i >= 0 {
			filled[reader.Fields[i]] = true
		} else {
			filled[byAlias[field.Name]] = true
		}
	}
	if slices.ContainsFunc(reader.Fields, func(field *avro.Field) bool { return !filled[field] && field.Default == "" }) {
		return " That holds for Java's reader, Kanon's and Python's fastavro; Go's hamba/avro takes these aliases."
	}
	return " That holds for Java's reader and Kanon's; Python's fastavro and Go's hamba/avro take these aliases."
}
