package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/sidestate"
	"github.com/kanon/kanon/registry"
)

// Severity says whether a finding is damage or only a risk.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// The kinds of finding beside registry.ProblemKind's.
const (
	kindSetting     = "unsafe setting"
	kindVoid        = "void records"
	kindAssociation = "dangling association"
	kindUnread      = "not examined"
)

// safeReplicas is how many copies let a write be acknowledged by two while one is away.
const safeReplicas = 3

// Finding is something wrong with a registry's state or topic.
type Finding struct {
	Severity Severity `json:"severity"`
	Kind     string   `json:"kind"`
	// Offset is the record's in a topic, and Line its line in a file.
	Offset  *int64 `json:"offset,omitempty"`
	Line    int    `json:"line,omitempty"`
	Subject string `json:"subject,omitempty"`
	Message string `json:"message"`
}

// Restorable fails for a file that is empty or has a record that cannot be read.
func (s *State) Restorable(name string) error {
	if s.Records == 0 {
		return fmt.Errorf("%s holds no records", name)
	}
	if s.Stats().SkippedRecords == 0 {
		return nil
	}
	for _, finding := range s.Findings() {
		if finding.Kind == string(registry.UnreadableRecord) {
			return fmt.Errorf("%s:%d: %s", name, finding.Line, finding.Message)
		}
	}
	return nil
}

// Findings lists the state's problems in the order of their records.
func (s *State) Findings() []Finding {
	problems := s.registry.Problems()
	slices.SortStableFunc(problems, func(a, b registry.Problem) int { return cmp.Compare(a.Offset, b.Offset) })
	var findings []Finding
	for _, problem := range problems {
		finding := Finding{Severity: Error, Kind: string(problem.Kind), Offset: &problem.Offset, Subject: problem.Subject, Message: problem.Message}
		if s.lines != nil {
			finding.Offset, finding.Line = nil, s.lines[problem.Offset]
		}
		findings = append(findings, finding)
	}
	findings = slices.Concat(findings, s.associationFindings(), s.sideSkipped, s.sideFindings())
	if s.Void > 0 {
		findings = append(findings, Finding{Severity: Warning, Kind: kindVoid, Message: fmt.Sprintf(
			"%d records lost a race in Redpanda and do not count; if this is a copy of its topic, give --ignore-seq", s.Void)})
	}
	return append([]Finding{}, findings...)
}

// Skipped describes the records that were left out because they cannot be read or clash.
func (s *State) Skipped() (messages []string) {
	if s.Stats().SkippedRecords == 0 {
		return nil
	}
	for _, finding := range s.Findings() {
		if finding.Kind == string(registry.UnreadableRecord) || finding.Kind == string(registry.ClashingID) {
			messages = append(messages, finding.Message)
		}
	}
	return messages
}

func (s *State) associationFindings() (findings []Finding) {
	live := maps.Collect(s.registry.For(nil).Subjects(subjectname.AllContexts))
	for _, a := range s.registry.For(nil).Associations() {
		if !live[subjectname.Clean(a.Subject)] {
			findings = append(findings, Finding{Severity: Error, Kind: kindAssociation, Subject: a.Subject, Message: fmt.Sprintf(
				"%s %q takes the schemas of its %ss from this subject, which has no live version", a.ResourceType, a.ResourceName, a.AssociationType)})
		}
	}
	return findings
}

func (s *State) sideFindings() (findings []Finding) {
	versions := s.catalog().Sorted()
	for _, kind := range sidestate.Kinds {
		for _, problem := range s.side[kind.Name].Problems(versions) {
			finding := Finding{Severity: Error, Kind: problem.Kind, Subject: problem.Subject, Message: problem.Message}
			if problem.Warning {
				finding.Severity = Warning
			}
			findings = append(findings, finding)
		}
	}
	for _, unread := range s.Unread {
		findings = append(findings, Finding{Severity: Warning, Kind: kindUnread, Message: unread})
	}
	return findings
}

// TopicFindings lists the settings of a registry's topics that can lose data, and
// reports whether each topic has the one partition that a replay needs.
func TopicFindings(ctx context.Context, cluster Cluster) (findings []Finding, replayable bool, err error) {
	client, err := kgo.NewClient(cluster.Kafka...)
	if err != nil {
		return nil, false, err
	}
	defer client.Close()
	description, err := describeTopic(ctx, client, cluster.Topic)
	if err != nil {
		return nil, false, err
	}
	findings, replayable = description.findings(), description.partitions == 1
	for _, kind := range sidestate.Kinds {
		description, err := describeTopic(ctx, client, cluster.topicOf(kind))
		if errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.TopicAuthorizationFailed) {
			continue
		} else if err != nil {
			return nil, false, err
		}
		for _, finding := range description.findings() {
			finding.Message = fmt.Sprintf("in topic %s, which holds the %s: %s", cluster.topicOf(kind), kind.Name, finding.Message)
			findings = append(findings, finding)
		}
		replayable = replayable && description.partitions == 1
	}
	return findings, replayable, nil
}

// findTopic fails with Kafka's error for a topic that is missing or forbidden.
func findTopic(ctx context.Context, client *kgo.Client, topic string) error {
	metadata, err := kadm.NewClient(client).Metadata(ctx, topic)
	return cmp.Or(err, metadata.Topics[topic].Err)
}

type topicDescription struct {
	brokers, partitions, replicas, inSync int
	settings                              map[string]string
}

// describeTopic counts the brokers even if the topic is missing.
func describeTopic(ctx context.Context, client *kgo.Client, topic string) (topicDescription, error) {
	admin := kadm.NewClient(client)
	metadata, err := admin.Metadata(ctx, topic)
	detail := metadata.Topics[topic]
	d := topicDescription{
		brokers: len(metadata.Brokers), partitions: len(detail.Partitions),
		replicas: len(detail.Partitions[0].Replicas), inSync: len(detail.Partitions[0].ISR), settings: make(map[string]string),
	}
	if err = cmp.Or(err, detail.Err); err != nil {
		return d, fmt.Errorf("describing topic %s: %w", topic, err)
	}
	resources, err := admin.DescribeTopicConfigs(ctx, topic)
	for _, resource := range resources {
		err = cmp.Or(err, resource.Err)
		for _, config := range resource.Configs {
			d.settings[config.Key] = config.MaybeValue()
		}
	}
	if err != nil {
		return d, fmt.Errorf("reading the settings of topic %s: %w", topic, err)
	}
	return d, nil
}

func (d topicDescription) findings() []Finding {
	var findings []Finding
	add := func(unsafe bool, severity Severity, format string, args ...any) {
		if unsafe {
			findings = append(findings, Finding{Severity: severity, Kind: kindSetting, Message: fmt.Sprintf(format, args...)})
		}
	}
	policy := d.settings["cleanup.policy"]
	minInSync, _ := strconv.Atoi(d.settings["min.insync.replicas"])
	add(d.partitions != 1, Error, "the topic has %d partitions, which leaves its records without an order; it needs exactly one", d.partitions)
	add(policy != "compact", Error, "cleanup.policy=%s lets Kafka delete old records, so that schemas or keys are lost; set it to compact", policy)
	add(d.replicas > 1 && d.settings["unclean.leader.election.enable"] == "true", Error,
		"unclean.leader.election.enable=true can drop acknowledged schemas; set it to false")
	add(d.replicas < min(safeReplicas, d.brokers), Warning, "the replication factor is %d in a cluster of %d brokers; raise it to %d",
		d.replicas, d.brokers, min(safeReplicas, d.brokers))
	add(d.replicas >= safeReplicas && minInSync == 1, Warning, "min.insync.replicas=1 acknowledges schemas that only one broker holds; set it to 2")
	add(d.inSync < d.replicas, Warning, "only %d of %d replicas are in sync", d.inSync, d.replicas)
	return findings
}
