// Package serdebench measures Kanon's serializers beside their peers, with
// framing and a warm cache included. Benchmarks are named
// Benchmark<Format>/<payload>/<work>, and each checks every library's result
// before it is timed. Run them with -benchtime 1x. KANON_FULL=1 gives the number
// and length of rounds that the published figures have.
package serdebench
