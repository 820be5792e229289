package debuginfo

import (
	"bytes"
	"encoding/binary"
	"os"
	"slices"
	"sync"

	"github.com/goprobe/goprobe/internal/binary/cache"
)

// program names this executable, since another version may find other entries.
var program = sync.OnceValues(func() (cache.Key, error) {
	info, _ := os.Stat("/proc/self/exe") // KeyOf refuses nil
	return cache.KeyOf("goprobe", info)
})

// remembered returns what find does, from the cache if the file is large and
// was asked the same question before.
func (d *Data) remembered(find func() []entry, question ...string) []entry {
	if !d.Large() {
		return find()
	}
	units := d.allUnits()
	key, ok := d.keyOfUnits(units)
	if !ok {
		return find()
	}
	key, folder := key.With(question...), d.main.large.folder
	// An answer is pairs of varints: a unit's index and an entry's offset.
	if answer, err := folder.Get(key); err == nil {
		defer answer.Close()
		var found []entry
		for r := bytes.NewReader(answer.Data); r.Len() > 0; {
			i, _ := binary.ReadUvarint(r)
			offset, _ := binary.ReadUvarint(r)
			if i >= uint64(len(units)) {
				return find()
			}
			found = append(found, units[i].entryAt(offset))
		}
		return found
	}
	found := find()
	if d.err != nil {
		return found
	}
	indexes := map[*unit]uint64{}
	for i, u := range units {
		indexes[u] = uint64(i)
	}
	var answer []byte
	for _, e := range found {
		answer = binary.AppendUvarint(binary.AppendUvarint(answer, indexes[e.unit]), e.offset)
	}
	if stored, err := folder.Put(key, bytes.NewReader(answer), int64(len(answer))); err == nil {
		_ = stored.Close()
	}
	return found
}

// keyOfUnits names all that a search of units depends on. Split units come and
// go with their files, so they have no key.
func (d *Data) keyOfUnits(units []*unit) (key cache.Key, ok bool) {
	self, err := program()
	if err != nil || d.main.large.folder == nil || slices.ContainsFunc(units, (*unit).isSplit) {
		return key, false
	}
	key = d.main.large.key.With(self.String())
	if d.alt == nil {
		return key, true
	}
	alt, err := cache.KeyOf(d.alt.file.BuildID(), d.alt.file.Stat())
	return key.With(alt.String()), err == nil
}
