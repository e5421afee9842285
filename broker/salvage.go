package broker

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/kanon/kanon/broker/internal/catalog"
	"github.com/kanon/kanon/broker/internal/disk"
	"github.com/kanon/kanon/broker/internal/journal"
	"github.com/kanon/kanon/broker/internal/partition"
	"github.com/kanon/kanon/broker/internal/txn"
	"github.com/kanon/kanon/broker/internal/watermark"
)

const (
	// setAsideName is the directory that keeps the files which salvages replaced.
	setAsideName = "damaged"
	// unfinishedName is a file that exists from a salvage's first change to its last.
	unfinishedName = "salvage-unfinished"
)

// ErrDamaged is wrapped by Open's error for a data directory that Salvage can repair.
var ErrDamaged = errors.New("the data directory cannot be used as it is")

// SalvageOptions say how to salvage. The zero value repairs the directory.
type SalvageOptions struct {
	// DryRun only reports the damage.
	DryRun bool
	// Finish, if set, is called after a repair with a broker on the repaired directory,
	// to make up for lost records. Until it has succeeded, Open refuses the directory.
	Finish func(*Broker, *SalvageReport) error
}

// SalvageReport says what a salvage found and did.
type SalvageReport struct {
	// Damage is empty for a sound directory.
	Damage []Damage
	// JournalReset says that the journal, which holds topics' settings, committed offsets
	// and transactions, may have lost entries. Transactional producers must start anew.
	JournalReset bool
	// Adopted names the topics that were put back into the journal from their folders.
	// Unless only partitions were missing there, they keep their records without limit.
	Adopted []string
	// AbortedTransactions counts, once in each partition, the open transactions whose
	// outcome was lost.
	AbortedTransactions int
	// SetAside is the directory with copies of the replaced files, or "" if there are none.
	SetAside string
}

// Damage is one damaged log or file.
type Damage struct {
	// Topic and Partition are set if it is a partition's log.
	Topic     string
	Partition int
	// Cause is the first fault found, and names the file.
	Cause error
	// Lost holds the offsets whose records cannot be recovered.
	Lost []OffsetRange
	// InDoubt says that the marker of a transaction may be among the lost records.
	// That transaction takes the outcome of its producer's next one, or is aborted.
	InDoubt bool
}

// OffsetRange is the offsets from First to Last, both included.
type OffsetRange struct{ First, Last int64 }

// Salvage reads every record in config's data directory and repairs what is damaged,
// so that Open succeeds. It keeps every intact batch, copies each file that it replaces
// to a directory of its own, and sees to it that no offset or producer ID is used twice.
// It changes nothing in a sound directory. If it is interrupted, it can be run again.
func Salvage(config Config, options SalvageOptions) (*SalvageReport, error) {
	b, err := newBroker(config, disk.OS, time.Now)
	if err != nil {
		return nil, err
	}
	_, err = os.Stat(config.Dir)
	if err != nil {
		return nil, fmt.Errorf("the data directory cannot be used: %w", err)
	}
	lock, err := lockDir(config.Dir)
	if err != nil {
		return nil, err
	}
	report, err := b.salvage(options)
	return report, errors.Join(err, lock.Close())
}

// salvage is one run of Salvage, on a broker that has not been opened.
type salvage struct {
	*Broker
	report SalvageReport

	formatDamaged bool
	logs          []*partition.Survey
	// changes go into the journal once it is repaired.
	changes []journal.Change
}

func (b *Broker) salvage(options SalvageOptions) (*SalvageReport, error) {
	s := &salvage{Broker: b}
	err := s.inspect()
	if err != nil {
		return nil, err
	}
	if options.DryRun || len(s.report.Damage) == 0 {
		return &s.report, nil
	}
	unfinished := filepath.Join(b.config.Dir, unfinishedName)
	err = disk.Replace(b.env.FS, unfinished, []byte("Run kanon salvage again.\n"))
	if err != nil {
		return nil, err
	}
	err = s.repair()
	if err == nil {
		err = s.finish(options.Finish)
	}
	if err != nil {
		return nil, fmt.Errorf("the salvage is unfinished, and must be run again: %w", err)
	}
	return &s.report, errors.Join(b.env.FS.Remove(unfinished), b.env.FS.SyncDir(b.config.Dir))
}

func checkNoSalvageIsUnfinished(files disk.FS, dir string) error {
	names, err := files.List(dir)
	if slices.Contains(names, unfinishedName) {
		return partition.Damaged(dir, "a salvage of it was interrupted")
	}
	return err
}

// note adds err to the report if it is damage, and otherwise returns it.
func (s *salvage) note(err error) (damaged bool, _ error) {
	if !partition.IsDamage(err) {
		return false, err
	}
	s.report.Damage = append(s.report.Damage, Damage{Cause: err})
	return true, nil
}

// inspect fills in the report and plans the repair. It changes nothing.
func (s *salvage) inspect() error {
	env, dir := s.env, s.config.Dir
	clusterID, err := readClusterID(env.FS, dir)
	if err == nil && clusterID == "" {
		return fmt.Errorf("%s holds no broker's data", dir)
	}
	s.formatDamaged, err = s.note(err)
	if err != nil {
		return err
	}
	// What an interrupted salvage had found is not known, so the worst is assumed.
	s.report.JournalReset, err = s.note(checkNoSalvageIsUnfinished(env.FS, dir))
	if err != nil {
		return err
	}
	env.Watermarks, err = watermark.Open(disk.ReadOnly(env.FS), dir)
	if err != nil {
		return err
	}
	defer env.Watermarks.Close()
	journalLog, err := s.inspectLog(env, catalog.Location{Dir: filepath.Join(dir, journalName)})
	if err != nil {
		return err
	}
	s.report.JournalReset = s.report.JournalReset || journalLog.Damage != nil
	state, err := journal.Replay(journalLog.Scan)
	if err != nil {
		return err
	}
	err = s.inspectTopics(env, state)
	if err != nil || !s.report.JournalReset {
		return err
	}
	reset, err := txn.Reset(state, env.Now())
	s.changes = append(s.changes, reset...)
	return err
}

func (s *salvage) inspectTopics(env partition.Env, state journal.State) error {
	topics, err := catalog.Inspect(env.FS, filepath.Join(s.config.Dir, topicsName), state, s.report.JournalReset, s.settingsOfAdopted)
	if err != nil {
		return err
	}
	if topics.Damage != nil {
		s.report.Damage = append(s.report.Damage, Damage{Cause: topics.Damage})
	}
	s.report.Adopted, s.changes = topics.Adopted, topics.Changes
	if len(topics.Adopted) > 0 && !s.report.JournalReset {
		cause := partition.Damaged(filepath.Join(s.config.Dir, journalName), "it is older than the topics, or has lost entries")
		s.report.Damage, s.report.JournalReset = append(s.report.Damage, Damage{Cause: cause}), true
	}
	for _, location := range topics.Partitions {
		_, err := s.inspectLog(env, location)
		if err != nil {
			return err
		}
	}
	return nil
}

// settingsOfAdopted stands in for a topic's lost settings with ones that delete no record
// that matters. The program that owns a protected topic expects it to be compacted.
func (s *salvage) settingsOfAdopted(topic string) map[string]string {
	if s.protected(topic) {
		return map[string]string{"cleanup.policy": "compact"}
	}
	return map[string]string{"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
}

func (s *salvage) inspectLog(env partition.Env, at catalog.Location) (*partition.Survey, error) {
	survey, err := partition.Inspect(env, at.Dir)
	if err != nil || survey.Damage == nil {
		return survey, err
	}
	damage := Damage{Topic: at.Topic, Partition: at.Index, Cause: survey.Damage, InDoubt: survey.InDoubt}
	for _, lost := range survey.Lost {
		damage.Lost = append(damage.Lost, OffsetRange{lost.From, lost.To - 1})
	}
	s.report.Damage, s.logs = append(s.report.Damage, damage), append(s.logs, survey)
	return survey, nil
}

// repair rewrites the damaged files.
func (s *salvage) repair() error {
	files, dir := s.env.FS, s.config.Dir
	if s.formatDamaged {
		err := s.setAside(filepath.Join(dir, formatName))
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
		err = writeFormat(files, dir, newClusterID())
		if err != nil {
			return err
		}
	}
	err := disk.EnsureDir(files, filepath.Join(dir, topicsName))
	if err != nil {
		return err
	}
	for _, log := range s.logs {
		err := log.Repair(s.setAside)
		if err != nil {
			return err
		}
	}
	return s.amendJournal()
}

// setAside copies a file to the same path under this salvage's own directory.
func (s *salvage) setAside(path string) error {
	if s.report.SetAside == "" {
		s.report.SetAside = filepath.Join(s.config.Dir, setAsideName, s.env.Now().UTC().Format("20060102T150405.000Z"))
	}
	relative, err := filepath.Rel(s.config.Dir, path)
	if err != nil {
		return err
	}
	target := filepath.Join(s.report.SetAside, relative)
	err = disk.EnsureDir(s.env.FS, filepath.Dir(target))
	if err != nil {
		return err
	}
	return disk.CopyFrom(s.env.FS, path, 0, target)
}

// amendJournal writes the planned changes, which the topics need in order to open.
func (s *salvage) amendJournal() (err error) {
	env := s.env
	env.Watermarks, err = watermark.Open(env.FS, s.config.Dir)
	if err != nil {
		return err
	}
	defer env.Watermarks.Close()
	j, _, err := journal.Open(env, filepath.Join(s.config.Dir, journalName), s.settings.JournalSegmentBytes)
	if err != nil {
		return err
	}
	defer j.Log.Close()
	return j.Write(s.changes...)
}

// finish opens the repaired directory, settles its transactions and hands it to the caller.
func (s *salvage) finish(handOver func(*Broker, *SalvageReport) error) (err error) {
	s.clusterID, err = readClusterID(s.env.FS, s.config.Dir)
	if err != nil {
		return err
	}
	err = s.openLogs()
	if err != nil {
		return err
	}
	s.report.AbortedTransactions, err = s.transactions.AbortOrphans()
	if err == nil && handOver != nil {
		err = handOver(s.Broker, &s.report)
	}
	return errors.Join(err, s.Close())
}
