package tracefs_test

import (
	"fmt"

	"github.com/goprobe/goprobe/tracefs"
)

func ExampleParseDefinition() {
	d, err := tracefs.ParseDefinition("p:probe_app/main /opt/app:0x0000000000001139 var=@+0x4010:s32")
	if err != nil {
		panic(err)
	}
	fmt.Println(d.Name(), d.Args[0].Fetch)
	d.Return = true
	fmt.Println(d)
	// Output:
	// probe_app:main @+0x4010
	// r:probe_app/main /opt/app:0x1139 var=@+0x4010:s32
}
