// Package peers installs the Java, Python and Node.js programs that Kanon is
// tested against. Each set is installed once, under the user's cache directory.
package peers

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"
)

//go:embed flink.xml pom.xml requirements.txt package.json kms-requirements.txt vault.yml
var manifests embed.FS

// Classpath returns a Java class path with Apache Kafka, its tools, Streams,
// Connect and Apache Avro.
func Classpath(t testing.TB) string {
	t.Helper()
	dir := install(t, "pom.xml", []string{"mvn", "-q", "-B", "dependency:copy-dependencies", "-DoutputDirectory=lib"})
	return filepath.Join(dir, "lib", "*")
}

// Python returns an interpreter that has the packages of requirements.txt.
func Python(t testing.TB) string {
	t.Helper()
	return python(t, "requirements.txt")
}

func python(t testing.TB, requirements string) string {
	t.Helper()
	dir := install(t, requirements,
		[]string{"python3", "-m", "venv", "venv"},
		[]string{"venv/bin/python", "-m", "pip", "install", "-q", "--no-compile", "-r", requirements})
	return filepath.Join(dir, "venv", "bin", "python")
}

// NodePath returns the NODE_PATH that holds the packages of package.json.
func NodePath(t testing.TB) string {
	t.Helper()
	dir := install(t, "package.json", []string{"npm", "install", "--ignore-scripts", "--no-audit", "--no-fund"})
	return filepath.Join(dir, "node_modules")
}

// install runs steps beside a copy of the manifest, unless that was done before.
func install(t testing.TB, manifest string, steps ...[]string) string {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("installing %s: %v", manifest, err)
		}
	}
	content, err := manifests.ReadFile(manifest)
	must(err)
	cache, err := os.UserCacheDir()
	must(err)
	dir := filepath.Join(cache, "kanon-test", fmt.Sprintf("%s-%.6x", manifest, sha256.Sum256(content)))
	must(os.MkdirAll(dir, 0o755))
	lock := flock.New(filepath.Join(dir, "lock"))
	must(lock.Lock())
	defer lock.Close()

	done := filepath.Join(dir, "done")
	if _, err := os.Stat(done); err == nil {
		return dir
	}
	must(os.WriteFile(filepath.Join(dir, manifest), content, 0o644))
	for _, step := range steps {
		cmd := exec.Command(step[0], step[1:]...)
		cmd.Dir = dir
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s", step, err, output)
		}
	}
	must(os.WriteFile(done, nil, 0o644))
	return dir
}
