package site

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

const (
	outputChunk = 4 << 20
	// outputBudget is how much long output a place keeps before the oldest goes.
	outputBudget = 256 << 20
)

type keptOutput struct {
	path string
	size int64
}

// KeepOutput copies a file of long output to the place, where the model can read it, and returns its path there.
// For a file that has grown since, it sends only the new part.
func (r *Remote) KeepOutput(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	r.sending.Lock()
	defer r.sending.Unlock()
	for {
		kept := r.sent[path]
		data, err := io.ReadAll(io.NewSectionReader(file, kept.size, outputChunk))
		if err != nil || len(data) == 0 {
			return kept.path, err
		}
		there, err := ask(brief(), r, keepOutput, outputPart{filepath.Base(path), kept.size, data})
		if err != nil {
			delete(r.sent, path)
			return "", err
		}
		r.sent[path] = keptOutput{there, kept.size + int64(len(data))}
	}
}

// keepOutput is the server's end of [Remote.KeepOutput].
func (l *Local) keepOutput(part outputPart) (string, error) {
	dir, flags := filepath.Join(l.StateDir, "output"), os.O_WRONLY
	if part.Offset == 0 {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return "", err
		}
		pruneOutput(dir)
		flags |= os.O_CREATE | os.O_TRUNC
	}
	file, err := os.OpenFile(filepath.Join(dir, filepath.Base(part.Name)), flags, 0o600)
	if err != nil {
		return "", err
	}
	_, err = file.WriteAt(part.Data, part.Offset)
	return file.Name(), errors.Join(err, file.Close())
}

func pruneOutput(dir string) {
	entries, _ := os.ReadDir(dir)
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var size int64
	for _, file := range files {
		if size += file.Size(); size > outputBudget {
			_ = os.Remove(filepath.Join(dir, file.Name()))
		}
	}
}
