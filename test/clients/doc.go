// Package clients tests Kanon's registry, serde and console tools against other
// registry clients, and against frames that those clients wrote.
package clients
