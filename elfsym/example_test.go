package elfsym_test

import (
	"fmt"
	"log"

	"github.com/goprobe/goprobe/elfsym"
)

// A uprobe is placed by file offset, which a symbol's address leads to.
func Example() {
	f, err := elfsym.Open("/bin/bash")
	if err != nil {
		log.Fatal(err)
	}
	defer f.Close()
	for _, s := range elfsym.Select(f.Lookup("main"), "") {
		offset, _ := f.Offset(s.Addr)
		addr, _ := f.Addr(offset)
		fmt.Println(s.Name, s.Kind == elfsym.Func, addr == s.Addr)
	}
	// Output: main true true
}
