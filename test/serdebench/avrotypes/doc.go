// Package avrotypes holds the generated types of the Avro payloads.
package avrotypes

//go:generate go run -C ../../.. ./cmd/kanon gen --output test/serdebench/avrotypes/avro.go testdata/bench/position.avsc testdata/bench/order.avsc testdata/bench/wide.avsc
