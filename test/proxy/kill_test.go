package proxy

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/test/internal/kanontest"
)

// call reports whether a request succeeded, and decodes its answer.
func call(method, url, format, body string, answer any) bool {
	request, _ := http.NewRequest(method, url, strings.NewReader(body))
	request.Header.Set("Content-Type", "application/vnd.kafka."+format+".v2+json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		time.Sleep(5 * time.Millisecond)
		return false
	}
	defer response.Body.Close()
	return response.StatusCode/100 == 2 && (answer == nil || json.NewDecoder(response.Body).Decode(answer) == nil)
}

type place struct{ Partition, Offset int64 }

// ledger holds what producers were told, and what the consumer got.
type ledger struct {
	sync.Mutex
	acknowledged, delivered map[place]int64
}

func (l *ledger) counts() (acknowledged, missing int) {
	l.Lock()
	defer l.Unlock()
	for at := range l.acknowledged {
		if _, ok := l.delivered[at]; !ok {
			missing++
		}
	}
	return len(l.acknowledged), missing
}

func (l *ledger) produce(url string, number int64) {
	var answer struct {
		Offsets []struct {
			place
			Error *string
		}
	}
	body := fmt.Sprintf(`{"value_schema":"\"long\"","records":[{"partition":%d,"value":%d}]}`, number%3, number)
	if call(http.MethodPost, url+"/topics/t", "avro", body, &answer) && answer.Offsets[0].Error == nil {
		l.Lock()
		defer l.Unlock()
		l.acknowledged[answer.Offsets[0].place] = number
	}
}

// consume uses one instance until a call on it fails. Its reads are small, so most
// of what the proxy has fetched is still undelivered whenever it commits.
func (l *ledger) consume(url, name string, stop *atomic.Bool) {
	instance := url + "/consumers/g/instances/" + name
	ok := call(http.MethodPost, url+"/consumers/g", "json", `{"name":"`+name+`","format":"avro","auto.offset.reset":"earliest"}`, nil) &&
		call(http.MethodPost, instance+"/subscription", "json", `{"topics":["t"]}`, nil)
	for reads := 1; ok && !stop.Load(); reads++ {
		var records []struct {
			place
			Value int64
		}
		ok = call(http.MethodGet, instance+"/records?max_bytes=60", "avro", "", &records)
		l.Lock()
		for _, record := range records {
			l.delivered[record.place] = record.Value
		}
		l.Unlock()
		if ok && reads%5 == 0 {
			ok = call(http.MethodPost, instance+"/offsets", "json", "", nil)
		}
	}
}

func TestKillsLoseAndSkipNothing(t *testing.T) {
	kills := 4
	if kanontest.Full() {
		kills = 50
	}
	// A killed proxy's members stay in the group for their session timeout.
	server := kanontest.Serve(t, "--broker-setting", "group.min.session.timeout.ms=1000")
	client, err := kgo.NewClient(kgo.SeedBrokers(server.Broker))
	if err == nil {
		defer client.Close()
		_, err = kadm.NewClient(client).CreateTopic(t.Context(), 3, 1, nil, "t")
	}
	if err != nil {
		t.Fatal(err)
	}
	addr := kanontest.FreeAddr(t)
	url := "http://" + addr
	flags := []string{"--listen", addr, "--bootstrap-server", server.Broker, "--registry", server.URL, "--config", writeSettings(t, "consumer.session.timeout.ms=1500")}
	proxy := startProxy(t, url, flags...)

	l := &ledger{acknowledged: map[place]int64{}, delivered: map[place]int64{}}
	var numbers atomic.Int64
	var stopProducing, stopConsuming atomic.Bool
	var producers, consumer sync.WaitGroup
	defer func() {
		stopProducing.Store(true)
		stopConsuming.Store(true)
		producers.Wait()
		consumer.Wait()
	}()
	for range 8 {
		producers.Go(func() {
			for !stopProducing.Load() {
				l.produce(url, numbers.Add(1))
			}
		})
	}
	consumer.Go(func() {
		for n := 0; !stopConsuming.Load(); n++ {
			l.consume(url, fmt.Sprint(n), &stopConsuming)
		}
	})

	delivered := func() int {
		l.Lock()
		defer l.Unlock()
		return len(l.delivered)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range kills {
		goal := delivered() + 100 + random.IntN(400)
		proxy.Await(t, func() bool { return delivered() >= goal })
		proxy.Kill()
		proxy = startProxy(t, url, flags...)
	}
	stopProducing.Store(true)
	producers.Wait()
	proxy.Await(t, func() bool {
		_, missing := l.counts()
		return missing == 0
	})

	l.Lock()
	defer l.Unlock()
	for at, number := range l.acknowledged {
		if l.delivered[at] != number {
			t.Errorf("%d was acknowledged at %v, which holds %d", number, at, l.delivered[at])
		}
	}
	places := map[int64]place{}
	for at, number := range l.delivered {
		if other, twice := places[number]; twice {
			t.Errorf("%d was sent once, and is at both %v and %v", number, at, other)
		}
		places[number] = at
	}
	t.Logf("%d kills, %d records acknowledged, %d delivered", kills, len(l.acknowledged), len(l.delivered))
}
