// Package serdeclients holds examples of the Go serde with Kafka clients other than
// franz-go. Each sends a record that names its schema in a header, and reads it back.
package serdeclients
