package httpd

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"
)

func readObjects(t *testing.T, bodies *Bodies, body io.Reader) (objects []string, err error) {
	c := &Call{Request: httptest.NewRequest(Post, "/", body), w: httptest.NewRecorder(), handler: &Handler{config: Config{Bodies: bodies}}}
	stream := (&Stream{call: c}).Objects(t.Context(), time.Now().Add(time.Hour))
	defer func() {
		stream.Close()
		if held := bodies.held.Load(); held != 0 {
			t.Errorf("%d bytes are still held", held)
		}
	}()
	for {
		object, err := stream.Next()
		if err != nil {
			return objects, err
		}
		objects = append(objects, string(object))
	}
}

func TestObjectsAreBounded(t *testing.T) {
	large := `{"a":"` + strings.Repeat("x", 100<<10) + `"}`
	objects, err := readObjects(t, NewBodies(128<<10, 0), strings.NewReader("\ufeff"+large+"\r\n{}"+large+`{"a":[`+large+large))
	if !slices.Equal(objects, []string{large, "{}", large}) || !strings.Contains(err.Error(), "max-request-bytes") {
		t.Errorf("got %d objects and %v", len(objects), err)
	}
}

func FuzzObjectsAgreeWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{`{} {"a":"}\"{"}` + "\n" + `{"b":{"c":"\\"}}`, `{"a":1`, `[{}]`, `{}x`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		got, err := readObjects(t, NewBodies(1<<30, 0), iotest.OneByteReader(bytes.NewReader(text)))
		decoder := json.NewDecoder(bytes.NewReader(text))
		for i := 0; ; i++ {
			var want json.RawMessage
			wantErr := decoder.Decode(&want)
			if errors.Is(wantErr, io.EOF) && (i != len(got) || !errors.Is(err, io.EOF)) {
				t.Fatalf("got %q and %v, want %d objects", got, err, i)
			}
			if wantErr != nil || want[0] != '{' {
				return
			}
			if i >= len(got) || got[i] != string(want) {
				t.Fatalf("got %q and %v, want %s at %d", got, err, want, i)
			}
		}
	})
}
