package broker

import (
	"net"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/broker/internal/catalog"
	"github.com/kanon/kanon/broker/internal/group"
	"github.com/kanon/kanon/broker/internal/owner"
	"github.com/kanon/kanon/internal/base/kafka/fault"
)

const groupType = "classic"

func (c *conn) joinGroup(request *kmsg.JoinGroupRequest, response *kmsg.JoinGroupResponse) {
	host, _, _ := net.SplitHostPort(c.socket.RemoteAddr().String())
	*response = *c.groups.Join(c.ctx, c.caller(), group.Client{ID: c.clientID, Host: "/" + host}, request)
	response.Version = request.Version
}

func (c *conn) syncGroup(request *kmsg.SyncGroupRequest, response *kmsg.SyncGroupResponse) {
	*response = *c.groups.Sync(c.ctx, c.caller(), request)
	response.Version = request.Version
}

func (c *conn) heartbeat(request *kmsg.HeartbeatRequest, response *kmsg.HeartbeatResponse) {
	who := group.Membership{Group: request.Group, MemberID: request.MemberID, InstanceID: request.InstanceID, Generation: request.Generation}
	response.ErrorCode = fault.Code(c.groups.Heartbeat(c.caller(), who))
}

func (c *conn) leaveGroup(request *kmsg.LeaveGroupRequest, response *kmsg.LeaveGroupResponse) {
	if request.Version < 3 {
		request.Members = []kmsg.LeaveGroupRequestMember{{MemberID: request.MemberID}}
	}
	var err error
	response.Members, err = c.groups.Leave(c.caller(), request.Group, request.Members)
	response.ErrorCode = fault.Code(err)
	if err == nil && request.Version < 3 {
		response.ErrorCode = response.Members[0].ErrorCode
	}
}

// sees reports whether a group is the connection's own, or has offsets only in
// topics that it may see.
func (c *conn) sees(d group.Description) bool {
	viewer := owner.Caller{Owner: c.caller().Owner, Administers: func(partitions []catalog.Partition) bool {
		return c.everyTopic(partitions, c.visible)
	}}
	return viewer.May(d.Owner, func() []catalog.Partition { return d.Partitions })
}

func (c *conn) describeGroups(request *kmsg.DescribeGroupsRequest, response *kmsg.DescribeGroupsResponse) {
	for _, id := range distinct(request.Groups, itself) {
		d := c.groups.Describe(id)
		if !c.sees(d) {
			d.DescribeGroupsResponseGroup = kmsg.NewDescribeGroupsResponseGroup()
			d.Group, d.ErrorCode = id, kerr.GroupAuthorizationFailed.Code
		} else if request.IncludeAuthorizedOperations {
			d.AuthorizedOperations = c.operationsOnGroup(d)
		}
		response.Groups = append(response.Groups, d.DescribeGroupsResponseGroup)
	}
}

func (c *conn) listGroups(request *kmsg.ListGroupsRequest, response *kmsg.ListGroupsResponse) {
	passes := func(filter []string, value string) bool {
		return len(filter) == 0 || slices.ContainsFunc(filter, func(wanted string) bool { return strings.EqualFold(wanted, value) })
	}
	for _, id := range c.groups.IDs() {
		if d := c.groups.Describe(id); passes(request.StatesFilter, d.State) && passes(request.TypesFilter, groupType) && c.sees(d) {
			response.Groups = append(response.Groups,
				kmsg.ListGroupsResponseGroup{Group: id, ProtocolType: d.ProtocolType, GroupState: d.State, GroupType: groupType})
		}
	}
}

func (c *conn) deleteGroups(request *kmsg.DeleteGroupsRequest, response *kmsg.DeleteGroupsResponse) {
	for _, id := range distinct(request.Groups, itself) {
		response.Groups = append(response.Groups, kmsg.DeleteGroupsResponseGroup{Group: id, ErrorCode: fault.Code(c.groups.Delete(c.caller(), id))})
	}
}
