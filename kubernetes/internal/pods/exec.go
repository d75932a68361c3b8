package pods

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/streaming/pkg/httpstream"
)

// hangUpLimit is how long a program has to end by itself, once its stdin is closed, before its connection is cut.
const hangUpLimit = 5 * time.Second

// stream is the stdio of a program in a pod.
type stream struct {
	*bufio.Reader
	io.Writer
	stderr tail
	hangUp func()
	// abandoned is true if this side closed the stream first.
	abandoned atomic.Bool
	// done is closed once err says how the exec ended. That is before a read fails.
	done chan struct{}
	err  error
}

// exec starts a command in a pod's main container. As kubectl does, it tries a WebSocket and then SPDY.
func (a *api) exec(pod *corev1.Pod, command []string) (*stream, error) {
	options := &corev1.PodExecOptions{Container: mainContainer(pod).Name, Command: command, Stdin: true, Stdout: true, Stderr: true}
	url := a.pods.at(a.pods.client.Post()).Name(pod.Name).SubResource("exec").VersionedParams(options, a.parameters).URL()
	websocket, err := remotecommand.NewWebSocketExecutor(a.account, http.MethodGet, url.String())
	if err != nil {
		return nil, err
	}
	spdy, err := remotecommand.NewSPDYExecutor(a.account, http.MethodPost, url)
	if err != nil {
		return nil, err
	}
	executor, err := remotecommand.NewFallbackExecutor(websocket, spdy, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	})
	if err != nil {
		return nil, err
	}
	return newStream(func(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) error {
		return withReason(executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: stdin, Stdout: stdout, Stderr: stderr}))
	}), nil
}

// withReason gives a refused exec back the server's reason, of which SPDY's client keeps only the text.
func withReason(err error) error {
	if err == nil {
		return nil
	}
	switch message, refused := strings.CutPrefix(err.Error(), "unable to upgrade connection: "); {
	case refused && containsAny(message, "is forbidden", "denied the request", "denied request"):
		return &apierrors.StatusError{ErrStatus: metav1.Status{Reason: metav1.StatusReasonForbidden, Message: message}}
	case refused && message == "Unauthorized":
		return apierrors.NewUnauthorized(message)
	}
	return err
}

func newStream(run func(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) error) *stream {
	stdin, toStdin := io.Pipe()
	fromStdout, stdout := io.Pipe()
	ctx, cut := context.WithCancel(context.Background())
	s := &stream{Reader: bufio.NewReader(fromStdout), Writer: toStdin, done: make(chan struct{})}
	s.hangUp = sync.OnceFunc(func() {
		s.abandoned.Store(!s.ended())
		_, _ = toStdin.Close(), fromStdout.Close()
		time.AfterFunc(hangUpLimit, cut)
	})
	go func() {
		s.err = run(ctx, stdin, stdout, &s.stderr)
		close(s.done)
		_, _ = stdin.Close(), stdout.Close()
	}()
	return s
}

func (s *stream) Close() error {
	s.hangUp()
	return nil
}

func (s *stream) ended() bool {
	select {
	case <-s.done:
		return true
	default:
		return false
	}
}

// tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(p []byte) (int, error) {
	const keep = 500
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p[max(0, len(p)-keep):]...)
	t.text = t.text[max(0, len(t.text)-keep):]
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.text)
}
