// Package benchpb holds the generated Protobuf types of the benchmark payloads,
// with vtprotobuf's methods.
package benchpb

// Generating needs protoc, protoc-gen-go and protoc-gen-go-vtproto on the PATH.
//go:generate protoc -I ../../../testdata/bench --go_out=. --go-vtproto_out=. --go_opt=paths=source_relative,Mposition.proto=./;benchpb,Morder.proto=./;benchpb,Mwide.proto=./;benchpb --go-vtproto_opt=paths=source_relative,features=marshal+unmarshal+size,Mposition.proto=./;benchpb,Morder.proto=./;benchpb,Mwide.proto=./;benchpb position.proto order.proto wide.proto
