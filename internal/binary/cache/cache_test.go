package cache

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newFolder(t *testing.T) *Folder {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	f, err := Open()
	must(t, err)
	return f
}

func put(t *testing.T, f *Folder, key Key, text string) {
	e, err := f.Put(key, strings.NewReader(text), int64(len(text)))
	if err != nil {
		t.Error(err)
		return
	}
	defer e.Close()
	if string(e.Data) != text {
		t.Errorf("stored %.20q, want %.20q", e.Data, text)
	}
}

func get(f *Folder, key Key) (text string, ok bool) {
	e, err := f.Get(key)
	if err != nil {
		return "", false
	}
	defer e.Close()
	return string(e.Data), true
}

func TestDamageIsAMiss(t *testing.T) {
	f, key, other := newFolder(t), Key{buildID: "aa"}, Key{buildID: "bb"}
	path := filepath.Join(f.path, key.String())
	put(t, f, key, "contents")
	put(t, f, other, "contents")
	sound, err := os.ReadFile(path)
	must(t, err)
	misplaced, err := os.ReadFile(filepath.Join(f.path, other.String()))
	must(t, err)
	damaged := [][]byte{misplaced, append(bytes.Clone(sound), 0)}
	for i := range sound {
		flipped := bytes.Clone(sound)
		flipped[i] ^= 1
		damaged = append(damaged, flipped, sound[:i])
	}
	for _, data := range damaged {
		must(t, os.WriteFile(path, data, 0o600))
		if text, ok := get(f, key); ok {
			t.Errorf("%q gave %q", data, text)
		}
	}
	for _, want := range []string{"again", ""} {
		put(t, f, key, want)
		if text, ok := get(f, key); !ok || text != want {
			t.Errorf("got %q, %v; want %q", text, ok, want)
		}
	}
}

func TestShortInputLeavesNothing(t *testing.T) {
	f := newFolder(t)
	if _, err := f.Put(Key{}, strings.NewReader("abc"), 4); err == nil {
		t.Error("3 bytes were stored as 4")
	}
	if left, _ := os.ReadDir(f.path); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestEvictsWhatWasUsedLongestAgo(t *testing.T) {
	f := newFolder(t)
	f.limit = 3 * leastBytes
	for i, id := range []string{"a", "b", "c"} {
		put(t, f, Key{buildID: id}, id)
		then := time.Unix(int64(1000+i), 0)
		must(t, os.Chtimes(filepath.Join(f.path, Key{buildID: id}.String()), then, then))
	}
	get(f, Key{buildID: "a"})
	put(t, f, Key{buildID: "d"}, "d")
	for _, id := range []string{"a", "b", "c", "d"} {
		if _, kept := get(f, Key{buildID: id}); kept != (id != "b") {
			t.Errorf("%s kept: %v", id, kept)
		}
	}
	if _, err := f.Put(Key{}, bytes.NewReader(make([]byte, f.limit)), f.limit); err == nil {
		t.Error("an entry larger than the cache was stored")
	}
}

func TestConcurrentRunsEvictEachOther(t *testing.T) {
	shared := newFolder(t)
	var group sync.WaitGroup
	for range 4 {
		f := &Folder{path: shared.path, limit: 2 * leastBytes}
		group.Go(func() {
			for i := range 50 {
				key := Key{buildID: strconv.Itoa(i % 3)}
				want := strings.Repeat(key.buildID, 10000)
				put(t, f, key, want)
				if text, ok := get(f, key); ok && text != want {
					t.Errorf("%s gave %.20q", key, text)
				}
			}
		})
	}
	group.Wait()
}

func TestOpenRefusesWhatOthersCanChange(t *testing.T) {
	for name, spoil := range map[string]func(base string) error{
		"writable": func(base string) error { return os.Chmod(base, 0o777) },
		"readable": func(base string) error {
			path := filepath.Join(base, "goprobe", "dwarf")
			return errors.Join(os.MkdirAll(path, 0o700), os.Chmod(path, 0o755))
		},
		"link": func(base string) error {
			return errors.Join(os.Mkdir(filepath.Join(base, "goprobe"), 0o700), os.Symlink(base, filepath.Join(base, "goprobe", "dwarf")))
		},
	} {
		base := t.TempDir()
		must(t, spoil(base))
		t.Setenv("XDG_CACHE_HOME", base)
		if _, err := Open(); err == nil {
			t.Errorf("%s: opened", name)
		}
	}
}
