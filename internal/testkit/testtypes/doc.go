// Package testtypes holds generated code for tests: every kind of Avro type,
// and names and docs that try to break out of the code.
package testtypes

//go:generate go run ../../../cmd/kanon gen --output avro.go everything.avsc hostile.avsc
