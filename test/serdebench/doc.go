// Package serdebench measures Kanon's serializers beside their peers, with
// framing and a warm cache included. Benchmarks are named
// Benchmark<Format><Work>/<payload>/<library>, and each checks its result
// before it is timed.
package serdebench
