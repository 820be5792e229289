package debugfile

import (
	"bytes"
	"fmt"
	"io"

	"github.com/ulikunitz/xz"

	"github.com/goprobe/goprobe/elfsym"
)

// maxMiniSize bounds MiniDebugInfo, which holds only a symbol table.
const maxMiniSize = 256 << 20

// Mini returns the symbols that f keeps, compressed, in .gnu_debugdata.
func Mini(f *elfsym.File) (*elfsym.File, error) {
	packed, err := f.SectionData(".gnu_debugdata")
	if err != nil {
		return nil, err
	}
	if len(packed) == 0 {
		return nil, ErrNotFound
	}
	mini, err := unpack(packed)
	if err != nil {
		return nil, fmt.Errorf("section .gnu_debugdata: %w", err)
	}
	return mini, nil
}

func unpack(packed []byte) (*elfsym.File, error) {
	r, err := xz.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(r, maxMiniSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxMiniSize {
		return nil, fmt.Errorf("it unpacks to more than %d MB", maxMiniSize>>20)
	}
	return elfsym.Parse(data)
}
