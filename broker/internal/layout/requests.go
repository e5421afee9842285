package layout

import "github.com/twmb/franz-go/pkg/kmsg"

var (
	numbers    = arrayOf(fixed(4))
	texts      = arrayOf(text)
	partitions = list(text, numbers)
)

// requests is right for the versions that the broker serves, and only for those.
var requests = map[kmsg.Key]field{
	kmsg.Produce: structOf(text.from(3), fixed(6), list(text, list(fixed(4), blob))),
	kmsg.Fetch: structOf(fixed(17), fixed(8).from(7),
		list(text, list(fixed(16), fixed(8).from(5), fixed(4).from(9), fixed(4).from(12))), partitions.from(7), text.from(11)),

	kmsg.ApiVersions:      structOf(text.from(3), text.from(3)),
	kmsg.SASLHandshake:    structOf(text),
	kmsg.SASLAuthenticate: structOf(blob),

	kmsg.Metadata:             structOf(list(fixed(16).from(10), text), fixed(1).from(4), fixed(1).from(8).upTo(10), fixed(1).from(8)),
	kmsg.DescribeCluster:      structOf(fixed(1), fixed(1).from(1)),
	kmsg.FindCoordinator:      structOf(text.upTo(3), fixed(1).from(1), texts.from(4)),
	kmsg.DescribeLogDirs:      structOf(partitions),
	kmsg.ListOffsets:          structOf(fixed(4), fixed(1).from(2), list(text, list(fixed(12), fixed(4).from(4)))),
	kmsg.OffsetForLeaderEpoch: structOf(fixed(4).from(3), list(text, list(fixed(12)))),

	kmsg.CreateTopics:            structOf(list(text, fixed(6), list(fixed(4), numbers), list(text, text)), fixed(5)),
	kmsg.DeleteTopics:            structOf(texts.upTo(5), list(text, fixed(16)).from(6), fixed(4)),
	kmsg.CreatePartitions:        structOf(list(text, fixed(4), list(numbers)), fixed(5)),
	kmsg.DeleteRecords:           structOf(list(text, list(fixed(12))), fixed(4)),
	kmsg.DescribeConfigs:         structOf(list(fixed(1), text, texts), fixed(1), fixed(1).from(3)),
	kmsg.AlterConfigs:            structOf(list(fixed(1), text, list(text, text)), fixed(1)),
	kmsg.IncrementalAlterConfigs: structOf(list(fixed(1), text, list(text, fixed(1), text)), fixed(1)),

	kmsg.JoinGroup:      structOf(text, fixed(4), fixed(4).from(1), text, text.from(5), text, list(text, blob), text.from(8)),
	kmsg.SyncGroup:      structOf(text, fixed(4), text, text.from(3), text.from(5), text.from(5), list(text, blob)),
	kmsg.Heartbeat:      structOf(text, fixed(4), text, text.from(3)),
	kmsg.LeaveGroup:     structOf(text, text.upTo(2), list(text, text, text.from(5)).from(3)),
	kmsg.DescribeGroups: structOf(texts, fixed(1).from(3)),
	kmsg.ListGroups:     structOf(texts.from(4), texts.from(5)),
	kmsg.DeleteGroups:   structOf(texts),
	kmsg.OffsetCommit:   structOf(text, fixed(4), text, text.from(7), fixed(8).upTo(4), list(text, list(fixed(12), fixed(4).from(6), text))),
	kmsg.OffsetFetch:    structOf(text.upTo(7), partitions.upTo(7), list(text, partitions).from(8), fixed(1).from(7)),
	kmsg.OffsetDelete:   structOf(text, list(text, list(fixed(4)))),

	kmsg.InitProducerID:     structOf(text, fixed(4), fixed(10).from(3)),
	kmsg.AddPartitionsToTxn: structOf(text, fixed(10), partitions),
	kmsg.AddOffsetsToTxn:    structOf(text, fixed(10), text),
	kmsg.TxnOffsetCommit: structOf(text, text, fixed(10), fixed(4).from(3), text.from(3), text.from(3),
		list(text, list(fixed(12), fixed(4).from(2), text))),
	kmsg.EndTxn: structOf(text, fixed(11)),
}
