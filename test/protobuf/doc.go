// Package protobuf tests Kanon's Protobuf support on the conformance material,
// against a compiler and a runtime that share no code with it.
package protobuf
