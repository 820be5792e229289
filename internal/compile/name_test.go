package compile

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/goprobe/goprobe/probespec"
	"github.com/goprobe/goprobe/tracefs"
)

func TestNamesMatch(t *testing.T) {
	legacyTrait := "_ZN42_$LT$app..Square$u20$as$u20$app..Shape$GT$4area17h0123456789abcdefE"
	for _, c := range []struct {
		name    name
		yes, no []string
	}{
		{symbolName("f.isra.0"), []string{"f"}, []string{"f.isra", "g"}},
		{symbolName("main._omp_fn.0"), nil, []string{"main"}},
		{symbolName("_ZN2ns1fEPKc.constprop.0"), []string{"f", "ns::f", "ns::f(char const*)", "f(const char *)", "_ZN2ns1fEPKc"}, []string{"s::f", "f(int)", "ns"}},
		{symbolName("_ZNK2ns1TIiE3getEv"), []string{"T::get", "ns::T<int>::get", "get()", "get(void) const"}, []string{"T<long>::get"}},
		{symbolName("_ZN1TlsIiEEvT_"), []string{"T::operator<<", "operator<< <int>"}, []string{"T::operator<"}},
		{symbolName("_Z1fRKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"), []string{"f(const std::string&)"}, nil},
		{symbolName("_ZThn8_N1T1fEv"), nil, []string{"T::f", "f"}},
		{symbolName("_ZThn8_N2ns1T1fEv"), nil, []string{"T::f", "f"}},
		{symbolName(legacyTrait), []string{"area", "Square::area", "app::Shape::area", "<app::Square as app::Shape>::area"}, []string{"app::area"}},
		{symbolName(legacyTrait + ".llvm.123"), []string{"Square::area"}, nil},
		{symbolName("_RINvCs1_3app4showyEB2_"), []string{"app::show", "show<u64>", "app::show::<u64>"}, []string{"show<i8>"}},
		{goName("net/http.(*conn).serve"), []string{"net/http.(*conn).serve", "http.(*conn).serve"}, []string{"serve", "ttp.(*conn).serve"}},
		{goName("main.(*S[go.shape.[]int]).Get"), []string{"main.(*S).Get"}, []string{"main.S.Get"}},
		{goName("gopkg.in/yaml%2ev3.Marshal"), []string{"gopkg.in/yaml%2ev3.Marshal", "gopkg.in/yaml.v3.Marshal"}, nil},
	} {
		for _, text := range c.yes {
			q := nameQuery(text)
			if r, _ := q.match(c.name); r == noMatch || !q.mayMatch([]byte(c.name.linked)) {
				t.Errorf("%q does not find %s", text, c.name)
			}
		}
		for _, text := range c.no {
			if r, _ := nameQuery(text).match(c.name); r != noMatch {
				t.Errorf("%q finds %s", text, c.name)
			}
		}
	}
}

func TestGlobs(t *testing.T) {
	for _, c := range []struct {
		glob, symbol string
		want         bool
	}{
		{"*.serve", "net/http.(*conn).serve", true},
		{"main.(*T).*", "main.(*T).M", true},
		{"main.(*T).*", "main.(*BigT).M", false},
		{"main.(*).M", "main.(*T).M", true},
		{"main.[a-c]?", "main.b1", true},
		{"main.[!a-c]?", "main.b1", false},
		{"main.größ*", "main.größe", true},
	} {
		q := globQuery(c.glob)
		if r, _ := q.match(goName(c.symbol)); (r != noMatch && q.mayMatch([]byte(c.symbol))) != c.want {
			t.Errorf("%q on %q: want %v", c.glob, c.symbol, c.want)
		}
	}
}

func TestEventNames(t *testing.T) {
	for title, want := range map[string]string{
		"__libc_start_main": "__libc_start_main", "f_": "f_", "main.(*T).M": "main_T_M",
		"ns::f(char const*)": "ns_f_char_const_ptr", "T::operator!=": "T_operator_not_eq", "T::operator()": "T_operator_call",
	} {
		if got := defaultEvent(title, &probespec.Point{}); got != want {
			t.Errorf("%s: got %s, want %s", title, got, want)
		}
	}
	for path, want := range map[string]string{"/lib/libc.so.6": "probe_libc", "python3.11d": "probe_python3", "/x/.hidden": "probe_hidden"} {
		if got := defaultGroup(path); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

func TestAnyTitleGivesValidNames(t *testing.T) {
	valid := regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	rapid.Check(t, func(t *rapid.T) {
		title := strings.Repeat(rapid.StringN(1, -1, -1).Draw(t, "title"), rapid.IntRange(1, 20).Draw(t, "times"))
		names := eventNames{}
		event := defaultEvent(title, &probespec.Point{Return: true})
		first, second := names.claim(event), names.claim(event)
		for _, name := range []string{first, second, defaultGroup(title)} {
			if !valid.MatchString(name) || len(name) > tracefs.MaxName || first == second {
				t.Fatalf("bad name %q", name)
			}
		}
		if spec, err := probespec.Parse(spell(title).String()); len(title) < 1000 && (err != nil || spec.Point.Name.Text != title) {
			t.Fatalf("%s does not parse back: %v", spell(title), err)
		}
	})
}

func TestOrdinaryNamesParseBack(t *testing.T) {
	var try func(text string)
	try = func(text string) {
		if !isOrdinary(text) && !isOrdinary(text+")") {
			return
		}
		if spec, err := probespec.Parse(text); text != "" && isOrdinary(text) && (err != nil || spec.Point.Name.Text != text) {
			t.Fatalf("%q does not parse back: %v", text, err)
		}
		for _, c := range "aZ_0./-*()" {
			if len(text) < 5 {
				try(text + string(c))
			}
		}
	}
	try("")
}

func TestMayResemble(t *testing.T) {
	pass := mayResemble("OSD::dequeu_op")
	for range 10000 {
		pass("filler")
	}
	for symbol, want := range map[string]bool{
		"_ZN3OSD10dequeue_opEv": true, "_ZN1AIS2_E10Dequeue_opEv": true, "unmangled": true,
		"_ZN3OSD8shutdownEv": false, "_Z99999999999999999999999x": false,
	} {
		if pass(symbol) != want {
			t.Errorf("%s: want %v", symbol, want)
		}
	}
}
