// Package avrotypes holds the generated types of the Avro payloads.
package avrotypes

//go:generate go run -C ../../.. ./cmd/kanon gen --output test/serdebench/avrotypes/avro.go test/serdebench/testdata/position.avsc test/serdebench/testdata/order.avsc test/serdebench/testdata/wide.avsc
