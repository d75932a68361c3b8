package netproxy

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"html"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

// mask holds the spellings of some secrets. Each is overwritten with the same number of asterisks, so
// that lengths do not change.
type mask []string

// shortestEncoded keeps a scrap of base64 from matching everywhere.
const shortestEncoded = 4

// with adds a secret, as it is and in the encodings in which servers repeat a header.
func (m mask) with(secret string) mask {
	quoted, _ := json.Marshal(secret) // A string always encodes.
	inJSON := string(quoted[1 : len(quoted)-1])
	m = append(slices.Clone(m), secret, inJSON, strings.ReplaceAll(inJSON, "/", `\/`), html.EscapeString(secret),
		url.QueryEscape(secret), url.PathEscape(secret), hex.EncodeToString([]byte(secret)))
	// Inside longer base64 the secret starts at one of three offsets. The characters at its ends depend on its neighbours.
	for offset := range 3 {
		padded := append(make([]byte, offset), secret...)
		from, to := (offset*8+5)/6, len(padded)*8/6
		if to-from >= shortestEncoded {
			m = append(m, base64.StdEncoding.EncodeToString(padded)[from:to], base64.URLEncoding.EncodeToString(padded)[from:to])
		}
	}
	slices.Sort(m)
	return slices.Compact(m)
}

// cover overwrites in text each spelling that is found in seen, which is as long as text and may be text itself.
func (m mask) cover(text, seen []byte) {
	var spans [][]byte
	for _, spelling := range m {
		sought := []byte(spelling)
		for from := 0; ; from += len(sought) {
			i := bytes.Index(seen[from:], sought)
			if i < 0 {
				break
			}
			from += i
			spans = append(spans, text[from:from+len(sought)])
		}
	}
	for _, span := range spans {
		copy(span, bytes.Repeat([]byte{'*'}, len(span)))
	}
}

// header masks a header's names and values in any case, since HTTP changes the case of a name.
func (m mask) header(header http.Header) {
	folded := make(mask, len(m))
	for i, spelling := range m {
		folded[i] = string(lowerASCII(spelling))
	}
	masked := func(text string) string {
		b := []byte(text)
		folded.cover(b, lowerASCII(text))
		return string(b)
	}
	for name, values := range header {
		if masked(name) != name {
			delete(header, name)
		}
		for i, value := range values {
			values[i] = masked(value)
		}
	}
}

// lowerASCII keeps the length, as [bytes.ToLower] does not.
func lowerASCII(text string) []byte {
	b := []byte(text)
	for i, c := range b {
		if 'A' <= c && c <= 'Z' {
			b[i] += 'a' - 'A'
		}
	}
	return b
}

// begun returns the length of the longest suffix of text that is a prefix of some spelling.
func (m mask) begun(text []byte) int {
	for n := len(text); n > 0; n-- {
		end := string(text[len(text)-n:])
		if slices.ContainsFunc(m, func(spelling string) bool { return strings.HasPrefix(spelling, end) }) {
			return n
		}
	}
	return 0
}

// reader masks a stream. Closing it closes src.
func (m mask) reader(src io.ReadCloser) io.ReadCloser {
	r, w := io.Pipe()
	s := &maskedStream{mask: m, out: w}
	for _, spelling := range m {
		s.longest = max(s.longest, len(spelling))
	}
	// The stream starts only at the first Read, because reading a reply's body fills in its trailers,
	// which the caller looks at first.
	start := sync.OnceFunc(func() {
		go func() {
			_, err := io.Copy(s, src)
			s.end(err)
		}()
	})
	return maskedBody{r, src, start}
}

type maskedBody struct {
	out   *io.PipeReader
	src   io.Closer
	start func()
}

func (b maskedBody) Read(p []byte) (int, error) {
	b.start()
	return b.out.Read(p)
}

func (b maskedBody) Close() error {
	_ = b.out.Close()
	return b.src.Close()
}

// pause is how long a stream must rest before the end of an unfinished line is passed on.
const pause = 25 * time.Millisecond

// maskedStream holds back the end of an unfinished line, since a secret may be cut in two there. While data flows
// it does so whatever that end is. Otherwise the sizes of the pieces would tell a client how much of a guess was right.
type maskedStream struct {
	mask    mask
	longest int
	out     *io.PipeWriter

	mu     sync.Mutex
	held   []byte
	rested *time.Timer
}

func (s *maskedStream) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held = append(s.held, p...)
	s.mask.cover(s.held, s.held)
	unfinished := len(s.held) - 1 - bytes.LastIndexByte(s.held, '\n')
	err := s.passAllBut(min(unfinished, s.longest-1))
	if s.rested == nil {
		s.rested = time.AfterFunc(pause, s.rest)
	}
	s.rested.Reset(pause)
	return len(p), err
}

func (s *maskedStream) rest() {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.passAllBut(s.mask.begun(s.held)) // The next Write meets the same error.
}

func (s *maskedStream) passAllBut(n int) (err error) {
	if ready := len(s.held) - n; ready > 0 {
		_, err = s.out.Write(s.held[:ready])
		s.held = append(s.held[:0], s.held[ready:]...)
	}
	return err
}

// end drops the held-back part of a stream that broke, because that part may be most of a secret.
func (s *maskedStream) end(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		err = s.passAllBut(0)
	}
	s.held = nil
	_ = s.out.CloseWithError(err)
}
