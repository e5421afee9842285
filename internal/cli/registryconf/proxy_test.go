package registryconf

import (
	"maps"
	"strings"
	"testing"
)

func TestReadProxy(t *testing.T) {
	got, err := ReadProxy(save(t,
		"\ufefflisteners=http://0.0.0.0:8090\r", "", "advertised.listeners=https://other:1,http://rest-1:80\r",
		"bootstrap.servers=a:9092", "producer.bootstrap.servers=b:9092",
		"consumer.request.timeout.ms=5", "producer.linger.ms=2", "dos.filter.enabled=false"))
	if err != nil {
		t.Fatal(err)
	}
	if got.Listen != "0.0.0.0:8090" || got.TLS || got.AdvertiseURL != "http://rest-1:80" {
		t.Errorf("got %+v", got)
	}
	const brokers = "bootstrap.servers"
	if got.Admin[brokers] != "a:9092" || got.Consumer[brokers] != "a:9092" || got.Producer[brokers] != "b:9092" {
		t.Errorf("got %+v", got)
	}
	want := map[string]string{"consumer.request.timeout.ms": "5", "producer.linger.ms": "2", "dos.filter.enabled": "false"}
	if !maps.Equal(got.Others, want) {
		t.Errorf("other settings: %q, want %q", got.Others, want)
	}
}

func TestReadProxyRefusesProtectionsWithoutEffect(t *testing.T) {
	for _, line := range []string{
		"authentication.method=BASIC", "api.endpoints.allowlist=api.v3.*", "api.endpoints.blocklist=api.v2.*",
		"kafka.rest.resource.extension.class=a.B", "rate.limit.enable=true", "api.v3.produce.rate.limit.enabled=TRUE",
		"dos.filter.enabled=true", "csrf.prevention.enable=true",
	} {
		name, _, _ := strings.Cut(line, "=")
		_, err := ReadProxy(save(t, line))
		if err == nil || !strings.Contains(err.Error(), name+" would have no effect") {
			t.Errorf("%s gave %v", line, err)
		}
	}
}
