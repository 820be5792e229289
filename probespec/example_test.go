package probespec_test

import (
	"errors"
	"fmt"

	"github.com/goprobe/goprobe/probespec"
)

func ExampleParse() {
	spec, err := probespec.Parse("got=parse%return n=$retval:s32 req->path")
	if err != nil {
		panic(err)
	}
	fmt.Println(spec.Event, spec.Point.Name, spec.Point.Return)
	for _, arg := range spec.Args {
		fmt.Printf("%T %s\n", arg.Value, arg.Value)
	}
	// Output:
	// got parse true
	// *probespec.Builtin $retval
	// *probespec.Member req->path
}

func ExampleError() {
	_, err := probespec.Parse("main%retrun")
	if e, ok := errors.AsType[*probespec.Error](err); ok {
		fmt.Print(e, "\n", e.Detail())
	}
	// Output:
	// unknown suffix %retrun
	//   main%retrun
	//       ^^^^^^^
	//   did you mean %return?
}

func ExampleName_Readings() {
	for _, reading := range (probespec.Name{Text: "main.config.Port"}).Readings() {
		fmt.Println(reading.Root, reading.Members)
	}
	// Output:
	// main.config.Port []
	// main.config [Port]
	// main [config Port]
}
