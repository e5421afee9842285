package protofile

import (
	"strings"

	"github.com/kanon/kanon/internal/base/schemalimit"
	"github.com/kanon/kanon/schemas"
)

// BeyondProtoc returns the texts, by their import paths, of the built-in files that
// a text imports and that protoc does not bring along, such as confluent/meta.proto.
// They import only files that protoc has.
func BeyondProtoc(text string) map[string]string {
	file, err := Parse(text, schemalimit.New(schemas.ParseOptions{Lenient: true}))
	if err != nil {
		return nil
	}
	texts := map[string]string{}
	for _, path := range file.AllImports() {
		if IsBuiltIn(path) && !strings.HasPrefix(path, "google/protobuf/") {
			texts[path] = builtIns().byPath[path].Canonical()
		}
	}
	return texts
}
