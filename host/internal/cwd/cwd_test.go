package cwd

import (
	"bytes"
	"slices"
	"testing"
)

func TestTheReportIsTakenOutWhereverTheStreamIsCut(t *testing.T) {
	_, sample := Follow("cd x")
	before, after := "a\x00\x00"+string(sample.mark[:9])+"b\x00", "late\x00"
	stream := []byte(before + string(sample.mark) + "/a b\n/é\x00" + after)
	for size := 1; size <= len(stream); size++ {
		var out bytes.Buffer
		trail := &Trail{mark: sample.mark}
		w := trail.Filter(&out)
		for piece := range slices.Chunk(stream, size) {
			if n, err := w.Write(piece); n != len(piece) || err != nil {
				t.Fatal(n, err)
			}
		}
		trail.Flush()
		if out.String() != before+after || trail.Moved() != "/a b\n/é" {
			t.Fatalf("in pieces of %d: the output %q and the folder %q", size, &out, trail.Moved())
		}
	}
}
