// Command cordon-unpack receives a program in a pod whose image has nothing but bash.
//
//	cordon-unpack SIZE PATH
//
// It reads SIZE bytes of gzip from stdin, and stores their content as the executable file PATH, unless that exists.
// PATH appears whole or not at all. Bash cannot make a file executable, so this program is built
// position-independent, and is started through the image's dynamic loader.
package main

import (
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
)

func main() {
	if err := unpack(os.Args[1:]); err != nil {
		_, _ = os.Stderr.WriteString("cordon-unpack: " + err.Error() + "\n")
		os.Exit(1)
	}
}

func unpack(args []string) error {
	if len(args) != 2 {
		return errors.New("usage: cordon-unpack SIZE PATH")
	}
	size, err := strconv.ParseInt(args[0], 10, 64)
	if err != nil {
		return err
	}
	content, err := gzip.NewReader(io.LimitReader(os.Stdin, size))
	if err != nil {
		return err
	}
	dir := filepath.Dir(args[1])
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	draft, err := os.CreateTemp(dir, "draft")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	_, err = io.Copy(draft, content)
	if err := errors.Join(err, draft.Chmod(0o755), draft.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), args[1]); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
