package peers

import (
	"path/filepath"
	"testing"
)

// FlinkClasspath returns a Java class path with Flink, its Kafka connector and its format avro-confluent.
func FlinkClasspath(t testing.TB) string {
	t.Helper()
	dir := install(t, "flink.xml",
		[]string{"mvn", "-q", "-B", "-f", "flink.xml", "dependency:copy-dependencies", "-DoutputDirectory=lib"},
		[]string{"python3", "-m", "venv", "venv"},
		[]string{"venv/bin/python", "-m", "pip", "install", "-q", "--no-deps", "--target", ".", "apache-flink-libraries==2.3.0"})
	return filepath.Join(dir, "lib", "*") + string(filepath.ListSeparator) + filepath.Join(dir, "pyflink", "lib", "*")
}
