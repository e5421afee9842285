package backup

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/internal/client/remote"
	rt "github.com/kanon/kanon/internal/testkit/remotetest"
	"github.com/kanon/kanon/registry/registrytest"
)

// schemaLine returns the line of a subject's first version. The key and the
// value may have further members.
func schemaLine(subject string, id int, schema, inKey, inValue string) string {
	line, _ := json.Marshal(kanonapi.Record{
		Key:   new(fmt.Sprintf(`{"keytype":"SCHEMA","subject":%q,"version":1,"magic":1%s}`, subject, inKey)),
		Value: new(fmt.Sprintf(`{"subject":%q,"version":1,"id":%d,"schema":%q%s}`, subject, id, schema, inValue)),
	})
	return string(line) + "\n"
}

func associationLine(subject string) string {
	return string(encode(portable(associationRecord(rt.Association(subject, subject))))) + "\n"
}

func mustRead(t *testing.T, lines string) *State {
	t.Helper()
	state, err := FromLines(strings.NewReader(lines), "file", false)
	rt.Must(t, err)
	return state
}

func linesOf(t *testing.T, state *State) string {
	t.Helper()
	var lines bytes.Buffer
	rt.Must(t, state.WriteLines(&lines))
	return lines.String()
}

func requireError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestAStateSurvivesEveryKindOfMove(t *testing.T) {
	ctx, first, second := t.Context(), registrytest.Start(t), registrytest.Start(t)
	from, to := rt.Client(t, first.URL), rt.Client(t, second.URL)
	// Together these take several parts, and the first is above Kafka's default limit.
	for i, size := range []int{1100 << 10, 300 << 10, 300 << 10, 1} {
		rt.Register(t, from, remote.Version{Subject: fmt.Sprint("s", i), Schema: fmt.Sprintf(`{"type":"fixed","name":"F%d","size":1,"doc":"%s"}`, i, strings.Repeat("x", size))})
	}
	for _, permanent := range []bool{false, true} {
		_, err := from.DeleteSubject(ctx, "s3", permanent)
		rt.Must(t, err)
	}
	rt.Must(t, from.SetStrict(ctx, "s0", true))
	key := rt.AddKey(t, from, "s0")

	state, err := FromRegistry(ctx, from)
	rt.Must(t, err)
	kafka := []kgo.Opt{kgo.SeedBrokers(first.Broker)}
	moved := Cluster{Kafka: kafka, Topic: "moved", SideTopics: map[string]string{"keys": "moved-keys"}}
	rt.Must(t, state.ToTopics(ctx, moved, rt.NoProgress))
	state, err = FromTopics(ctx, moved)
	rt.Must(t, err)
	state = mustRead(t, linesOf(t, state))
	rt.Must(t, state.ToRegistry(ctx, to, rt.NoProgress))

	want, _ := from.Revision(ctx)
	if got, err := to.Revision(ctx); err != nil || *got != *want {
		t.Errorf("the copy's revision is %d, and the original's %d", *got, *want)
	}
	if got, err := to.DEK(ctx, key.DEKID, false); err != nil || !reflect.DeepEqual(got, key) {
		t.Errorf("the copy has the key %+v, %v; want %+v", got, err, key)
	}
	if id := rt.Register(t, to, remote.Version{Subject: "fresh", Schema: `"int"`}); id != 5 {
		t.Errorf("a new schema got the ID %d, want 5", id)
	}
	requireError(t, state.ToRegistry(ctx, to, rt.NoProgress), "not empty")
	requireError(t, state.ToRegistry(ctx, rt.Behind(t, second.URL, rt.NotKanon), rt.NoProgress), "is not Kanon")
}

// stateInParts has three versions that each take a part of a restore.
func stateInParts(t *testing.T, word string) *State {
	lines := `{"key":"{\"keytype\":\"MODE\",\"magic\":0}","value":"{\"mode\":\"READONLY\"}"}` + "\n"
	for id := 1; id <= 3; id++ {
		lines += schemaLine(fmt.Sprint("s", id), id, strings.Repeat(word, partBytes*2/3), "", "")
	}
	return mustRead(t, lines)
}

func TestARestoreThatBrokeOffIsFinished(t *testing.T) {
	server := registrytest.Start(t)
	client, kafka := rt.Client(t, server.URL), []kgo.Opt{kgo.SeedBrokers(server.Broker)}
	state, other := stateInParts(t, "x"), stateInParts(t, "y")
	for name, target := range map[string]struct {
		restore func(*State, context.Context, Progress) error
		read    func() (*State, error)
	}{
		"registry": {
			func(s *State, ctx context.Context, progress Progress) error {
				return s.ToRegistry(ctx, client, progress)
			},
			func() (*State, error) { return FromRegistry(t.Context(), client) },
		},
		"topic": {
			func(s *State, ctx context.Context, progress Progress) error {
				return s.ToTopics(ctx, Cluster{Kafka: kafka, Topic: "copy"}, progress)
			},
			func() (*State, error) { return FromTopics(t.Context(), Cluster{Kafka: kafka, Topic: "copy"}) },
		},
	} {
		ctx, interrupt := context.WithCancel(t.Context())
		requireError(t, target.restore(state, ctx, func(string, int64, int64) { interrupt() }), "run the command again")
		interrupt()
		requireError(t, target.restore(other, t.Context(), rt.NoProgress), "not empty")
		for range 2 {
			rt.Must(t, target.restore(state, t.Context(), rt.NoProgress))
			restored, err := target.read()
			if rt.Must(t, err); linesOf(t, restored) != linesOf(t, state) {
				t.Errorf("the %s differs from the backup", name)
			}
		}
	}
}

func TestARegistryInUseIsNotTakenForARestoreThatBrokeOff(t *testing.T) {
	kept := schemaLine("kept", 1, `"int"`, "", "")
	removed := schemaLine("removed", 2, `"long"`, "", "") +
		`{"key":"{\"keytype\":\"SCHEMA\",\"subject\":\"removed\",\"version\":1,\"magic\":1}","value":null}`
	_, err := mustRead(t, kept+schemaLine("other", 2, `"float"`, "", "")).remaining(mustRead(t, kept+removed), "it")
	requireError(t, err, "not empty")
}

func TestABadLineIsNamed(t *testing.T) {
	good := schemaLine("a", 1, `"int"`, "", "")
	for bad, want := range map[string]string{
		good[:len(good)/2]:                        "file:3: the line is not a whole JSON object",
		`{"key":"{}"}`:                            "file:3: the key or the value is missing",
		`{"key":{},"value":null}`:                 "file:3: the key or the value is missing or not a string",
		`{"key":"` + "\xe9" + `"}`:                "file:3: the line is not UTF-8",
		`{"kind":"moons","key":"","value":null}`:  `file:3: the kind "moons" is unknown`,
		`{"kind":"keys","key":"{}","value":"{}"}`: `file:3: among the keys`,
		`{"key":"not JSON","value":"text"}`:       `file:3: key "not JSON"`,
	} {
		state, err := FromLines(strings.NewReader("\ufeff"+good+"\r\n"+bad), "file", false)
		if err == nil {
			err = state.Restorable("file")
		}
		requireError(t, err, want)
	}
	requireError(t, mustRead(t, "\n").Restorable("file"), "holds no records")
}

func TestRedpandasLosersStayOutAtAnyOffset(t *testing.T) {
	winner := schemaLine("winner", 1, `"int"`, `,"seq":0,"node":1`, "")
	loser := schemaLine("loser", 2, `"long"`, `,"seq":0,"node":2`, "")
	later := schemaLine("later", 2, `"float"`, `,"seq":2,"node":2`, "")
	lines := linesOf(t, mustRead(t, winner+loser+later))
	if again := mustRead(t, lines); strings.Contains(lines, "loser") || strings.Contains(lines, "seq") || again.Stats().Versions != 2 {
		t.Errorf("got the backup %s", lines)
	}
	if _, err := FromLines(strings.NewReader(winner+later), "file", false); !errors.Is(err, ErrMoved) {
		t.Errorf("got %v, want ErrMoved", err)
	}
	if state, err := FromLines(strings.NewReader(winner+later), "file", true); err != nil || state.Stats().Versions != 2 {
		t.Errorf("ignoring seq gave %v", err)
	}
}

func TestFindingsInAState(t *testing.T) {
	state := mustRead(t, schemaLine("fine", 1, `"int"`, "", "")+"\n"+
		schemaLine("clash", 1, `"long"`, "", "")+
		schemaLine("dangling", 2, `"X"`, "", `,"references":[{"name":"X","subject":"x","version":1}]`)+
		schemaLine("broken", 3, `{`, "", "")+
		`{"key":null,"value":"?"}`+"\n"+associationLine("fine")+associationLine("nowhere"))
	var got []string
	for _, finding := range state.Findings() {
		got = append(got, fmt.Sprint(finding.Line, " ", finding.Kind))
	}
	if want := "3 clashing ID, 4 dangling reference, 5 unparsable schema, 6 unreadable record, 0 dangling association"; strings.Join(got, ", ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}

func TestUnsafeTopics(t *testing.T) {
	kafka := []kgo.Opt{kgo.SeedBrokers(registrytest.Start(t).Broker)}
	client, err := kgo.NewClient(kafka...)
	rt.Must(t, err)
	defer client.Close()
	_, err = kadm.NewClient(client).CreateTopic(t.Context(), 2, 1, nil, "careless")
	rt.Must(t, err)
	if findings, replayable, err := TopicFindings(t.Context(), Cluster{Kafka: kafka, Topic: "careless"}); len(findings) != 2 || replayable {
		t.Errorf("got %v, %v; want the partitions and the policy", findings, err)
	}
	if findings, replayable, err := TopicFindings(t.Context(), Cluster{Kafka: kafka, Topic: "_schemas"}); len(findings) != 0 || !replayable {
		t.Errorf("got %v, %v for Kanon's own topic", findings, err)
	}
	requireError(t, mustRead(t, schemaLine("a", 1, `"int"`, "", "")).ToTopics(t.Context(), Cluster{Kafka: kafka, Topic: "careless"}, rt.NoProgress), "2 partitions")

	cluster := topicDescription{brokers: 3, partitions: 1, replicas: 3, inSync: 2, settings: map[string]string{
		"cleanup.policy": "compact,delete", "min.insync.replicas": "1", "unclean.leader.election.enable": "true",
	}}
	if findings := cluster.findings(); len(findings) != 4 {
		t.Errorf("got %v, want four findings", findings)
	}
}

func FuzzBackupOfAnyDumpIsStable(f *testing.F) {
	f.Add(schemaLine("a", 1, `"int"`, `,"seq":0`, `,"deleted":true`))
	f.Add(`{"key":"{\"keytype\":\"CONFIG\",\"magic\":0}","value":"{\"compatibilityLevel\":\"FULL\"}"}`)
	f.Fuzz(func(t *testing.T, lines string) {
		state, err := FromLines(strings.NewReader(lines), "file", false)
		if err != nil {
			return
		}
		once := linesOf(t, state)
		if twice := linesOf(t, mustRead(t, once)); once != twice {
			t.Errorf("first %s, then %s", once, twice)
		}
	})
}
