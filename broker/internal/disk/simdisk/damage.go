package simdisk

import (
	"path"
	"slices"
	"strings"
)

// Contents is a disk's files by path. A path that ends in a slash is a directory.
type Contents map[string][]byte

// Contents copies the files as a process would see them now.
func (d *Disk) Contents() Contents {
	d.mu.Lock()
	defer d.mu.Unlock()
	contents := Contents{}
	var walk func(dir string, n *node)
	walk = func(dir string, n *node) {
		for name, entry := range n.entries {
			if entry.entries == nil {
				contents[dir+name] = slices.Clone(entry.data)
			} else {
				contents[dir+name+"/"] = nil
				walk(dir+name+"/", entry)
			}
		}
	}
	walk("/", d.root)
	return contents
}

// Load returns a disk that durably holds contents, on a machine that has had no power cut.
func Load(seed uint64, contents Contents) *Disk {
	d := New(seed)
	for name, data := range contents {
		dir, file := path.Split(name)
		n := d.root
		for part := range strings.FieldsFuncSeq(dir, func(r rune) bool { return r == '/' }) {
			if n.entries[part] == nil {
				n.putDurably(part, newDir())
			}
			n = n.entries[part]
		}
		if file != "" {
			n.putDurably(file, &node{data: slices.Clone(data), durableData: slices.Clone(data)})
		}
	}
	return d
}

func (n *node) putDurably(name string, entry *node) {
	n.entries[name], n.durableEntries[name] = entry, entry
}
