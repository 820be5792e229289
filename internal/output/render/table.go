package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

// ClearScreen moves a terminal's cursor home, and erases all.
const ClearScreen = "\x1b[H\x1b[J"

// Draw replaces what a terminal of that size shows with a table of the rows, one
// a line. Where they do not fit, labels are cut first, and then whole figures go.
func (s *Summary) Draw(w io.Writer, at time.Time, width, height int) error {
	// Beside the rows are a title, a header, and the line that the cursor is left on.
	const otherLines, shortestLabel = 3, 20
	rows := s.shown()
	rows = rows[:min(len(rows), max(height-otherLines, 1))]
	title := fmt.Sprintf("%s  %d of %d rows, by %s", at.Format(time.TimeOnly), len(rows), len(s.rows), cmp.Or(s.o.Sort, ByCount))
	if len(s.o.Events) == 1 && len(s.plan.By) > 0 {
		title += "  " + string(appendBare(nil, bytesOf(s.o.Events[0])))
	}
	lines := make([]string, 1+len(rows))
	room := width - 1 // some terminals wrap on the last column
	for _, column := range s.columns(rows) {
		size := 0
		for _, cell := range column {
			size = max(size, cells(cell))
		}
		if lines[0] != "" && room-size-2 < shortestLabel {
			break
		}
		for i, cell := range column {
			lines[i] += strings.Repeat(" ", size-cells(cell)) + cell + "  "
		}
		room -= size + 2
	}
	for i, r := range rows {
		lines[1+i] += s.label(r)
	}
	lines = slices.Insert(lines, 0, title)
	lines = lines[max(len(lines)-max(height-1, 1), 0):]
	for i := range lines {
		lines[i] = fit(strings.TrimRight(lines[i], " "), width-1)
	}
	_, err := io.WriteString(w, ClearScreen+strings.Join(lines, "\n")+"\n")
	return err
}

func (s *Summary) label(r *row) string {
	if len(s.o.Events) == 1 && r.key != "" {
		return r.key
	}
	return string(appendBare(nil, bytesOf(r.event))) + " " + r.key
}

// columns returns each figure's name, and then its value in each row. What the
// rows are sorted by comes early, to be among those that fit.
func (s *Summary) columns(rows []*row) [][]string {
	var columns [][]string
	for i, r := range rows {
		for _, f := range s.allFigures(r) {
			at := slices.IndexFunc(columns, func(column []string) bool { return column[0] == f.name })
			if at < 0 {
				at, columns = len(columns), append(columns, append([]string{f.name}, slices.Repeat([]string{"-"}, len(rows))...))
			}
			columns[at][1+i] = f.value
		}
	}
	if at := slices.IndexFunc(columns, func(column []string) bool { return strings.HasPrefix(column[0], string(s.o.Sort)) }); at > 1 {
		sorted := columns[at]
		columns = slices.Insert(slices.Delete(columns, at, at+1), 1, sorted)
	}
	return columns
}

func (s *Summary) allFigures(r *row) []figure {
	figures := s.counts(r)
	add := func(t *tally, title func(string) string) {
		if t.count == 0 {
			return
		}
		if s.o.Sort == BySum && len(s.plan.Sums) == 0 {
			figures = append(figures, figure{title("sum"), t.format(&t.sum)})
		}
		for i, n := range t.figures() {
			figures = append(figures, figure{title(figureNames[i]), t.format(n)})
		}
	}
	for _, name := range s.plan.Hists {
		add(r.tally(name), func(function string) string { return of(function, name) })
	}
	if s.plan.Timed {
		add(r.tally(""), func(function string) string { return function })
	}
	return figures
}

// cells returns the most columns that text can take: no character below U+1100 is wide.
func cells(text string) (n int) {
	for _, r := range text {
		if n++; r >= 0x1100 {
			n++
		}
	}
	return n
}

// fit cuts a line to a width, and marks the cut.
func fit(line string, width int) string {
	const mark = "..."
	if cells(line) <= width {
		return line
	}
	used := len(mark)
	for i, r := range line {
		if used += cells(string(r)); used > width {
			return line[:i] + mark[:max(min(len(mark), width), 0)]
		}
	}
	return line
}
