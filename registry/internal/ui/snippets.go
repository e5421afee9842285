package ui

import (
	"cmp"
	"fmt"
	"go/token"
	"regexp"
	"strings"

	"github.com/kanon/kanon/internal/client/dependants"
	"github.com/kanon/kanon/registry"
)

type snippet struct{ Title, Text string }

// topicOf returns the topic in the name of a subject of the default context, or "".
func topicOf(subject string) (topic string, key bool) {
	if !topicName.MatchString(subject) {
		return "", false
	}
	return dependants.TopicOf(subject)
}

var (
	topicName = regexp.MustCompile(`^[\w.-]+$`)
	shellWord = regexp.MustCompile(`^[\w.:/=@,-]+$`)
)

func shellQuote(word string) string {
	if shellWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// snippets returns code and commands that use a version.
func (v *visit) snippets(version *registry.Version, record string) []snippet {
	format := presentationOf(version.Type)
	goType := record[strings.LastIndexByte(record, '.')+1:]
	if !token.IsIdentifier(goType) {
		goType = "Record"
	}
	topic, key := topicOf(version.Subject)
	options := fmt.Sprintf("serde.UseID(%d)", version.ID)
	if key {
		options += ", serde.ForKey()"
	} else if topic == "" {
		options += fmt.Sprintf(",\n\tserde.Strategy(func(_, _ string, _ bool) (string, error) { return %q, nil })", version.Subject)
	}
	snippets := []snippet{{"Write it from Go", fmt.Sprintf(
		"client, err := serde.NewClient(%q)\nserializer, err := %s.NewSerializer[%s](client, %s)\ndata, err := serializer.Serialize(ctx, %q, &record)",
		v.BaseURL(), format.goPackage, goType, options, cmp.Or(topic, "my-topic"))}}

	connection := fmt.Sprintf("--bootstrap-server %s --topic %s \\\n  --property %s", shellQuote(cmp.Or(v.BrokerAddr, "BROKER:9092")),
		cmp.Or(topic, "my-topic"), shellQuote("schema.registry.url="+v.BaseURL()))
	if topic != "" && !key {
		snippets = append(snippets, snippet{"Send ten sample records", fmt.Sprintf("kanon produce --format %s %s --generate 10", format.consoleFormat, connection)})
	}
	if key {
		connection += " --property print.key=true"
	}
	return append(snippets, snippet{"Read the topic", "kanon consume " + connection + " --from-beginning"})
}
