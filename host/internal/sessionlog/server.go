package sessionlog

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cordon/cordon/internal/atomicfile"
	"github.com/cordon/cordon/sdk"
)

// Server is the deployment that last served a session, whose defaults apply to whatever the log does not set.
type Server struct {
	// File is empty for the built-in deployment.
	File    Text   `json:"file"`
	Profile string `json:"profile"`
	// Mode and Approval are the defaults as they were loaded. The file may have changed since.
	Mode     sdk.Mode           `json:"mode"`
	Approval sdk.ApprovalPolicy `json:"approval,omitempty"`
	// Digest is that of the file's text as it was loaded. The first release does not record it.
	Digest string `json:"digest,omitempty"`
}

func (d Dir) serverPath(id string) string { return filepath.Join(string(d), "servers", id+".json") }

// Server returns nil for a session that has no record.
func (d Dir) Server(id string) (*Server, error) {
	if err := CheckID(id); err != nil {
		return nil, err
	}
	data, err := os.ReadFile(d.serverPath(id))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var s Server
	if err == nil {
		err = json.Unmarshal(data, &s)
	}
	if err == nil {
		_, err = sdk.ParseMode(string(s.Mode))
	}
	if err != nil {
		return nil, sdk.NewError(sdk.ErrSessionUnavailable,
			"cannot tell from %s which deployment serves the session", sdk.Visible(d.serverPath(id))).
			WithCause(err).WithFix("name it with --config")
	}
	return &s, nil
}

// SetServer replaces a session's record, atomically.
func (d Dir) SetServer(id string, s Server) error {
	if err := d.writeServer(d.serverPath(id), s); err != nil {
		return unavailable(d.Path(id), err)
	}
	return nil
}

func (d Dir) writeServer(path string, s Server) error {
	data, err := encodeLine(s)
	if err != nil {
		return err
	}
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, data) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicfile.Replace(path, filepath.Join(d.logs(), draftPrefix+rand.Text()), atomicfile.Bytes(data))
}
