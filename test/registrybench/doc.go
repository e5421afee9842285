// Package registrybench measures a schema registry beside a bare net/http handler.
//
// It starts Kanon, unless KANON_BENCH_URL names another registry, which must be
// empty. KANON_FULL=1 stores 100,000 schemas, and KANON_BENCH_SCHEMAS any number.
package registrybench
