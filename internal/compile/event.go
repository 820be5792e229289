package compile

import (
	"fmt"
	"hash/fnv"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/goprobe/goprobe/probespec"
	"github.com/goprobe/goprobe/tracefs"
)

var (
	notWord = regexp.MustCompile(`_*[^A-Za-z0-9_]+`)
	// operatorWords keep operator== and operator!= apart.
	operatorWords = strings.NewReplacer(
		"=", "_eq", "!", "_not", "<", "_lt", ">", "_gt", "+", "_plus", "-", "_minus", "*", "_star", "/", "_div", "%", "_mod",
		"&", "_and", "|", "_or", "^", "_xor", "~", "_compl", ",", "_comma", "()", "_call", "[]", "_index",
	)
	typeWords = strings.NewReplacer("~", "dtor_", ".(*", ".", "*", "_ptr", "&", "_ref")
)

// defaultGroup is perf's: the file's name up to its first punctuation.
func defaultGroup(path string) string {
	base := filepath.Base(path)
	if at := strings.IndexFunc(base, func(r rune) bool { return notWord.MatchString(string(r)) }); at > 0 {
		base = base[:at]
	}
	return fit("probe_"+kernelName(base), "")
}

// defaultEvent is perf's too, where the kernel takes the function's name.
func defaultEvent(title string, point *probespec.Point) string {
	name := kernelName(title)
	if name == "" || isNumber(name[:1]) {
		name = "_" + name
	}
	switch {
	case point.Return:
		return fit(name, "__return")
	case point.Kind == probespec.AtLine && point.Line > 0:
		return fit(name, fmt.Sprintf("_L%d", point.Line))
	default:
		return fit(name, "")
	}
}

// kernelName turns punctuation into underscores: main.(*T).M is main_T_M.
func kernelName(title string) string {
	name := typeWords.Replace(operatorName.ReplaceAllStringFunc(title, operatorWords.Replace))
	name = strings.Join(keep(notWord.Split(name, -1), func(word string) bool { return word != "" }), "_")
	if strings.ContainsFunc(title, func(r rune) bool { return r > '~' }) {
		name += "_" + digest(title) // letters were lost
	}
	return name
}

// fit shortens a name until it fits with its suffix. It keeps the end, which
// says most, and stays distinct by a digest of the whole.
func fit(name, suffix string) string {
	if len(name)+len(suffix) <= tracefs.MaxName {
		return name + suffix
	}
	const head = 16
	suffix = "_" + digest(name) + suffix
	return name[:head] + "_" + name[len(name)-(tracefs.MaxName-len(suffix)-head-1):] + suffix
}

func digest(text string) string {
	h := fnv.New32a()
	h.Write([]byte(text))
	return fmt.Sprintf("%08x", h.Sum32())
}

// eventNames hands out distinct names as perf does: f, f_1, f_2.
type eventNames map[string]int

func (taken eventNames) claim(name string) string {
	free := name
	for taken[free] > 0 {
		free = fit(name, fmt.Sprintf("_%d", taken[name]))
		taken[name]++
	}
	taken[free]++
	return free
}
