package kafkaclients

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// recently is a time that neither retention nor a timestamp limit objects to.
var recently = time.Now().Add(-time.Minute).UnixMilli()

func playTopics(p *player) {
	for _, c := range []struct {
		name       string
		partitions int32
		settings   map[string]*string
	}{
		{p.topic, 1, nil}, {"bad name", 1, nil}, {"..", 1, nil}, {"none", 0, nil}, {"defaults", -1, nil}, {"a.b", 1, nil}, {"a_b", 1, nil},
		{"unknown-setting", 1, map[string]*string{"colour": new("red")}},
		{"bad-policy", 1, map[string]*string{"cleanup.policy": new("shred")}},
		{"bad-number", 1, map[string]*string{"retention.ms": new("soon")}},
		{"compacted", 2, map[string]*string{"cleanup.policy": new("compact"), "max.message.bytes": new("100")}},
	} {
		created, _ := p.admin.CreateTopic(p.ctx, c.partitions, -1, c.settings, c.name)
		p.note("create "+c.name, created.Err, max(0, created.NumPartitions))
	}
	p.until(func() bool {
		ends, err := p.admin.ListEndOffsets(p.ctx, "compacted")
		return err == nil && ends.Error() == nil
	})
	p.produce("no key on a compacted topic", nil, "compacted", 0, batch(nil, recently))
	p.produce("too large", nil, "compacted", 0, batch(nil, slices.Repeat([]int64{recently}, 20)...))
	described, err := p.admin.DescribeTopicConfigs(p.ctx, "compacted")
	must(p.t, err)
	for _, name := range []string{"cleanup.policy", "retention.ms", "retention.bytes", "segment.ms", "segment.bytes", "delete.retention.ms", "min.cleanable.dirty.ratio", "max.compaction.lag.ms"} {
		setting := described[0].Configs[slices.IndexFunc(described[0].Configs, func(c kadm.Config) bool { return c.Key == name })]
		p.note(name, setting.MaybeValue(), setting.Source)
	}
	for _, topic := range []string{p.topic, "missing"} {
		for _, count := range []int{1, 3} {
			grown, err := p.admin.UpdatePartitions(p.ctx, count, topic)
			must(p.t, err)
			p.note(fmt.Sprint("grow ", topic, " to ", count), grown[topic].Err)
		}
		for _, op := range []kadm.IncrementalOp{kadm.SetConfig, kadm.AppendConfig} {
			altered, err := p.admin.AlterTopicConfigs(p.ctx, []kadm.AlterConfig{{Op: op, Name: "retention.ms", Value: new("1000000")}}, topic)
			must(p.t, err)
			p.note(fmt.Sprint("alter ", topic, " ", op), altered[0].Err)
		}
		deleted, _ := p.admin.DeleteTopic(p.ctx, topic)
		p.note("delete "+topic, deleted.Err)
	}
}

func playRecords(p *player) {
	p.produce("first", nil, p.topic, 0, batch(nil, recently+10, recently+50, recently+20))
	p.produce("second", nil, p.topic, 0, batch(nil, recently+30, recently+40))
	p.produce("no such topic", nil, "missing", 0, batch(nil, recently))
	p.produce("no such partition", nil, p.topic, 7, batch(nil, recently))
	p.produce("bad checksum", nil, p.topic, 0, batch(func(b *kmsg.RecordBatch) { b.CRC = 1 }, recently))
	p.produce("wrong count", nil, p.topic, 0, batch(func(b *kmsg.RecordBatch) { b.NumRecords = 2 }, recently))
	p.produce("control batch", nil, p.topic, 0, batch(func(b *kmsg.RecordBatch) { b.Attributes = 0x20 }, recently))
	p.produce("two batches", nil, p.topic, 0, slices.Repeat(batch(nil, recently), 2))
	p.produce("from next year", nil, p.topic, 0, batch(nil, recently+365*24*3600_000))
	for _, offset := range []int64{0, 1, 3, 5, 6} {
		p.fetch(fmt.Sprint("fetch from ", offset), offset, 1<<20, 0)
	}
	p.fetch("fetch with room for nothing", 0, 1, 0)
	for _, timestamp := range []int64{-1, -2, -3, 0, recently + 15, recently + 50, recently + 51} {
		p.note(fmt.Sprint("offset at ", timestamp), p.listOffset(timestamp, 0))
	}
	for _, offset := range []int64{9, 2} {
		trimmed, err := p.admin.DeleteRecords(p.ctx, kadm.Offsets{p.topic: {0: {Topic: p.topic, At: offset}}})
		must(p.t, err)
		p.note(fmt.Sprint("trim to ", offset), trimmed[p.topic][0].Err, trimmed[p.topic][0].LowWatermark)
	}
	p.fetch("fetch before the start", 1, 1<<20, 0)
	p.note("start", p.listOffset(-2, 0), p.listOffset(0, 0))
}

// playZstd shows that the codec needs Produce 7, but no newer Fetch.
func playZstd(p *player) {
	compressor, err := kgo.DefaultCompressor(kgo.ZstdCompression())
	must(p.t, err)
	records := batch(func(b *kmsg.RecordBatch) {
		compressed, codec := compressor.Compress(new(bytes.Buffer), b.Records)
		b.Records, b.Attributes = compressed, int16(codec)
	}, recently)
	for _, version := range []int16{6, 7} {
		p.speak(kmsg.Produce, version)
		p.produce(fmt.Sprint("produce ", version), nil, p.topic, 0, records)
	}
	for _, version := range []int16{4, 9, 10} {
		p.speak(kmsg.Fetch, version)
		p.fetch(fmt.Sprint("fetch ", version), 0, 1<<20, 0)
	}
}

// initProducer waits until there is a coordinator that is not busy.
func (p *player) initProducer(transaction *string, timeoutMillis int32) (answer *kmsg.InitProducerIDResponse) {
	p.until(func() bool {
		var err error
		request := kmsg.InitProducerIDRequest{TransactionalID: transaction, TransactionTimeoutMillis: timeoutMillis, ProducerID: -1, ProducerEpoch: -1}
		answer, err = request.RequestWith(p.ctx, p.client)
		return err == nil && !busy(answer.ErrorCode)
	})
	return answer
}

func busy(code int16) bool {
	return code == kerr.ConcurrentTransactions.Code || kerr.IsRetriable(kerr.ErrorForCode(code))
}

func sequenced(producer int64, epoch int16, sequence int32, attributes int16) []byte {
	return batch(func(b *kmsg.RecordBatch) {
		b.ProducerID, b.ProducerEpoch, b.FirstSequence, b.Attributes = producer, epoch, sequence, attributes
	}, recently)
}

func playIdempotence(p *player) {
	producer := p.initProducer(nil, 0).ProducerID
	for _, step := range [][2]int{{0, 0}, {0, 1}, {0, 0}, {0, 3}, {0, 2}, {0, 3}, {0, 4}, {0, 5}, {0, 1}, {0, 0}, {1, 6}, {1, 0}, {0, 6}} {
		p.produce(fmt.Sprint("epoch and sequence ", step), nil, p.topic, 0, sequenced(producer, int16(step[0]), int32(step[1]), 0))
	}
}

func playTransactions(p *player) {
	const transactional = 0x10
	id := new(p.topic)
	p.note("too long a timeout", named(p.initProducer(id, 1<<30).ErrorCode))
	producer := p.initProducer(id, 60_000)
	patiently := func(step string, send func() int16) {
		var code int16
		p.until(func() bool { code = send(); return !busy(code) })
		p.note(step, named(code))
	}
	add := func(step string) {
		patiently(step, func() int16 {
			return ask(p, &kmsg.AddPartitionsToTxnRequest{TransactionalID: *id, ProducerID: producer.ProducerID, ProducerEpoch: producer.ProducerEpoch,
				Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: p.topic, Partitions: []int32{0}}}}).Topics[0].Partitions[0].ErrorCode
		})
	}
	end := func(step string, commit bool) {
		patiently(step, func() int16 {
			return ask(p, &kmsg.EndTxnRequest{TransactionalID: *id, ProducerID: producer.ProducerID, ProducerEpoch: producer.ProducerEpoch, Commit: commit}).ErrorCode
		})
	}
	send := func(step string, sequence int32) {
		p.produce(step, id, p.topic, 0, sequenced(producer.ProducerID, producer.ProducerEpoch, sequence, transactional))
	}
	settled := func(offset int) {
		p.until(func() bool { return p.listOffset(-1, 1) == fmt.Sprint("<nil> ", offset) })
	}
	end("commit nothing", true)
	send("send before adding", 0)
	add("add")
	send("send", 0)
	p.fetch("fetch while open", 0, 1<<20, 1)
	p.note("ends while open", p.listOffset(-1, 0), p.listOffset(-1, 1))
	end("abort", false)
	settled(2)
	end("abort again", false)
	end("commit after the abort", true)
	add("add")
	send("send", 1)
	end("commit", true)
	settled(4)
	p.fetch("fetch committed", 0, 1<<20, 1)
	p.fetch("fetch past the abort", 2, 1<<20, 1)
	add("add")
	send("send", 2)
	p.note("a new instance keeps the ID", p.initProducer(id, 60_000).ProducerID == producer.ProducerID)
	settled(6)
	send("the old one sends", 3)
	add("the old one adds")
	end("the old one commits", true)
	p.fetch("fetch after fencing", 0, 1<<20, 1)
}

// playStaging commits an offset while a transaction holds another.
func playStaging(p *player) {
	id, group := p.topic, p.topic
	producer := p.initProducer(&id, 60_000)
	p.until(func() bool { _, err := p.admin.FetchOffsets(p.ctx, group); return err == nil })
	fetch := func(stable bool) kmsg.OffsetFetchResponseGroupTopicPartition {
		return ask(p, &kmsg.OffsetFetchRequest{RequireStable: stable, Groups: []kmsg.OffsetFetchRequestGroup{{
			Group: group, Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: p.topic, Partitions: []int32{0}}},
		}}}).Groups[0].Topics[0].Partitions[0]
	}
	p.until(func() bool {
		return !busy(ask(p, &kmsg.AddOffsetsToTxnRequest{TransactionalID: id, ProducerID: producer.ProducerID, ProducerEpoch: producer.ProducerEpoch, Group: group}).ErrorCode)
	})
	staged := ask(p, &kmsg.TxnOffsetCommitRequest{TransactionalID: id, ProducerID: producer.ProducerID, ProducerEpoch: producer.ProducerEpoch, Group: group, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: p.topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: 5}}}}})
	p.note("stage", named(staged.Topics[0].Partitions[0].ErrorCode), fetch(false).Offset, named(fetch(true).ErrorCode))
	p.note("commit", p.admin.CommitAllOffsets(p.ctx, group, kadm.Offsets{p.topic: {0: {Topic: p.topic, At: 9}}}), fetch(false).Offset, named(fetch(true).ErrorCode))
	ask(p, &kmsg.EndTxnRequest{TransactionalID: id, ProducerID: producer.ProducerID, ProducerEpoch: producer.ProducerEpoch, Commit: true})
	p.until(func() bool { return fetch(true).ErrorCode == 0 })
	p.note("after the transaction", fetch(true).Offset)
}

func playGroups(p *player) {
	group := p.topic
	p.until(func() bool { _, err := p.admin.FetchOffsets(p.ctx, group); return err == nil })
	join := func(step, member, protocolType string, sessionMillis int32) *kmsg.JoinGroupResponse {
		answer := ask(p, &kmsg.JoinGroupRequest{Group: group, MemberID: member, ProtocolType: protocolType, SessionTimeoutMillis: sessionMillis,
			RebalanceTimeoutMillis: 60_000, Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "v0", Metadata: []byte("mine")}}})
		p.note(step, named(answer.ErrorCode), answer.Generation, len(answer.Members), answer.MemberID != "")
		return answer
	}
	commit := func(step, member string, generation, partition int32) {
		answer := ask(p, &kmsg.OffsetCommitRequest{Group: group, MemberID: member, Generation: generation, Topics: []kmsg.OffsetCommitRequestTopic{{
			Topic: p.topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: partition, Offset: 40 + int64(generation), LeaderEpoch: -1}},
		}}})
		offsets, err := p.admin.FetchOffsets(p.ctx, group)
		must(p.t, err)
		p.note(step, named(answer.Topics[0].Partitions[0].ErrorCode), offsets[p.topic][0].At)
	}
	describe := func(step string) {
		described := ask(p, &kmsg.DescribeGroupsRequest{Groups: []string{group}}).Groups[0]
		p.note(step, named(described.ErrorCode), described.State, described.ProtocolType, described.Protocol, len(described.Members))
	}
	remove := func(step string) {
		p.note(step, named(ask(p, &kmsg.DeleteGroupsRequest{Groups: []string{group}}).Groups[0].ErrorCode))
	}

	describe("describe an unknown group")
	remove("delete an unknown group")
	join("too short a session", "", "own", 1)
	commit("commit without joining", "", -1, 0)
	commit("commit to no such partition", "", -1, 9)
	join("join as a stranger", "stranger", "own", 60_000)
	member := join("ask for an ID", "", "own", 60_000).MemberID
	generation := join("join", member, "own", 60_000).Generation
	describe("describe before the sync")
	commit("commit before the sync", member, generation, 0)
	synced := ask(p, &kmsg.SyncGroupRequest{Group: group, MemberID: member, Generation: generation, ProtocolType: new("own"), Protocol: new("v0"),
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: member, MemberAssignment: []byte("yours")}}})
	p.note("sync", named(synced.ErrorCode), string(synced.MemberAssignment))
	describe("describe")
	join("join with another protocol type", "", "other", 60_000)
	for i, heartbeat := range []kmsg.HeartbeatRequest{{MemberID: member, Generation: generation}, {MemberID: member, Generation: 9}, {MemberID: "stranger", Generation: generation}} {
		heartbeat.Group = group
		p.note(fmt.Sprint("heartbeat ", i), named(ask(p, &heartbeat).ErrorCode))
		commit(fmt.Sprint("commit ", i), heartbeat.MemberID, heartbeat.Generation, 0)
	}
	commit("commit from outside", "", -1, 0)
	remove("delete a group in use")
	left := ask(p, &kmsg.LeaveGroupRequest{Group: group, Members: []kmsg.LeaveGroupRequestMember{{MemberID: member}, {MemberID: "stranger"}}})
	p.note("leave", named(left.ErrorCode), named(left.Members[0].ErrorCode), named(left.Members[1].ErrorCode))
	describe("describe an empty group")
	remove("delete")
}
