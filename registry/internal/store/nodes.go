package store

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Node is a member of the group in which the leader is elected.
type Node struct {
	URL string
	// Eligible says that the node may be elected.
	Eligible bool
}

// ListNodes asks Kafka for the members of an election group, and sorts them by URL.
// During an election Kafka may name none.
func ListNodes(ctx context.Context, client *kgo.Client, group string) (nodes []Node, err error) {
	request := kmsg.NewPtrDescribeGroupsRequest()
	request.Groups = []string{group}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	for _, described := range response.Groups {
		err = cmp.Or(err, kerr.ErrorForCode(described.ErrorCode))
		for _, member := range described.Members {
			var node identity
			if json.Unmarshal(member.ProtocolMetadata, &node) == nil {
				nodes = append(nodes, Node{node.url(), node.Eligible})
			}
		}
	}
	slices.SortFunc(nodes, func(a, b Node) int { return cmp.Compare(a.URL, b.URL) })
	return nodes, err
}
