package rundir

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOpenRefusesWhatOthersCouldControl(t *testing.T) {
	for want, plant := range map[string]func(base, elsewhere string) error{
		"a link": func(base, elsewhere string) error { return os.Symlink(elsewhere, base) },
		"a link or a file": func(base, elsewhere string) error {
			return errors.Join(os.Mkdir(base, 0o700), os.Symlink(elsewhere, base+"/sub"))
		},
		"mode is 0777":    func(base, _ string) error { return errors.Join(os.Mkdir(base, 0o700), os.Chmod(base, 0o777)) },
		"belongs to user": func(base, _ string) error { return errors.Join(os.Mkdir(base, 0o700), os.Chown(base, 4711, 0)) },
	} {
		base, elsewhere := filepath.Join(t.TempDir(), "goprobe"), t.TempDir()
		if err := plant(base, elsewhere); err != nil {
			t.Fatal(err)
		}
		if _, err := OpenAt(base, "sub"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a refusal with %q", err, want)
		}
		if entries, _ := os.ReadDir(elsewhere); len(entries) > 0 {
			t.Errorf("%s: the link was followed", want)
		}
	}
}

func TestWriteFileStaysInside(t *testing.T) {
	dir := t.TempDir()
	root, err := OpenAt(filepath.Join(dir, "goprobe"), "sub")
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	victim := filepath.Join(dir, "victim")
	if err := errors.Join(root.Symlink(victim, "record"), WriteFile(root, "record", []byte("new"))); err != nil {
		t.Fatal(err)
	}
	if err := WriteFile(root, "../../victim", nil); err == nil {
		t.Error("a name with .. was written")
	}
	if _, err := os.Lstat(victim); err == nil {
		t.Error("a file outside the folder was made")
	}
	if info, err := root.Lstat("record"); err != nil || info.Mode() != 0o600 || info.Size() != 3 {
		t.Errorf("the record is %v, %v", info, err)
	}
	if entries, _ := os.ReadDir(root.Name()); len(entries) != 1 {
		t.Errorf("the folder holds %v", entries)
	}
}
