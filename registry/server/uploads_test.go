package server_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/kanon/kanon/registry/server"
)

func TestStalledUploadsHoldBoundedMemory(t *testing.T) {
	const uploads, size, admitted = 60, 15 << 20, 6
	r := start(t, server.Config{})
	almostAll, answers := make([]byte, size-1), make(chan string, uploads)
	for range uploads {
		conn, err := net.Dial("tcp", strings.TrimPrefix(r.URL(), "http://"))
		must(t, err)
		defer conn.Close()
		go func() {
			answer := "cut off"
			if response, err := http.ReadResponse(bufio.NewReader(conn), nil); err == nil {
				body, _ := io.ReadAll(response.Body)
				answer = string(body)
				response.Body.Close()
			}
			answers <- answer
			conn.Close()
		}()
		fmt.Fprintf(conn, "POST /subjects/s/versions HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n", size)
		_, _ = conn.Write(almostAll) // A refused upload is cut off.
	}
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	if memory.HeapAlloc > 2*server.DefaultMaxRequestMemory {
		t.Fatalf("the heap holds %d MiB", memory.HeapAlloc>>20)
	}
	var all string
	for range uploads - admitted {
		all += <-answers
	}
	if !strings.Contains(all, "max-request-memory") {
		t.Errorf("no refusal names the limit: %s", all)
	}
	r.want("POST /subjects/s/versions", schemaBody(`{"type":"int","doc":"`+strings.Repeat("x", 200<<10)+`"}`), 200)
}
