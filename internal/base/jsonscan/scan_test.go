package jsonscan_test

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"testing"
	"unicode/utf8"

	"github.com/kanon/kanon/internal/base/jsonscan"
	"github.com/kanon/kanon/internal/testkit/jsontest"
)

const sample = `{"a b":["x, y : z"," ",1.5,{"é😀":"\"q\" \\"}],"a long key, with spaces":[true,null,"\\\\ \/"]}`

// checkAgainstEncodingJSON compacts a well-formed text, and unescapes it if it is a string.
func checkAgainstEncodingJSON(t *testing.T, text []byte) {
	var compact bytes.Buffer
	if !utf8.Valid(text) || json.Compact(&compact, text) != nil {
		return
	}
	if got := jsonscan.AppendCompact(nil, text); !bytes.Equal(got, compact.Bytes()) {
		t.Fatalf("%q is compacted to %q", text, got)
	}
	var want string
	if quoted := compact.Bytes(); quoted[0] == '"' && json.Unmarshal(quoted, &want) == nil {
		if got := jsonscan.AppendContent([]byte(">"), quoted); string(got) != ">"+want {
			t.Fatalf("%s holds %q, not %q", quoted, want, got[1:])
		}
	}
}

func TestWhiteSpaceAtEveryOffset(t *testing.T) {
	for i := range len(sample) + 1 {
		checkAgainstEncodingJSON(t, []byte(sample[:i]+" "+sample[i:]))
		checkAgainstEncodingJSON(t, []byte(sample[:i]+"\n"+sample[i:]))
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		checkAgainstEncodingJSON(t, jsontest.Vary(random, []byte(sample)))
	}
}

func FuzzText(f *testing.F) {
	for _, text := range []string{sample, `"\"\\\/\b\f\n\r\t"`, `"\u00e9\u00C9\uFFFD"`, `"\ud83d\ude00"`, `"\ud83d\u0041\ude00\ud83d\ud83d\ude00\ud83d"`} {
		f.Add([]byte(text))
	}
	f.Fuzz(checkAgainstEncodingJSON)
}
