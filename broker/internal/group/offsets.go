package group

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kanon/kanon/broker/internal/catalog"
	"github.com/kanon/kanon/broker/internal/journal"
	"github.com/kanon/kanon/broker/internal/owner"
)

const (
	offsetPrefix = "offset/"
	stagedPrefix = "staged/"
)

// Offset is a group's position in a partition.
type Offset struct {
	Offset      int64  `json:"offset"`
	LeaderEpoch int32  `json:"leaderEpoch"`
	Metadata    string `json:"metadata"`
	// Time is when it was committed, in milliseconds.
	Time int64 `json:"time"`
	// Order is the journal's end at that time. An offset that waited in a
	// transaction does not replace one that came after it.
	Order int64 `json:"order"`
}

// Commit is an offset with its partition.
type Commit struct {
	catalog.Partition
	Offset
}

func offsetKey(id string, p catalog.Partition) string {
	return fmt.Sprintf("%s%s-%d/%s", offsetPrefix, p.Topic, p.Index, id)
}

func stagedKey(id string, producerID int64) string {
	return fmt.Sprintf("%s%d/%s", stagedPrefix, producerID, id)
}

func (c *Coordinator) loadOffsets(state journal.State) error {
	committed, err := journal.Load[Commit](state, offsetPrefix)
	if err != nil {
		return err
	}
	for key, commit := range committed {
		_, id, _ := strings.Cut(key, "/")
		c.ensure(id).offsets[commit.Partition] = commit.Offset
	}
	staged, err := journal.Load[[]Commit](state, stagedPrefix)
	for key, commits := range staged {
		digits, id, _ := strings.Cut(key, "/")
		producerID, err := strconv.ParseInt(digits, 10, 64)
		if err != nil {
			return err
		}
		c.ensure(id).staged[producerID] = commits
	}
	return err
}

// durably runs a step under the lock, and then waits until all the changes to
// offsets so far, its own included, would survive a crash.
func (c *Coordinator) durably(step func() error) error {
	written, err := func() (int64, error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		err := step()
		return c.written, err
	}()
	if err != nil {
		return err
	}
	return journal.Unavailable(c.journal.Sync(written))
}

func (c *Coordinator) write(changes []journal.Change) error {
	end, err := c.journal.Append(changes...)
	c.written = max(c.written, end)
	return journal.Unavailable(err)
}

// writeFor is write for changes that must not outlive a crash without their group.
func (c *Coordinator) writeFor(g *group, changes ...journal.Change) error {
	if !g.recorded {
		changes = append(changes, g.change())
	}
	err := c.write(changes)
	g.recorded = g.recorded || err == nil
	return err
}

// latest returns the last commit to each partition, sorted.
func latest(commits []Commit) []Commit {
	last := map[catalog.Partition]Commit{}
	for _, commit := range commits {
		last[commit.Partition] = commit
	}
	return slices.SortedFunc(maps.Values(last), func(a, b Commit) int { return a.Compare(b.Partition) })
}

// stamp gives commits their Order.
func (c *Coordinator) stamp(commits []Commit) []Commit {
	end := c.journal.Log.Bounds().End
	for i := range commits {
		commits[i].Order = end
	}
	return commits
}

func (g *group) changes(commits []Commit) (changes []journal.Change) {
	for _, commit := range commits {
		changes = append(changes, journal.Change{Key: offsetKey(g.id, commit.Partition), Value: commit})
	}
	return changes
}

func (g *group) apply(commits []Commit) {
	for _, commit := range commits {
		g.offsets[commit.Partition] = commit.Offset
	}
}

// Commit durably stores offsets. Only a member may, unless the group is empty.
func (c *Coordinator) Commit(caller owner.Caller, who Membership, commits []Commit) error {
	commits = latest(commits)
	return c.durably(func() error {
		g, err := c.claim(caller, who.Group)
		if err != nil {
			return err
		}
		defer c.dropIfUnused(g)
		if who.Generation >= 0 || g.state != stateEmpty {
			m, err := g.current(who)
			if err != nil {
				return err
			}
			if g.state == stateCompleting {
				return kerr.RebalanceInProgress
			}
			c.keepAlive(g, m)
		}
		err = c.writeFor(g, g.changes(c.stamp(commits))...)
		if err == nil {
			g.apply(commits)
		}
		return err
	})
}

// Stage durably stores offsets that count only if Settle commits them.
func (c *Coordinator) Stage(caller owner.Caller, who Membership, producerID int64, commits []Commit) error {
	return c.durably(func() error {
		g, err := c.claim(caller, who.Group)
		if err != nil {
			return err
		}
		defer c.dropIfUnused(g)
		if who.Generation >= 0 || who.MemberID != "" {
			if _, err := g.current(who); err != nil {
				return err
			}
		}
		all := latest(slices.Concat(g.staged[producerID], c.stamp(commits)))
		err = c.writeFor(g, journal.Change{Key: stagedKey(g.id, producerID), Value: all})
		if err == nil {
			g.staged[producerID] = all
		}
		return err
	})
}

// Settle commits or drops what a producer staged in some groups, in one durable
// write with the transaction's decision.
func (c *Coordinator) Settle(producerID int64, ids []string, commit bool, decision journal.Change) error {
	return c.durably(func() error {
		changes := []journal.Change{decision}
		settled := map[*group][]Commit{}
		for _, id := range ids {
			if g := c.groups[id]; g != nil && g.staged[producerID] != nil {
				settled[g] = slices.DeleteFunc(slices.Clone(g.staged[producerID]), func(staged Commit) bool {
					return !commit || staged.Order < g.offsets[staged.Partition].Order
				})
				changes = append(append(changes, journal.Change{Key: stagedKey(id, producerID)}), g.changes(settled[g])...)
			}
		}
		err := c.write(changes)
		if err != nil {
			return err
		}
		for g, commits := range settled {
			g.apply(commits)
			delete(g.staged, producerID)
		}
		return nil
	})
}

// Offsets returns a group's durable offsets, whoever owns it, and the partitions
// for which an open transaction has others.
func (c *Coordinator) Offsets(id string) (committed map[catalog.Partition]Offset, unstable map[catalog.Partition]bool, err error) {
	unstable = map[catalog.Partition]bool{}
	err = c.durably(func() error {
		if g := c.groups[id]; g != nil {
			committed = maps.Clone(g.offsets)
			for _, commit := range slices.Concat(slices.Collect(maps.Values(g.staged))...) {
				unstable[commit.Partition] = true
			}
		}
		return nil
	})
	return committed, unstable, err
}

// forget deletes some of a group's offsets, or the whole group.
func (c *Coordinator) forget(g *group, partitions []catalog.Partition, whole bool) error {
	var changes []journal.Change
	for _, p := range partitions {
		changes = append(changes, journal.Change{Key: offsetKey(g.id, p)})
	}
	if whole {
		changes = append(changes, journal.Change{Key: groupPrefix + g.id})
	}
	err := c.write(changes)
	if err != nil {
		return err
	}
	for _, p := range partitions {
		delete(g.offsets, p)
	}
	if whole {
		g.stopTimers()
		delete(c.groups, g.id)
	}
	return nil
}

// Delete removes an empty group and its offsets.
func (c *Coordinator) Delete(caller owner.Caller, id string) error {
	return c.durably(func() error {
		g, err := c.find(caller, id, kerr.GroupIDNotFound)
		if err != nil {
			return err
		}
		if g.state != stateEmpty || len(g.staged) > 0 {
			return kerr.NonEmptyGroup
		}
		return c.forget(g, g.partitions(), true)
	})
}

// DeleteOffsets removes offsets, except in the topics that members subscribe to,
// which it returns.
func (c *Coordinator) DeleteOffsets(caller owner.Caller, id string, partitions []catalog.Partition) (subscribed map[catalog.ID]bool, err error) {
	err = c.durably(func() error {
		g, err := c.find(caller, id, kerr.GroupIDNotFound)
		if err != nil {
			return err
		}
		subscribed = c.subscriptions(g)
		if subscribed == nil {
			return kerr.NonEmptyGroup
		}
		return c.forget(g, slices.DeleteFunc(partitions, func(p catalog.Partition) bool { return subscribed[p.Topic] }), false)
	})
	return subscribed, err
}

// subscriptions returns the topics that members read, or nil if that is unknown.
func (c *Coordinator) subscriptions(g *group) map[catalog.ID]bool {
	topics := map[catalog.ID]bool{}
	for _, m := range g.Members {
		// Every version of a consumer's metadata starts with that version and its topics.
		r := kbin.Reader{Src: m.Protocols[0].Metadata}
		r.Int16()
		for range r.ArrayLen() {
			if t := c.topics.Get(r.String()); t != nil {
				topics[t.ID] = true
			}
		}
		if g.ProtocolType != "consumer" || !r.Ok() {
			return nil
		}
	}
	return topics
}

// Expire drops the offsets of deleted topics and of groups that have long been
// empty, and then the groups that have nothing left.
func (c *Coordinator) Expire() error {
	return c.durably(func() error {
		limit := c.env.Now().Add(-c.settings.OffsetRetention).UnixMilli()
		for _, g := range c.groups {
			idle := g.state == stateEmpty && len(g.pending)+len(g.staged) == 0
			expired := slices.DeleteFunc(g.partitions(), func(p catalog.Partition) bool {
				return c.topics.ByID(p.Topic) != nil && (!idle || max(g.EmptySince, g.offsets[p].Time) > limit)
			})
			err := c.forget(g, expired, idle && len(expired) == len(g.offsets))
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// DropStaged returns the changes that discard the offsets of all open transactions.
func DropStaged(state journal.State) []journal.Change {
	return journal.Deletions(state.Keys(stagedPrefix))
}
