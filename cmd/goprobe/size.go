package main

import (
	"errors"
	"fmt"
	"math/bits"
	"strconv"
	"strings"

	"github.com/goprobe/goprobe/internal/tracer"
)

// byteSize is a flag's count of bytes, such as 4096, 64K or 8MiB.
type byteSize int

func (*byteSize) Type() string { return "SIZE" }

func (s *byteSize) String() string {
	power := min(max(bits.Len(uint(*s))-1, 0)/10, 3)
	return strings.TrimSuffix(fmt.Sprintf("%.1f", float64(*s)/float64(int(1)<<(10*power))), ".0") + []string{"", "K", "M", "G"}[power]
}

func (s *byteSize) Set(text string) error {
	number, shift := strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(strings.TrimSpace(text)), "B"), "I"), 0
	if i := strings.IndexAny(number, "KMG"); i >= 0 && i == len(number)-1 {
		number, shift = number[:i], 10*(1+strings.IndexByte("KMG", number[i]))
	}
	n, err := strconv.Atoi(strings.TrimSpace(number))
	if err != nil || n < 1 || n > tracer.MaxBuffer>>shift {
		return errors.New("give a size from 1 byte to 1G, such as 4096, 64K or 8M")
	}
	*s = byteSize(n << shift)
	return nil
}
