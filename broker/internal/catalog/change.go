package catalog

import (
	"crypto/rand"
	"errors"
	"maps"
	"regexp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/errgroup"

	"github.com/kanon/kanon/broker/internal/disk"
	"github.com/kanon/kanon/broker/internal/journal"
	"github.com/kanon/kanon/broker/internal/partition"
	"github.com/kanon/kanon/broker/internal/settings"
	"github.com/kanon/kanon/internal/base/kafka/fault"
)

var legalName = regexp.MustCompile(`^[a-zA-Z0-9._-]+$`)

// CheckName refuses a name that Kafka would.
func CheckName(name string) error {
	if len(name) > 249 || name == "." || name == ".." || !legalName.MatchString(name) {
		return fault.New(kerr.InvalidTopicException, "%q is not a topic name: use 1 to 249 ASCII letters, digits, '.', '_' and '-'", name)
	}
	return nil
}

// Unknown is the error for a topic that does not exist.
func Unknown(name string) error {
	return fault.New(kerr.UnknownTopicOrPartition, "there is no topic %q", name)
}

func (c *Catalog) parseSettings(own map[string]string) (*settings.Topic, error) {
	s, err := c.settings.ParseTopic(own)
	if err != nil {
		return nil, fault.New(kerr.InvalidConfig, "%v", err)
	}
	if s.Validates() && !c.settings.CanValidate {
		return nil, fault.New(kerr.InvalidConfig, "this broker has no schema registry to validate records against")
	}
	return s, nil
}

func (c *Catalog) checkRoom(more int) error {
	room := c.settings.MaxPartitions
	for _, t := range c.byName {
		room -= len(t.Logs)
	}
	if more > room {
		return fault.New(kerr.PolicyViolation, "%d more partitions would pass kanon.max.partitions (%d)", more, c.settings.MaxPartitions)
	}
	return nil
}

// Create adds a topic. With dryRun it only checks, and the topic has no ID or logs.
func (c *Catalog) Create(name string, partitions int, own map[string]string, dryRun bool) (*Topic, error) {
	c.changing.Lock()
	defer c.changing.Unlock()
	if err := CheckName(name); err != nil {
		return nil, err
	}
	if c.byName[name] != nil {
		return nil, fault.New(kerr.TopicAlreadyExists, "Topic '%s' already exists.", name)
	}
	if partitions < 1 {
		return nil, fault.New(kerr.InvalidPartitions, "a topic needs at least one partition")
	}
	s, err := c.parseSettings(own)
	if err == nil {
		err = c.checkRoom(partitions)
	}
	t := &Topic{Name: name, Settings: s}
	if err != nil || dryRun {
		return t, err
	}
	rand.Read(t.ID[:])
	t.ID[0] &= 0x7f // Kafka's tools print IDs in base64, and choke on a leading dash.
	err = disk.MakeDir(c.env.FS, c.topicDir(t))
	if err != nil {
		return nil, c.logged(err)
	}
	return c.grow(*t, partitions)
}

// Grow raises a topic's number of partitions.
func (c *Catalog) Grow(name string, partitions int, dryRun bool) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	t := c.byName[name]
	if t == nil {
		return Unknown(name)
	}
	if partitions <= len(t.Logs) {
		return fault.New(kerr.InvalidPartitions, "topic %s has %d partitions already", name, len(t.Logs))
	}
	err := c.checkRoom(partitions - len(t.Logs))
	if err == nil && !dryRun {
		_, err = c.grow(*t, partitions)
	}
	return err
}

// grow makes the logs before the journal names them, so a listed log always exists.
func (c *Catalog) grow(t Topic, partitions int) (*Topic, error) {
	first := len(t.Logs)
	t.Logs = slices.Concat(t.Logs, make([]*partition.Log, partitions-first))
	var creating errgroup.Group
	creating.SetLimit(diskConcurrency())
	for i := first; i < partitions; i++ {
		create := func() (err error) {
			t.Logs[i], err = partition.Create(c.env, c.partitionDir(&t, i), t.Settings.Policy)
			return err
		}
		creating.Go(func() error { return c.env.Guard(create) })
	}
	err := creating.Wait()
	if err != nil {
		deleteAll(t.Logs[first:])
		if first == 0 {
			err = errors.Join(err, c.env.FS.Remove(c.topicDir(&t)))
		}
		return nil, c.logged(err)
	}
	err = c.store(&t)
	if err != nil {
		deleteAll(t.Logs[first:])
		return nil, err
	}
	return &t, nil
}

func (c *Catalog) store(t *Topic) error {
	err := c.journal.Write(journal.Change{Key: keyPrefix + t.Name, Value: t.stored()})
	if err == nil {
		c.put(t)
	}
	return err
}

// Configure changes a topic's own settings with edit.
func (c *Catalog) Configure(name string, dryRun bool, edit func(own map[string]string, now *settings.Topic) error) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	if c.byName[name] == nil {
		return Unknown(name)
	}
	t := *c.byName[name]
	own := maps.Clone(t.Settings.Own)
	err := edit(own, t.Settings)
	if err == nil {
		t.Settings, err = c.parseSettings(own)
	}
	if err != nil || dryRun {
		return err
	}
	err = c.WithReserve(func() error { return c.store(&t) })
	if err != nil {
		return err
	}
	for _, log := range t.Logs {
		log.SetPolicy(t.Settings.Policy)
	}
	return nil
}

// Delete removes a topic and its records.
func (c *Catalog) Delete(id ID) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	t := c.byID[id]
	if t == nil {
		return kerr.UnknownTopicOrPartition
	}
	return c.WithReserve(func() error { return c.remove(t) })
}

func (c *Catalog) remove(t *Topic) error {
	proof := deletedPrefix + t.ID.String()
	err := c.journal.Write(journal.Change{Key: keyPrefix + t.Name}, journal.Change{Key: proof, Value: true})
	if err != nil {
		return err
	}
	c.mu.Lock()
	delete(c.byName, t.Name)
	delete(c.byID, t.ID)
	c.mu.Unlock()
	deleteAll(t.Logs)
	err = c.env.FS.Remove(c.topicDir(t))
	if err == nil {
		err = c.forgetDeleted(proof)
	}
	if err != nil {
		c.env.Logger.Warn("a deleted topic's files stay until the next start", "error", err)
	}
	return nil
}

func (c *Catalog) logged(err error) error {
	c.env.Logger.Error("a topic's files cannot be made", "error", err)
	return err
}
