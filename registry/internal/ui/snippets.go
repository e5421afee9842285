package ui

import (
	"cmp"
	"fmt"
	"go/token"
	"regexp"
	"slices"
	"strings"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/dependants"
	"github.com/kanon/kanon/registry"
)

type snippet struct{ Title, Text string }

// topicOf returns the topic in a subject's name, or "".
func topicOf(subject string) (topic string, key bool) {
	_, name := subjectname.Split(subject)
	if !topicName.MatchString(name) {
		return "", false
	}
	return dependants.TopicOf(name)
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

// credentials returns a Go client option and flags that sign in the way that the
// visitor did. Secrets come from the environment, and the shell names any that is unset.
func (v *visit) credentials() (option, flags string) {
	const kafka = " \\\n  " + `--command-config "${KANON_COMMAND_CONFIG:?set it to a file of Kafka client properties}"`
	user, _, basic := v.r.BasicAuth()
	switch {
	case v.Principal == nil:
		return "", ""
	case basic:
		return fmt.Sprintf(`, serde.BasicAuth(%q, os.Getenv("PASSWORD"))`, user), " \\\n  --registry-auth " + shellQuote(user) + `:"${PASSWORD:?}"` + kafka
	case v.r.Header.Get("Authorization") != "":
		return `, serde.BearerToken(os.Getenv("KANON_REGISTRY_TOKEN"))`, " \\\n  " + `--registry-token "${KANON_REGISTRY_TOKEN:?}"` + kafka
	case v.r.TLS != nil && len(v.r.TLS.PeerCertificates) > 0:
		return ", serde.TLS(tlsConfig)", " \\\n  " + `--registry-cert "${KANON_REGISTRY_CERT:?}" --registry-key "${KANON_REGISTRY_KEY:?}"` + kafka
	}
	return "", ""
}

// snippets returns code and commands that use a version. Nothing can be written with a
// deleted one, and the commands need a subject that names its topic.
func (v *visit) snippets(version *registry.Version, record string) (snippets []snippet) {
	address := v.BaseURL()
	if context := subjectname.Context(version.Subject); context != subjectname.DefaultContext {
		address += "/contexts/" + subjectname.Segment(context)
	}
	option, flags := v.credentials()
	if !version.Deleted {
		snippets = append(snippets, snippet{"Write it from Go", fmt.Sprintf("client, err := serde.NewClient(%q%s)\n", address, option) + goWriter(version, record)})
	}
	topic, key := topicOf(version.Subject)
	if topic == "" {
		return snippets
	}
	connection := fmt.Sprintf("--topic %s \\\n  --bootstrap-server %s --registry %s%s", topic, shellQuote(cmp.Or(v.BrokerAddr, "BROKER:9092")), shellQuote(address), flags)
	if key {
		connection += " --property print.key=true"
	} else if !version.Deleted {
		snippets = append(snippets, snippet{"Send ten sample records", fmt.Sprintf("kanon produce --generate 10 --property value.schema.id=%d %s", version.ID, connection)})
	}
	return append(snippets, snippet{"Read the topic", "kanon consume --from-beginning " + connection})
}

// ruleExecutors are the Go expressions that give a serializer each type of rule.
var ruleExecutors = map[string]string{
	"CEL": "cel.Executors()", "CEL_FIELD": "cel.Executors()",
	"ENCRYPT": "encrypt.New(client, kmsDriver)", "ENCRYPT_PAYLOAD": "encrypt.New(client, kmsDriver)",
}

func goWriter(version *registry.Version, record string) string {
	format := presentationOf(version.Type)
	goType := record[strings.LastIndexByte(record, '.')+1:]
	if !token.IsIdentifier(goType) {
		goType = "Record"
	}
	options := append([]string{fmt.Sprintf("serde.UseID(%d)", version.ID)}, format.goOptions...)
	topic, key := topicOf(version.Subject)
	if key {
		options = append(options, "serde.ForKey()")
	} else if topic == "" {
		options = append(options, fmt.Sprintf("serde.Strategy(func(_, _ string, _ bool) (string, error) { return %q, nil })", version.Subject))
	}
	if version.RuleSet != nil {
		for _, rule := range version.RuleSet.Rules() {
			if executors := ruleExecutors[rule.Type]; executors != "" {
				options = append(options, "serde.Executors("+executors+"...)")
			}
		}
	}
	return fmt.Sprintf("serializer, err := %s.NewSerializer[%s](client, %s)\ndata, err := serializer.Serialize(ctx, %q, &record)",
		format.goPackage, goType, strings.Join(slices.Compact(options), ",\n\t"), cmp.Or(topic, "my-topic"))
}
