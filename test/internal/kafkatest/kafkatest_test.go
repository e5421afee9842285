package kafkatest

import (
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"testing"
)

var brokers = flag.Int("brokers", 0, "run a cluster of this size until interrupted")

// TestServe is what test/kafka-cluster.sh runs.
func TestServe(t *testing.T) {
	if *brokers == 0 {
		t.Skip("-brokers is not set")
	}
	interrupted, stop := signal.NotifyContext(t.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cluster := Start(t, Options{Brokers: *brokers})
	fmt.Printf("Apache Kafka is ready; Ctrl-C stops it and deletes its data.\n  --bootstrap-server %s\n", cluster.Bootstrap())
	<-interrupted.Done()
}
