package perfarray_test

import (
	"encoding/binary"
	"fmt"
	"log"

	"github.com/goprobe/goprobe/perfarray"
)

func Example() {
	array, err := perfarray.New(perfarray.Options{Name: "example", Rows: 2})
	if err != nil {
		log.Print(err)
		return
	}
	defer array.Close()
	reader, err := array.NewReader(1, 64<<10)
	if err != nil {
		log.Print(err)
		return
	}
	defer reader.Close()

	// A BPF program calls bpf_perf_event_output at index 1*array.CPUs()+cpu.
	write := writer(array, 1)
	write(41)
	write(42)

	reader.Drain(func(s *perfarray.Sample) bool {
		fmt.Println(binary.NativeEndian.Uint64(s.Data))
		return true
	})
	// Output:
	// 41
	// 42
}
