package partition

import (
	"errors"
	"path/filepath"
	"slices"

	"github.com/kanon/kanon/broker/internal/disk"
	"github.com/kanon/kanon/internal/base/kafka/batch"
)

// repair builds a new manifest, and the segments that it needs, from a survey.
type repair struct {
	*Survey
	manifest manifest
	now      int64
}

// Repair makes a damaged log one that opens, with all its intact batches at their
// offsets. New records follow the lost ones, so no offset is used twice.
//
// Sound segments stay in place. setAside is called with the path of every other
// file, and must copy it durably, before any is changed. The repair takes effect
// with its manifest, and can be run again if it is interrupted.
func (s *Survey) Repair(setAside func(path string) error) error {
	if s.Damage == nil {
		return nil
	}
	err := disk.EnsureDir(s.env.FS, s.dir)
	if err != nil {
		return err
	}
	replaced := s.replacedFiles()
	for _, name := range replaced {
		err := setAside(filepath.Join(s.dir, name))
		if err != nil {
			return err
		}
	}
	r := repair{Survey: s, manifest: emptyManifest(), now: s.env.Now().UnixMilli()}
	r.manifest.Segments, r.manifest.Generation = nil, s.generation
	err = r.writeSegments()
	if err != nil {
		return err
	}
	err = writeStart(s.env.FS, s.dir, s.start)
	if err != nil {
		return err
	}
	err = writeManifest(s.env.FS, s.dir, r.manifest)
	if err != nil {
		return err
	}
	for _, name := range replaced {
		if name != manifestName && name != emptyExtent(s.end, 0).name()+dataSuffix {
			err = errors.Join(err, s.env.FS.Remove(filepath.Join(s.dir, name)))
		}
	}
	return errors.Join(err, s.env.FS.SyncDir(s.dir))
}

// replacedFiles returns the names of the manifest and of the segment files that
// the repaired log does not keep as they are.
func (s *Survey) replacedFiles() []string {
	kept := map[string]bool{}
	for _, src := range s.sources {
		kept[src.name()+dataSuffix] = src.sound
	}
	return slices.DeleteFunc(slices.Clone(s.names), func(name string) bool {
		_, isSegment := parseSegmentName(name)
		return kept[name] || name != manifestName && (!isSegment || filepath.Ext(name) != dataSuffix)
	})
}

func (r *repair) writeSegments() error {
	for _, src := range r.sources {
		err := r.recoverSource(src)
		if err != nil {
			return err
		}
	}
	// Consumers stop only when a batch takes them to the end of the log, so an empty
	// batch stands for lost offsets there.
	next := r.start
	if n := len(r.manifest.Segments); n > 0 {
		next = max(next, r.manifest.Segments[n-1].Next)
	}
	if next < r.end {
		err := r.addSegment(r.env.FS.Create, r.newExtent(next), func(s *segment) error { return s.write(batch.Empty(r.end-1), r.now) })
		if err != nil {
			return err
		}
	}
	active, err := openSegment(r.env.FS, r.env.FS.Create, r.dir, emptyExtent(r.end, 0))
	if err != nil {
		return err
	}
	defer active.release()
	r.manifest.Segments = append(r.manifest.Segments, active.extent)
	return active.sync()
}

// newExtent takes a generation above 0, which lets a segment have gaps in its offsets.
func (r *repair) newExtent(base int64) extent {
	r.manifest.Generation++
	return emptyExtent(base, r.manifest.Generation)
}

// recoverSource indexes a sound file anew, and copies the intact batches of any other.
func (r *repair) recoverSource(src source) error {
	open, e := r.env.FS.Open, emptyExtent(src.Base, src.Generation)
	if !src.sound {
		open, e = r.env.FS.Create, r.newExtent(src.from)
	}
	return r.addSegment(open, e, func(s *segment) error {
		_, _, err := r.read(src, func(b batch.Batch, _ bool) error {
			r.manifest.apply(b, r.now)
			if !src.sound {
				return s.write(b, r.now)
			}
			s.extend(b, r.now)
			return nil
		})
		return err
	})
}

// addSegment durably fills a segment, and lists it unless it stays empty.
func (r *repair) addSegment(open func(string) (disk.File, error), e extent, fill func(*segment) error) error {
	s, err := openSegment(r.env.FS, open, r.dir, e)
	if err != nil {
		return err
	}
	defer s.release()
	err = fill(s)
	if err != nil || s.Size == 0 {
		return err
	}
	r.manifest.Segments = append(r.manifest.Segments, s.extent)
	return s.sync()
}
