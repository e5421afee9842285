//go:build unix

package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/registry/registrytest"
)

func TestAClosedPipeLetsTheConsumerLeaveItsGroup(t *testing.T) {
	server := registrytest.Start(t)
	client, err := kgo.NewClient(kgo.SeedBrokers(server.Broker), kgo.AllowAutoTopicCreation())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if err := client.ProduceSync(t.Context(), &kgo.Record{Topic: "t", Value: []byte("unread")}).FirstErr(); err != nil {
		t.Fatal(err)
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	reader.Close()
	defer writer.Close()

	var stderr strings.Builder
	consume := exec.CommandContext(t.Context(), "kanon", "consume", "--bootstrap-server", server.Broker, "--registry", server.URL,
		"--topic", "t", "--group", "g", "--from-beginning", "--value-deserializer", "StringDeserializer")
	consume.Stdout, consume.Stderr = writer, &stderr
	if err := consume.Run(); consume.ProcessState.ExitCode() != statusClosedPipe || stderr.Len() > 0 {
		t.Errorf("the run ended with %v and %q", err, &stderr)
	}
	admin := kadm.NewClient(client)
	if groups, err := admin.DescribeGroups(t.Context(), "g"); err != nil || len(groups["g"].Members) > 0 {
		t.Errorf("the group has the members %v: %v", groups["g"].Members, err)
	}
	offsets, err := admin.FetchOffsets(t.Context(), "g")
	if committed, _ := offsets.Lookup("t", 0); err != nil || committed.At > 0 {
		t.Errorf("the offset %d was committed although nothing was printed: %v", committed.At, err)
	}
}
