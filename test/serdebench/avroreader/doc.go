// Package avroreader holds the generated types of the order's later version.
package avroreader

//go:generate go run -C ../../.. ./cmd/kanon gen --output test/serdebench/avroreader/avro.go testdata/bench/order-reader.avsc
