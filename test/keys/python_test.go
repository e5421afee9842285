package keys

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/avro"
	"github.com/kanon/kanon/serde/rules/encrypt"
	"github.com/kanon/kanon/serde/rules/kms/localkms"
	"github.com/kanon/kanon/serde/rules/kms/vaultkms"
	"github.com/kanon/kanon/test/internal/kanontest"
	"github.com/kanon/kanon/test/internal/peers"
)

const customerSchema = `{"type":"record","name":"Customer","fields":[{"name":"name","type":"string"},{"name":"email","type":"string","confluent:tags":["PII"]}]}`

type customer struct {
	Name  string `avro:"name" json:"name"`
	Email string `avro:"email" json:"email"`
}

// TestPythonClient has each side create keys that the other must then use.
func TestPythonClient(t *testing.T) {
	v := startVault(t)
	settings := map[string]string{"secret": "a secret", "token.id": vaultToken}
	server := kanontest.Serve(t, "--kms-allow", "local-kms://")
	kanon(t, server.URL, "keys", "create", "shared", "local-kms", "id", "--shared", "--kms-prop", "secret=known to the registry alone")
	client, _ := connect(t, server.URL)
	executors, ruleSettings := serde.Executors(encrypt.New(client, localkms.Driver{}, vaultkms.Driver{})...), serde.RuleSettings(settings)
	serializer, err := avro.NewSerializer[customer](client, serde.UseLatest(), executors, ruleSettings)
	must(t, err)
	deserializer, err := avro.NewDeserializer[customer](client, executors, ruleSettings)
	must(t, err)

	const (
		field   = `"domainRules":[{"type":"ENCRYPT","tags":["PII"]`
		payload = `"encodingRules":[{"type":"ENCRYPT_PAYLOAD"`
		local   = `"encrypt.kek.name":"KEK","encrypt.kms.type":"local-kms","encrypt.kms.key.id":"id"`
	)
	record, frames := customer{"Ada", "ada@example.com"}, map[string][]byte{}
	for name, rule := range map[string]struct{ start, params string }{
		"gcm":      {field, local},
		"gcm128":   {field, local + `,"encrypt.dek.algorithm":"AES128_GCM"`},
		"siv":      {field, local + `,"encrypt.dek.algorithm":"AES256_SIV"`},
		"rotating": {field, local + `,"encrypt.dek.expiry.days":"30"`},
		"payload":  {payload, local},
		"shared":   {field, `"encrypt.kek.name":"shared"`},
		"vault":    {field, `"encrypt.kek.name":"KEK","encrypt.kms.type":"hcvault","encrypt.kms.key.id":"` + v.keyID + `"`},
	} {
		for _, topic := range []string{"python-first-" + name, "kanon-first-" + name} {
			params := strings.Replace(rule.params, "KEK", topic, 1)
			body := fmt.Sprintf(`{"schema":%q,"ruleSet":{%s,"name":"seal","kind":"TRANSFORM","mode":"WRITEREAD","params":{%s}}]}}`, customerSchema, rule.start, params)
			post(t, server.URL+"/subjects/"+topic+"-value/versions", body, nil, "Content-Type", "application/json")
			frames[topic] = nil
		}
		frames["kanon-first-"+name], err = serializer.Serialize(t.Context(), "kanon-first-"+name, &record)
		must(t, err)
	}

	request, err := json.Marshal(map[string]any{"url": server.URL, "settings": settings, "record": record, "frames": frames})
	must(t, err)
	var failure bytes.Buffer
	python := exec.Command(peers.KMSPython(t), "testdata/encrypt.py")
	python.Stdin, python.Stderr = bytes.NewReader(request), &failure
	output, err := python.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, &failure)
	}
	var replies map[string]struct {
		Frame []byte
		Read  customer
	}
	must(t, json.Unmarshal(output, &replies))
	for topic, ours := range frames {
		reply := replies[topic]
		read, err := deserializer.Deserialize(t.Context(), topic, reply.Frame)
		if err != nil || *read != record || reply.Read != record {
			t.Errorf("%s: Kanon read %+v (%v), and Python %+v", topic, read, err, reply.Read)
		}
		if bytes.Contains(reply.Frame, []byte(record.Email)) || bytes.Contains(ours, []byte(record.Email)) {
			t.Errorf("%s: a record is in the clear", topic)
		}
	}
	if !bytes.Equal(frames["kanon-first-siv"], replies["kanon-first-siv"].Frame) {
		t.Error("the deterministic algorithm gave different bytes")
	}
}
