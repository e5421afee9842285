package backup

import (
	"bytes"
	"context"
	"fmt"
	"maps"

	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/registry"
)

// partBytes keeps a part of a restore within the 1 MB that Kafka takes by default.
const partBytes = 512 << 10

// Records as Export spells them.
const (
	versionKeyPrefix = `{"keytype":"SCHEMA",`
	topLevelModeKey  = `{"keytype":"MODE","magic":0}`
	importMode       = `{"mode":"IMPORT"}`
)

// Progress is told how many records have been written.
type Progress func(stage string, done, total int64)

// ToRegistry restores the state to a Kanon server that has never given an ID, or
// finishes a restore of it that broke off.
func (s *State) ToRegistry(ctx context.Context, client *remote.Client, progress Progress) error {
	target, err := openTarget(ctx, client)
	if err != nil {
		return err
	}
	records, err := s.remaining(target.State, "the registry at "+client.String())
	if err != nil {
		return err
	}
	sideWrites, err := s.sideWrites(target.State)
	if err != nil {
		return err
	}
	// Keys come before the schemas whose rules need them.
	for _, write := range sideWrites {
		if err := s.uploadSide(ctx, client, write.kind, write.Writes); err != nil {
			return err
		}
	}
	if len(target.highestIDs()) == 0 {
		target.revision = nil
	}
	return target.write(ctx, records, progress)
}

func (s *State) highestIDs() map[string]int { return s.registry.For(nil).HighestIDs() }

// remaining returns the records that the target lacks. The first puts it into
// IMPORT mode and the last takes it out, which keeps producers from registering
// meanwhile, and tells a restore that broke off from a registry in use.
func (s *State) remaining(target *State, name string) ([]registry.Record, error) {
	held := map[string][]byte{}
	for record := range target.registry.Export() {
		held[string(record.Key)] = record.Value
	}
	var missing []registry.Record
	finalMode, otherVersions := registry.Record{Key: []byte(topLevelModeKey)}, target.Stats().Versions
	for record := range s.registry.Export() {
		switch {
		case string(record.Key) == topLevelModeKey:
			finalMode = record
		case !bytes.Equal(held[string(record.Key)], record.Value):
			missing = append(missing, record)
		case bytes.HasPrefix(record.Key, []byte(versionKeyPrefix)):
			otherVersions--
		}
	}
	empty := len(target.highestIDs()) == 0
	agrees := otherVersions == 0 && maps.Equal(target.highestIDs(), s.highestIDs())
	switch mode := held[topLevelModeKey]; {
	case agrees && len(missing) == 0 && bytes.Equal(mode, finalMode.Value):
		return nil, nil
	case target.Stats().SkippedRecords == 0 && (empty || agrees && string(mode) == importMode):
		return append(append([]registry.Record{{Key: finalMode.Key, Value: []byte(importMode)}}, missing...), finalMode), nil
	}
	return nil, fmt.Errorf("%s is not empty, and the backup could give its IDs another meaning; restore to a new one", name)
}

func sizeOf(record registry.Record) int {
	return len(record.Key) + len(record.Value) + registry.RecordOverhead
}

// inParts hands the records to write in order, a part at a time.
func inParts(records []registry.Record, progress Progress, write func([]registry.Record) error) error {
	for done := 0; done < len(records); {
		end, size := done+1, sizeOf(records[done])
		for ; end < len(records) && size+sizeOf(records[end]) <= partBytes; end++ {
			size += sizeOf(records[end])
		}
		if err := write(records[done:end]); err != nil && done == 0 {
			return err
		} else if err != nil {
			return fmt.Errorf("the restore broke off after %d of %d records: %w; run the command again to go on", done, len(records), err)
		}
		done = end
		progress("Restoring", int64(done), int64(len(records)))
	}
	return nil
}
