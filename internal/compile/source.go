package compile

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// maxSource bounds what is read of a file that debug information points to.
const maxSource = 64 << 20

// Source returns the lines of a source file that the binary names. It looks in
// the process's root, where the build had it, and then beside the binary.
func (b *Binary) Source(file string) ([]string, error) {
	text, err := readSource(file)
	if b.options.Root != "" {
		if inRoot, rootErr := readSource(filepath.Join(b.options.Root, filepath.Join("/", file))); rootErr == nil {
			text, err = inRoot, nil
		}
	}
	if err != nil {
		beside, besideErr := readSource(filepath.Join(filepath.Dir(b.info.Path), filepath.Base(file)))
		if besideErr != nil {
			return nil, err
		}
		text = beside
	}
	return strings.Split(strings.TrimSuffix(strings.ReplaceAll(text, "\r\n", "\n"), "\n"), "\n"), nil
}

func readSource(path string) (string, error) {
	// Opening a device or a FIFO could hang, or do worse.
	if info, err := os.Stat(path); err != nil {
		return "", err
	} else if !info.Mode().IsRegular() || info.Size() > maxSource {
		return "", fmt.Errorf("%s is not a regular file of at most %d MiB", path, maxSource>>20)
	}
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxSource))
	return string(text), err
}
