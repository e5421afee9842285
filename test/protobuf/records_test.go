package protobuf

import (
	"bytes"
	"encoding/hex"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/kanon/kanon/schemas"
	format "github.com/kanon/kanon/schemas/protobuf"
	"github.com/kanon/kanon/test/internal/kanontest"
)

func TestWireVectors(t *testing.T) {
	type vector struct {
		Name, Type, Schema, Message, JSON, Hex string
		References                             []reference
	}
	for _, v := range readLines[vector](t, "wire.jsonl") {
		if v.Type != string(schemas.Protobuf) {
			continue
		}
		s, payload := parse(v.Schema, v.References), must(hex.DecodeString(v.Hex))[5:]
		codec, body, err := s.Select(payload)
		if err != nil || codec.Name() != v.Message {
			t.Fatalf("%s: %v", v.Name, err)
		}
		if got := string(must(codec.AppendJSON(nil, body, schemas.JSONOptions{}))); got != v.JSON {
			t.Errorf("%s prints as %s", v.Name, got)
		}
		if got := must(codec.AppendBody(bytes.Clone(codec.Selector()), []byte(v.JSON), schemas.JSONOptions{})); !bytes.Equal(got, payload) {
			t.Errorf("%s encodes as %x", v.Name, got)
		}
	}
}

// importsOf finds a public schema's imports, direct or not, by their file names.
func importsOf(file string) (references []reference) {
	for _, name := range must(format.Format{}.Names(string(must(os.ReadFile(file))))).Needed {
		found := filepath.Join(filepath.Dir(file), path.Base(name))
		references = append(append(references, reference{Name: name, Schema: string(must(os.ReadFile(found)))}), importsOf(found)...)
	}
	return references
}

func TestPublicSchemas(t *testing.T) {
	files := must(filepath.Glob(kanontest.Shared(t, "conformance", "real", "protobuf", "*", "*.proto")))
	if len(files) == 0 {
		t.Fatal("no schemas")
	}
	random := rand.New(rand.NewPCG(1, 1))
	for _, file := range files {
		t.Run(filepath.Base(filepath.Dir(file))+"/"+filepath.Base(file), func(t *testing.T) {
			references := importsOf(file)
			s := parse(string(must(os.ReadFile(file))), references)
			if parse(s.Canonical(), references).Canonical() != s.Canonical() {
				t.Error("the stored text changes when it is printed again")
			}
			if parse(s.Normalized(), references).Normalized() != s.Normalized() {
				t.Error("the normalized text changes when it is normalized again")
			}
			viaDescriptor := parse(must(s.Render("serialized")), references)
			compiled, err := compile(t, parse(s.Canonical(), references))
			if err != nil && !strings.Contains(err.Error(), "google/type/") {
				t.Fatalf("the stored text does not compile: %v", err)
			}
			for i := 0; err == nil && i < compiled.Messages().Len(); i++ {
				d := compiled.Messages().Get(i)
				body := must(must(s.Codec(string(d.FullName()))).Sample(random))
				text := must(must(viaDescriptor.Codec(string(d.FullName()))).AppendJSON(nil, body, schemas.JSONOptions{}))
				fromBody, fromText := dynamicpb.NewMessage(d), dynamicpb.NewMessage(d)
				if proto.Unmarshal(body, fromBody) != nil || protojson.Unmarshal(text, fromText) != nil {
					t.Fatalf("the runtime refuses %s", text)
				}
				// Printing sets proto2's defaults, so only proto3 comes back the same.
				if d.Syntax().String() == "proto3" && !proto.Equal(fromBody, fromText) {
					t.Errorf("%s is not %v", text, fromBody)
				}
			}
		})
	}
}
