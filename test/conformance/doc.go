// Package conformance runs the black-box suites, and crash tests, against the
// kanon binary.
package conformance
