package console

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/kanon/kanon/internal/base/properties"
	"github.com/kanon/kanon/registry/registrytest"
	"github.com/kanon/kanon/serde"
)

func TestRegistryCredentials(t *testing.T) {
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Path == "/token" {
			fmt.Fprintf(w, `{"access_token":"for-%s"}`, r.FormValue("scope"))
			return
		}
		seen := r.Header.Get("Authorization")
		if user, password, ok := r.BasicAuth(); ok {
			seen = user + ":" + password
		}
		fmt.Fprintf(w, `{"schema":%q}`, seen+r.Header.Get("Target-Sr-Cluster")+r.Header.Get("Team"))
	}))
	defer registry.Close()
	kafka := map[string]string{"sasl.jaas.config": `org.apache.kafka.common.security.plain.PlainLoginModule required username="u" password='p q';`}
	for want, values := range map[string]map[string]string{
		"a:b:c":         {"basic.auth.credentials.source": "USER_INFO", "schema.registry.basic.auth.user.info": "a:b:c"},
		"u:p q":         {"basic.auth.credentials.source": "SASL_INHERIT"},
		"Bearer tlsrc1": {"bearer.auth.token": "t", "bearer.auth.logical.cluster": "lsrc1"},
		"rides":         {"request.header.Team": "rides"},
		"Bearer for-read": {
			"bearer.auth.credentials.source": "OAUTHBEARER", "bearer.auth.issuer.endpoint.url": registry.URL + "/token",
			"bearer.auth.client.id": "me", "bearer.auth.client.secret": "s", "bearer.auth.scope": "read",
		},
	} {
		values["schema.registry.url"] = registry.URL
		p := properties.New(values)
		client, err := NewRegistryClient(p, kafka)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := client.SchemaByID(t.Context(), 1); err != nil || got.Source.Text != want || len(p.Unread()) > 0 {
			t.Errorf("want %q: got %+v, %v, with %v unread", want, got, err, p.Unread())
		}
	}
}

func TestPlainTypes(t *testing.T) {
	for _, test := range []struct{ class, text, hex string }{
		{"String", "é", "c3a9"}, {"Boolean", "true", "01"}, {"Bytes", "a", "61"}, {"Short", "-2", "fffe"}, {"Integer", "258", "00000102"},
		{"Long", "-9223372036854775808", "8000000000000000"}, {"Float", "0.1", "3dcccccd"}, {"Double", "-2.0", "c000000000000000"},
	} {
		plain := readPlainClass(properties.New(map[string]string{"k": test.class + "Serializer"}), "k", "Serializer")
		data, err := plain.serialize(test.text)
		if text, _ := plain.deserialize(nil, data); err != nil || fmt.Sprintf("%x", data) != test.hex || string(text) != test.text {
			t.Errorf("%s %s: %x, %s, %v", test.class, test.text, data, text, err)
		}
	}
	if data, err := (&plainClass{plainTypes["Short"], "Short"}).serialize("32768"); err == nil {
		t.Errorf("a number too large became %x", data)
	}
}

func listOf(inner string) *plainClass {
	return readPlainClass(properties.New(map[string]string{
		"key.deserializer": "ListDeserializer", "key.deserializer.default.list.key.serde.inner": "org.apache.kafka.common.serialization.Serdes$" + inner + "Serde",
	}), "key.deserializer", "Deserializer")
}

func TestLists(t *testing.T) {
	for _, test := range []struct{ inner, data, want string }{
		{"String", "\x01" + "\x00\x00\x00\x02" + "\x00\x00\x00\x01a" + "\xff\xff\xff\xff", "[a, null]"},
		{"Short", "\x00" + "\x00\x00\x00\x01\x00\x00\x00\x00" + "\x00\x00\x00\x02" + "\x00\x07", "[null, 7]"},
		{"Bytes", "\x01" + "\x00\x00\x00\x01" + "\x00\x00\x00\x02a\n", `[a\x0A]`},
	} {
		if got, err := listOf(test.inner).deserialize(nil, []byte(test.data)); err != nil || string(got) != test.want {
			t.Errorf("got %s, %v, want %s", got, err, test.want)
		}
		if got, err := listOf(test.inner).deserialize(nil, []byte(test.data[:len(test.data)-1])); err == nil {
			t.Errorf("%s cut short gave %s", test.want, got)
		}
	}
}

func FuzzList(f *testing.F) {
	f.Add([]byte("\x01\x00\x00\x00\x01\x00\x00\x00\x01a"))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, inner := range []string{"String", "Long"} {
			if text, err := listOf(inner).deserialize(nil, data); err == nil && (text[0] != '[' || len(text) > 30*len(data)) {
				t.Errorf("%x gave %q", data, text)
			}
		}
	})
}

func TestInheritedPassword(t *testing.T) {
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		fmt.Fprintf(w, "[%q,%q]", user, password)
	}))
	defer registry.Close()
	client, err := NewRegistryClient(
		properties.New(map[string]string{"schema.registry.url": registry.URL, "basic.auth.credentials.source": "SASL_INHERIT"}),
		map[string]string{"sasl.jaas.config": `PlainLoginModule required username=app password="a\"b\\";`})
	if err != nil {
		t.Fatal(err)
	}
	if got, err := client.SR().Subjects(t.Context()); err != nil || strings.Join(got, " ") != `app a"b\` {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestJSONOnATerminal(t *testing.T) {
	got := (&printer{escape: true}).escapedJSON([]byte("\"é\\n\u009b\x7f\u202e\""), 0)
	if want := `"é\n\u009b\u007f\u202e"`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// FuzzLine checks that the parts of a line that is accepted make it up again.
func FuzzLine(f *testing.F) {
	f.Add("a:1,b:2\tkey\t{}")
	f.Add("\t\t\t")
	format := readLineFormat(properties.New(map[string]string{"parse.key": "true", "parse.headers": "true"}))
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := format.parse([]byte(text))
		if err != nil {
			return
		}
		var pairs []string
		for _, header := range parsed.headers {
			pairs = append(pairs, header.Key+":"+string(header.Value))
		}
		headers, rest, _ := strings.Cut(text, "\t")
		if strings.Join(pairs, ",") != strings.TrimRight(headers, ",") || string(parsed.key)+"\t"+string(parsed.value) != rest {
			t.Errorf("%q became %q, %q, %q", text, pairs, parsed.key, parsed.value)
		}
	})
}

func TestTheToolsFollowAssociations(t *testing.T) {
	kanon := registrytest.Start(t)
	client, err := serde.NewClient(kanon.URL)
	if err != nil {
		t.Fatal(err)
	}
	const association = `{"resourceName":"t","resourceNamespace":"c1","resourceId":"1","associations":[{"schema":{"schema":"\"int\""}}]}`
	if err := client.SR().Do(t.Context(), http.MethodPost, "/associations", json.RawMessage(association), nil); err != nil {
		t.Fatal(err)
	}
	config := Config{
		Topic: "t", Warn: t.Errorf,
		Properties: map[string]string{"schema.registry.url": kanon.URL, "use.latest.version": "true"},
		Kafka:      map[string]string{"bootstrap.servers": kanon.Broker},
	}
	if err := (Producer{Config: config, Input: strings.NewReader("7")}).Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	var printed strings.Builder
	_, err = Consumer{Config: config, Output: &printed, Offset: "earliest", MaxRecords: 1, Idle: -1}.Run(t.Context())
	if err != nil || printed.String() != "7\n" {
		t.Errorf("printed %q, %v", &printed, err)
	}
}
