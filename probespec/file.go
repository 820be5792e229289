package probespec

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"strings"
	"unicode/utf16"
)

// MaxFileSize is the most bytes in a file of specs.
const MaxFileSize = 4 << 20

// Line is a spec and where its file has it.
type Line struct {
	// Number counts from 1.
	Number int
	Spec   *Spec
}

// ParseFile parses a file with one spec a line. It skips blank lines and those
// that start with #, and takes any line ending and any byte-order mark. An
// error starts with name and the line's number, and wraps an *Error.
func ParseFile(name string, r io.Reader) ([]Line, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxFileSize {
		return nil, fmt.Errorf("%s: %w", name, &Error{Msg: fmt.Sprintf("a spec file may have at most %d MiB", MaxFileSize>>20)})
	}
	var lines []Line
	number := 0
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(decode(data))) {
		number++
		// Files joined by cat have a mark at the start of each part.
		line = strings.TrimSpace(strings.TrimLeft(line, "\ufeff"))
		if line == "" || line[0] == '#' {
			continue
		}
		spec, err := Parse(line)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, number, err)
		}
		lines = append(lines, Line{number, spec})
	}
	return lines, nil
}

// decode returns data as UTF-8. Windows tools often save UTF-16, with a mark.
func decode(data []byte) string {
	var order binary.ByteOrder
	switch {
	case bytes.HasPrefix(data, []byte("\xff\xfe")):
		order = binary.LittleEndian
	case bytes.HasPrefix(data, []byte("\xfe\xff")):
		order = binary.BigEndian
	default:
		return string(data)
	}
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	text := string(utf16.Decode(units))
	if len(data)%2 != 0 {
		text += "\x00" // Half a character: fail on the last line, not drop it.
	}
	return text
}
