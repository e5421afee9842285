package server_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kanon/kanon/broker"
	"github.com/kanon/kanon/registry/server"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// dataDir is a data directory that a test damages.
type dataDir struct {
	t    *testing.T
	path string
}

// copyOf returns the files as they are now, which is what a kill would leave.
func copyOf(t *testing.T, path string) dataDir {
	t.Helper()
	d := dataDir{t, t.TempDir()}
	must(t, os.CopyFS(d.path, os.DirFS(path)))
	return d
}

func (d dataDir) config() server.Config {
	return server.Config{Broker: server.BrokerConfig{Dir: d.path}}
}

func (d dataDir) each(pattern string, change func(path string) error) {
	d.t.Helper()
	paths, _ := filepath.Glob(filepath.Join(d.path, pattern))
	if len(paths) == 0 {
		d.t.Fatalf("nothing matches %s", pattern)
	}
	for _, path := range paths {
		must(d.t, change(path))
	}
}

func empty(path string) error { return os.Truncate(path, 0) }

func flipMiddle(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	data[len(data)/2] ^= 1
	return os.WriteFile(path, data, 0o600)
}

// salvaged requires that a start is refused, also after a dry run, and then salvages.
func (d dataDir) salvaged() *server.SalvageReport {
	d.t.Helper()
	found, err := server.Salvage(d.t.Context(), d.config(), true)
	must(d.t, err)
	_, err = server.Start(d.t.Context(), d.config())
	if len(found.Damage) == 0 || !errors.Is(err, broker.ErrDamaged) || !strings.Contains(err.Error(), "kanon salvage") {
		d.t.Fatalf("a dry run found %v, and the start gave %v", found.Damage, err)
	}
	report, err := server.Salvage(d.t.Context(), d.config(), false)
	must(d.t, err)
	again, err := server.Salvage(d.t.Context(), d.config(), false)
	if err != nil || len(again.Damage) > 0 {
		d.t.Fatalf("a second salvage gave %+v, %v", again, err)
	}
	return report
}

func fixedOf(size int) string {
	return schemaBody(fmt.Sprintf(`{"type":"fixed","name":"F","size":%d}`, size))
}

func TestDamageIsRefusedAndSalvagedWithoutReusingAnID(t *testing.T) {
	live := t.TempDir()
	r := start(t, dataDir{t, live}.config())
	early := copyOf(t, live)
	for i := 1; i <= 30; i++ {
		r.want(fmt.Sprintf("POST /subjects/s%d/versions", i), fixedOf(i), 200)
	}
	r.want("PUT /mode/:.eu:imported", `{"mode":"IMPORT"}`, 200)
	r.want("POST /subjects/:.eu:imported/versions", schemaBody(`"int"`, `"id":500000`), 200)
	client := kafkaClient(t, r.BrokerAddr(), kgo.AllowAutoTopicCreation(), kgo.DefaultProduceTopic("orders"))
	for range 3 {
		must(t, client.ProduceSync(t.Context(), kgo.StringRecord("an order")).FirstErr())
	}
	const schemasLog = "topics/_schemas-*/0/*.log"
	for name, c := range map[string]struct {
		damage   func(d dataDir)
		subjects int
	}{
		"an emptied journal": {func(d dataDir) { d.each("journal/*", empty) }, 31},
		"an older journal, without watermarks": {func(d dataDir) {
			d.each("watermarks", os.Remove)
			d.each("journal", os.RemoveAll)
			d.each(".", func(dir string) error { return os.CopyFS(dir+"/journal", os.DirFS(early.path+"/journal")) })
		}, 31},
		"a flipped bit, without index or watermarks": {func(d dataDir) {
			d.each(schemasLog, flipMiddle)
			d.each("topics/_schemas-*/0/*.index", os.Remove)
			d.each("watermarks", os.Remove)
		}, 30},
		"an emptied log and index": {func(d dataDir) { d.each("topics/_schemas-*/0/*", empty) }, 0},
		"a missing topic and a flipped ceiling": {func(d dataDir) {
			d.each("topics/_schemas-*", os.RemoveAll)
			d.each("id-ceilings", flipMiddle)
		}, 0},
		"a flipped bit in a user's topic": {func(d dataDir) { d.each("topics/orders-*/0/*.log", flipMiddle) }, 31},
	} {
		t.Run(name, func(t *testing.T) {
			d := copyOf(t, live)
			c.damage(d)
			d.salvaged()
			r := start(t, d.config())
			subjects := r.want("GET /subjects?subjectPrefix=:*:", "", 200).body
			if got := strings.Count(subjects, `"`) / 2; got != c.subjects {
				t.Errorf("%d subjects are left, want %d: %s", got, c.subjects, subjects)
			}
			for subject, highest := range map[string]int{"next": 30, ":.eu:next": 500000} {
				var registered struct{ ID int }
				must(t, json.Unmarshal([]byte(r.want("POST /subjects/"+subject+"/versions", fixedOf(99), 200).body), &registered))
				if registered.ID <= highest {
					t.Errorf("%s got ID %d, and IDs had reached %d", subject, registered.ID, highest)
				}
			}
			ends, err := kadm.NewClient(kafkaClient(t, r.BrokerAddr())).ListEndOffsets(t.Context(), "orders")
			if err != nil || ends["orders"][0].Offset != 3 {
				t.Errorf("the orders end at %+v (%v)", ends, err)
			}
		})
	}
}

func TestAReleasedDirectoryIsSoundAndCanBeSalvaged(t *testing.T) {
	d := copyOf(t, "../../testdata/releases/data-directory-1")
	report, err := server.Salvage(t.Context(), d.config(), false)
	if err != nil || len(report.Damage) > 0 {
		t.Fatalf("got %+v, %v", report, err)
	}
	d.each("topics/_schemas-*/0/*.log", flipMiddle)
	report = d.salvaged()
	if !report.Estimated || report.HighestIDs["."] <= 2 {
		t.Errorf("got %+v", report)
	}
	d.each("damaged/*/topics/_schemas-*/0/*.log", flipMiddle)
}
