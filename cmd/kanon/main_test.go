package main

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kanon/kanon/internal/testkit/fixture"
	"github.com/kanon/kanon/registry/registrytest"
)

func TestMain(m *testing.M) {
	if _, linked := linkNames[filepath.Base(os.Args[0])]; linked {
		main()
	}
	testscript.Main(m, map[string]func(){"kanon": main})
}

// TestScripts runs each file of testdata/script against a server of its own.
// Scripts see these variables:
//
//	REGISTRY, BROKER  that server, which is also every command's default
//	REGISTRY_HOST     REGISTRY without its scheme
//	EXAMPLES          the folder of example schemas and records
//	TESTDATA          the top-level testdata folder
//	NOWHERE           a loopback address on which nothing listens
//
// The command "serve NAME" starts another server, as NAME_REGISTRY and NAME_BROKER,
// and "replace FILE OLD NEW" edits a file.
func TestScripts(t *testing.T) {
	examples, err := filepath.Abs("../../schemas/examples")
	if err != nil {
		t.Fatal(err)
	}
	type testKey struct{}
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join("testdata", "script"),
		Setup: func(env *testscript.Env) error {
			t := env.T().(testing.TB)
			env.Values[testKey{}] = t
			server := registrytest.Start(t)
			env.Vars = append(env.Vars, "REGISTRY="+server.URL, "KANON_REGISTRY="+server.URL,
				"BROKER="+server.Broker, "KANON_BOOTSTRAP_SERVER="+server.Broker,
				"REGISTRY_HOST="+strings.TrimPrefix(server.URL, "http://"), "EXAMPLES="+examples,
				"TESTDATA="+fixture.Path(t), "NOWHERE="+refusingAddress(t),
				// The race detector would otherwise sleep for a second at each exit.
				"GORACE=atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status": requireStatus,
			"replace": func(script *testscript.TestScript, negated bool, args []string) {
				if negated || len(args) != 3 {
					script.Fatalf("usage: replace FILE OLD NEW")
				}
				text := strings.ReplaceAll(script.ReadFile(args[0]), args[1], args[2])
				script.Check(os.WriteFile(script.MkAbs(args[0]), []byte(text), 0o600))
			},
			"serve": func(script *testscript.TestScript, negated bool, args []string) {
				if negated || len(args) != 1 {
					script.Fatalf("usage: serve NAME")
				}
				server := registrytest.Start(script.Value(testKey{}).(testing.TB))
				script.Setenv(args[0]+"_REGISTRY", server.URL)
				script.Setenv(args[0]+"_BROKER", server.Broker)
			},
		},
	})
}

// refusingAddress returns the dialling end of a connection that lasts as long as
// the test: its port refuses connections, and no other server can be given it.
func refusingAddress(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn.LocalAddr().String()
}
