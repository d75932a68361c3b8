package pods

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
)

// standIn is a pod's part of an exec, played by this machine's bash. Its cordon-inside prints its arguments.
type standIn struct {
	*site
	programs *programs
	script   string
}

const insideScript = "#!/bin/sh\necho \"$@\"\n"

func newStandIn(t *testing.T, tools bool) *standIn {
	s := &standIn{site: newSite(t), script: enterScript}
	contents := map[string][]byte{"cordon-inside": []byte(insideScript), "ns-run": bytes.Repeat([]byte("\x00\x01\x7f\\0\n%\xff"), 20_000)}
	if !tools {
		s.script = strings.Replace(enterScript, "PATH=/usr/bin:/bin:/usr/local/bin", "PATH=/absent", 1)
		unpack := filepath.Join(s.dir, unpackProgram)
		build := exec.Command("go", "build", "-buildmode=pie", "-ldflags=-s -w", "-o", unpack, "../../cordon-unpack")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		out, err := build.CombinedOutput()
		if err == nil {
			contents[unpackProgram], err = os.ReadFile(unpack)
		}
		if err != nil || s.script == enterScript {
			t.Fatalf("%v: %s", err, out)
		}
	}
	for _, name := range programNames {
		var packed bytes.Buffer
		w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
		_, _ = w.Write(contents[name])
		_ = w.Close()
		s.write("programs/linux-"+runtime.GOARCH+"/"+name+".gz", packed.String())
	}
	s.write("own/activity", "")
	s.programs = &programs{dir: filepath.Join(s.dir, "programs"), builds: map[string]*build{}}
	return s
}

// enter returns what cordon-inside printed. The connection is cut once the pod has received that many bytes.
func (s *standIn) enter(instance string, cutAfter int64) (string, error) {
	conn := newStream(func(_ context.Context, stdin io.Reader, stdout, stderr io.Writer) error {
		argv := bashCommand("bash", s.script, filepath.Join(s.dir, "own"), instance, "/absent", "$(echo code):1", "--boundary")
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Env, cmd.Stdout, cmd.Stderr = []string{instanceVariable + "=uid"}, stdout, stderr
		in, err := cmd.StdinPipe()
		if err != nil {
			return err
		}
		go func() {
			_, _ = io.CopyN(in, stdin, cutAfter)
			_ = in.Close()
		}()
		return cmd.Run()
	})
	defer conn.hangUp()
	if err := s.programs.introduce(conn); err != nil {
		return "", errors.Join(err, errors.New(conn.stderr.String()))
	}
	out, err := io.ReadAll(conn)
	return string(out), err
}

func (s *standIn) received() []string {
	found, _ := filepath.Glob(filepath.Join(s.dir, "own", "*", "*"))
	for i := range found {
		found[i] = filepath.Base(found[i])
	}
	return found
}

func TestGettingTheProgramsIn(t *testing.T) {
	const whole, digestLine = 1 << 40, 33
	for name, tools := range map[string]bool{"with tools": true, "with bash alone": false} {
		t.Run(name, func(t *testing.T) {
			s := newStandIn(t, tools)
			if _, err := s.enter("another pod", whole); err == nil || !strings.Contains(err.Error(), "not the session's own") {
				t.Errorf("another pod was entered: %v", err)
			}

			// The cut comes in the checksum of cordon-inside, when all its content has arrived.
			b, err := s.programs.buildFor(map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH])
			var upload bytes.Buffer
			if err == nil && !tools {
				err = b.sendEscaped(&upload)
			}
			for _, name := range []string{"landlock-run", "ns-run", "net-run", "cordon-inside"} {
				err = errors.Join(err, b.send(&upload, name))
			}
			if err != nil {
				t.Fatal(err)
			}
			if _, err := s.enter("uid", int64(digestLine+upload.Len()-3)); err == nil || strings.Join(s.received(), " ") != "landlock-run net-run ns-run" {
				t.Fatalf("half an upload left %q: %v", s.received(), err)
			}

			var racing sync.WaitGroup
			for range 2 {
				racing.Go(func() {
					if out, err := s.enter("uid", whole); err != nil || !strings.HasSuffix(out, "--outside $(echo code):1 --boundary\n") {
						t.Errorf("cordon-inside printed %q: %v", out, err)
					}
				})
			}
			racing.Wait()
			if _, err := s.enter("uid", digestLine); err != nil || len(s.received()) != 4 {
				t.Errorf("with the programs there, entering took more than the digest, or left %q: %v", s.received(), err)
			}
		})
	}
}
