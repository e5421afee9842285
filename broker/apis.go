package broker

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// api is a kind of request that the broker serves. The request's byte slices are
// valid only until handle returns.
type api struct {
	min, max int16
	handle   func(*conn, kmsg.Request, kmsg.Response)
}

func serves[Request kmsg.Request, Response kmsg.Response](lowest, highest int16, handle func(*conn, Request, Response)) api {
	return api{lowest, highest, func(c *conn, request kmsg.Request, response kmsg.Response) {
		handle(c, request.(Request), response.(Response))
	}}
}

// apis is filled by init, since apiVersions is both in it and reads it.
var apis map[kmsg.Key]api

func init() {
	apis = map[kmsg.Key]api{
		// These two send their own replies, after an fsync or straight from a file.
		// Old librdkafka compresses only if Produce 0 is on offer.
		kmsg.Produce: {min: 0, max: 9},
		kmsg.Fetch:   {min: 4, max: 12},

		kmsg.ApiVersions:      serves(0, 4, (*conn).apiVersions),
		kmsg.SASLHandshake:    serves(0, 1, (*conn).saslHandshake),
		kmsg.SASLAuthenticate: serves(0, 2, (*conn).saslAuthenticate),

		kmsg.Metadata:             serves(0, 12, (*conn).metadata),
		kmsg.DescribeCluster:      serves(0, 1, (*conn).describeCluster),
		kmsg.FindCoordinator:      serves(0, 4, (*conn).findCoordinator),
		kmsg.DescribeLogDirs:      serves(1, 4, (*conn).describeLogDirs),
		kmsg.ListOffsets:          serves(1, 7, (*conn).listOffsets),
		kmsg.OffsetForLeaderEpoch: serves(2, 4, (*conn).offsetForLeaderEpoch),

		kmsg.CreateTopics:            serves(2, 7, (*conn).createTopics),
		kmsg.DeleteTopics:            serves(1, 6, (*conn).deleteTopics),
		kmsg.CreatePartitions:        serves(0, 3, (*conn).createPartitions),
		kmsg.DeleteRecords:           serves(0, 2, (*conn).deleteRecords),
		kmsg.DescribeConfigs:         serves(1, 4, (*conn).describeConfigs),
		kmsg.AlterConfigs:            serves(0, 2, (*conn).alterConfigs),
		kmsg.IncrementalAlterConfigs: serves(0, 1, (*conn).incrementalAlterConfigs),

		kmsg.JoinGroup:      serves(0, 9, (*conn).joinGroup),
		kmsg.SyncGroup:      serves(0, 5, (*conn).syncGroup),
		kmsg.Heartbeat:      serves(0, 4, (*conn).heartbeat),
		kmsg.LeaveGroup:     serves(0, 5, (*conn).leaveGroup),
		kmsg.DescribeGroups: serves(0, 5, (*conn).describeGroups),
		kmsg.ListGroups:     serves(0, 5, (*conn).listGroups),
		kmsg.DeleteGroups:   serves(0, 2, (*conn).deleteGroups),
		kmsg.OffsetCommit:   serves(2, 8, (*conn).offsetCommit),
		kmsg.OffsetFetch:    serves(1, 8, (*conn).offsetFetch),
		kmsg.OffsetDelete:   serves(0, 0, (*conn).offsetDelete),

		kmsg.InitProducerID:     serves(0, 4, (*conn).initProducerID),
		kmsg.AddPartitionsToTxn: serves(0, 3, (*conn).addPartitionsToTxn),
		kmsg.AddOffsetsToTxn:    serves(0, 3, (*conn).addOffsetsToTxn),
		kmsg.TxnOffsetCommit:    serves(0, 3, (*conn).txnOffsetCommit),
		kmsg.EndTxn:             serves(0, 3, (*conn).endTxn),
	}
}

func versionsOf(key kmsg.Key) kmsg.ApiVersionsResponseApiKey {
	return kmsg.ApiVersionsResponseApiKey{ApiKey: key.Int16(), MinVersion: apis[key].min, MaxVersion: apis[key].max}
}

func (c *conn) apiVersions(_ *kmsg.ApiVersionsRequest, response *kmsg.ApiVersionsResponse) {
	for _, key := range slices.Sorted(maps.Keys(apis)) {
		response.ApiKeys = append(response.ApiKeys, versionsOf(key))
	}
}

// unsupportedAPIVersions tells a client, in the oldest layout, which version to ask with.
func unsupportedAPIVersions() kmsg.Response {
	response := kmsg.NewPtrApiVersionsResponse()
	response.ErrorCode = kerr.UnsupportedVersion.Code
	response.ApiKeys = append(response.ApiKeys, versionsOf(kmsg.ApiVersions))
	return response
}

// distinct drops the items whose key came before. It keeps a short request from
// asking for a long answer many times over.
func distinct[T any, K comparable](items []T, key func(T) K) []T {
	if len(items) < 2 {
		return items
	}
	seen := make(map[K]bool)
	return slices.DeleteFunc(items, func(item T) bool {
		repeated := seen[key(item)]
		seen[key(item)] = true
		return repeated
	})
}

func itself[T any](item T) T { return item }

// text returns a nullable string's value, or "".
func text(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}
