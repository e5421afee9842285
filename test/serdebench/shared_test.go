package serdebench

import (
	"os"
	"path/filepath"
	"testing"

	confluentserde "github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde"

	"github.com/kanon/kanon/test/internal/kanontest"
)

// payload returns a file of testdata/bench, such as "order.avsc". The payloads are
// position, order and wide.
func payload(tb testing.TB, name string) string {
	tb.Helper()
	text, err := os.ReadFile(filepath.Join("..", "..", "testdata", "bench", name))
	if err != nil {
		tb.Fatal(err)
	}
	return string(text)
}

// registryURL starts an empty registry on loopback that ends with the test.
func registryURL(tb testing.TB) string {
	tb.Helper()
	// Confluent's executors are global, and bind to the first registry that they meet.
	*confluentserde.GlobalRuleRegistry() = confluentserde.NewRuleRegistry()
	return kanontest.Serve(tb).URL
}

// must returns value, and stops the run on an error in a benchmark's set-up.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
