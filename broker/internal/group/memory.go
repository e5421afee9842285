package group

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/broker/internal/owner"
)

// memberOverhead is about what a member, or a member ID that has been handed out,
// takes beyond its strings: its fields, its timer and its place in a map.
const memberOverhead = 512

// protocolOverhead is the same for each protocol that a member offers.
const protocolOverhead = 48

// bytes returns about how much memory a member takes.
func (m *member) bytes() int {
	size := memberOverhead + len(m.ID) + len(m.ClientID) + len(m.Assignment)
	for _, p := range m.Protocols {
		size += protocolOverhead + len(p.Name) + len(p.Metadata)
	}
	return size
}

// admitJoin refuses a join whose metadata is too large or has no room. rejoining is
// the member that the join updates, or nil.
func (c *Coordinator) admitJoin(caller owner.Caller, client Client, request *kmsg.JoinGroupRequest, rejoining *member) error {
	joiner := member{ID: newMemberID(client, request.InstanceID), ClientID: client.ID}
	metadata := 0
	for _, p := range request.Protocols {
		joiner.Protocols = append(joiner.Protocols, protocol{p.Name, p.Metadata})
		metadata += len(p.Metadata)
	}
	growth := joiner.bytes()
	if rejoining != nil {
		growth -= rejoining.bytes() - len(rejoining.Assignment)
	}
	return c.admit(caller, metadata, growth)
}

// admitAssignments refuses a leader's assignments if one is too large or they have no room.
func (c *Coordinator) admitAssignments(caller owner.Caller, assignments []kmsg.SyncGroupRequestGroupAssignment) error {
	largest, total := 0, 0
	for _, assignment := range assignments {
		largest, total = max(largest, len(assignment.MemberAssignment)), total+len(assignment.MemberAssignment)
	}
	return c.admit(caller, largest, total)
}

// admit checks the bytes of one member against their limit, and accounts for growth
// more bytes among all members.
func (c *Coordinator) admit(caller owner.Caller, ofOneMember, growth int) error {
	if caller.Owner == owner.Server {
		return nil
	}
	if ofOneMember > c.settings.MaxMemberBytes {
		c.warnLargeMember()
		return kerr.MessageTooLarge
	}
	if growth <= 0 {
		return nil
	}
	if c.memberBytes+growth > c.settings.MaxAllMembersBytes {
		c.recountMemberBytes()
	}
	if c.memberBytes+growth > c.settings.MaxAllMembersBytes {
		c.warnNoRoomForMembers()
		return kerr.GroupMaxSizeReached
	}
	c.memberBytes += growth
	return nil
}

func (c *Coordinator) recountMemberBytes() {
	c.memberBytes = 0
	for _, g := range c.groups {
		for _, m := range g.Members {
			c.memberBytes += m.bytes()
		}
		for id := range g.pending {
			c.memberBytes += memberOverhead + len(id)
		}
	}
}
