// Package brokerbench measures the bundled broker beside one Apache Kafka node,
// with the same client and in one run. KANON_FULL=1 gives the full sizes.
package brokerbench
