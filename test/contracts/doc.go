// Package contracts passes records under every kind of rule between Kanon and
// Confluent's Go, Python and Node.js clients.
package contracts
