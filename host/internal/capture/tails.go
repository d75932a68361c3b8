package capture

import (
	"sync"
	"unicode/utf8"
)

// Tails returns a function that cuts out to its last size bytes, at a character boundary. If out has no
// spill file, the first cut saves it in one, whose file name includes name.
func (s *Spills) Tails(out Output, name string) func(size int) Output {
	saved := sync.OnceValue(func() Output {
		if out.Truncated {
			return out
		}
		stream := s.Stream(name)
		stream.save([]byte(out.Text))
		stream.total = int64(len(out.Text))
		stream.Close()
		cut := Output{Truncated: true, SpillErr: stream.spillErr}
		if stream.spill != nil {
			cut.SpillPath = stream.spill.Name()
		}
		return s.show(cut)
	})
	return func(size int) Output {
		if size >= len(out.Text) {
			return out
		}
		cut := saved()
		cut.Text = out.Text[len(out.Text)-size:]
		for i := 1; i < utf8.UTFMax && cut.Text != "" && !utf8.RuneStart(cut.Text[0]); i++ {
			cut.Text = cut.Text[1:]
		}
		return cut
	}
}
