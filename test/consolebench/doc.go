// Package consolebench measures kanon produce and kanon consume beside kcat, which
// moves records without converting them.
//
// KANON_FULL=1 gives the full size. KANON_BENCH_CONSOLE may name another kanon binary
// whose tools are to be measured, such as that of an earlier release.
package consolebench
