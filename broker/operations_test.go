package broker

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/broker/internal/disk/simdisk"
)

// auditedTeams is teams with a trail of the topics that were named and hidden.
type auditedTeams struct {
	teams
	trail logBuffer
}

type auditedMember struct {
	Principal
	trail *logBuffer
}

func (a *auditedTeams) Password(ctx context.Context, user, password string) (Principal, error) {
	member, err := a.teams.Password(ctx, user, password)
	return auditedMember{member, &a.trail}, err
}

func (m auditedMember) Holds(topic string, right Right) bool {
	return teamMember{new(teams), m.Name()}.Allow(topic, right)
}

func (m auditedMember) Denied(request, topic string) { fmt.Fprintln(m.trail, m.Name(), request, topic) }

func metadataOf(topic string) *kmsg.MetadataRequest {
	return &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}, IncludeTopicAuthorizedOperations: true, AllowAutoTopicCreation: true}
}

func TestAuthorizedOperationsAreReportedAndHiddenTopicsAudited(t *testing.T) {
	access := new(auditedTeams)
	n := startNode(t, Config{Access: access, ProtectedTopics: []string{"own"}})
	n.createTopic("red", 1)
	n.createTopic("shared", 1)
	n.createTopic("own", 1)
	red, blue, root := n.wireAs("red"), n.wireAs("blue"), n.wireAs("root")
	check(t, red.commit("g", "shared", 0))
	named := func(bits int32) string { return fmt.Sprint(kadm.DecodeACLOperations(bits)) }
	onTopic := func(w wire, topic string) string {
		return named(w.do(metadataOf(topic)).(*kmsg.MetadataResponse).Topics[0].AuthorizedOperations)
	}
	onGroup := func(w wire) string {
		request := &kmsg.DescribeGroupsRequest{Groups: []string{"g"}, IncludeAuthorizedOperations: true}
		return named(w.do(request).(*kmsg.DescribeGroupsResponse).Groups[0].AuthorizedOperations)
	}
	onCluster := func(w wire) string {
		request := &kmsg.DescribeClusterRequest{EndpointType: 1, IncludeClusterAuthorizedOperations: true}
		return named(w.do(request).(*kmsg.DescribeClusterResponse).ClusterAuthorizedOperations)
	}
	equal(t, onTopic(red, "red"), "[READ WRITE DESCRIBE DESCRIBE_CONFIGS]")
	equal(t, onTopic(root, "red"), "[READ WRITE CREATE DELETE ALTER DESCRIBE DESCRIBE_CONFIGS ALTER_CONFIGS]")
	equal(t, onTopic(root, "own"), "[READ DESCRIBE DESCRIBE_CONFIGS]")
	equal(t, onGroup(red), "[READ DELETE DESCRIBE]")
	equal(t, onGroup(blue), "[DESCRIBE]")
	equal(t, onCluster(red), "[DESCRIBE DESCRIBE_CONFIGS IDEMPOTENT_WRITE]")
	equal(t, onCluster(root), "[CREATE DESCRIBE DESCRIBE_CONFIGS IDEMPOTENT_WRITE]")
	blue.do(&kmsg.MetadataRequest{}) // A listing names no topic.
	equal(t, access.denials.Load(), 0)
	equal(t, access.trail.String(), "")

	equal(t, onTopic(blue, "red"), "[]")
	equal(t, access.trail.String(), "blue Metadata red\n")
}

func TestAProtectedTopicCannotBeTakenBeforeItsFirstUse(t *testing.T) {
	n := startNode(t, Config{ProtectedTopics: []string{"_keys", "_own_*"}})
	outside, server := n.wire(), dialWire(t, n.Broker)
	for _, topic := range []string{"_keys", "_own_history"} {
		failsWith(t, outside.createTopic(topic, 1), kerr.TopicAuthorizationFailed)
		outside.do(metadataOf(topic))
		check(t, server.createTopic(topic, 1))
		_, err := outside.produce(topic, plainBatch("a=1"))
		failsWith(t, err, kerr.TopicAuthorizationFailed)
	}
	check(t, outside.createTopic("_keys2", 1))
}

func TestAskingForMoreReplicasIsLogged(t *testing.T) {
	n := startNode(t, Config{})
	n.createTopic("single", 1)
	equal(t, n.logs.String(), "")
	_, err := n.admin().CreateTopic(n.ctx, 1, 3, nil, "commands")
	check(t, err)
	mentions(t, n.logs, "level=WARN", "topic=commands replicas=3", "ksql.internal.topic.replicas")
}

func TestWriteFailureFollowsTheDisk(t *testing.T) {
	m := startMachine(t, nil)
	check(t, m.createTopic("t", 1))
	write := func() {
		_, err := m.produce("t", plainBatch("a="+strings.Repeat(".", 100)))
		failsWith(t, err, kerr.KafkaStorageError)
	}
	check(t, m.broker.WriteFailure("t"))
	m.disk.Schedule(simdisk.Fill, 1)
	write()
	mentions(t, m.broker.WriteFailure("t"), "no space left")
	m.disk.Heal()
	check(t, m.broker.WriteFailure("t"))
	m.disk.Schedule(simdisk.Fail, 2) // The write, then the sync.
	write()
	mentions(t, m.broker.WriteFailure("t"), "until the broker is restarted")
}
