package wire

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/cordon/cordon/internal/protocol/wire/pb"
	"github.com/cordon/cordon/sdk"
)

// Configure hands the plugin its setup, and passes the programs that it names to
// setup.Protect. Mistakes in the config come back as joined [*sdk.ConfigError] values.
func (c *Client) Configure(ctx context.Context, setup sdk.Setup, sandboxBrokerID uint32) error {
	config := []byte(setup.Config)
	if len(config) == 0 {
		config = []byte("{}")
	}
	resp, err := call(ctx, c, pb.NewPluginServiceClient(c.Conn).Configure, &pb.ConfigureRequest{
		Config: config, StateDir: []byte(setup.StateDir), SpillDir: []byte(setup.SpillDir),
		Workspace: []byte(setup.Workspace), Untrusted: toBytes(setup.Untrusted), SandboxBrokerId: sandboxBrokerID,
		ClosedNetwork: setup.ClosedNetwork,
	})
	errs := []error{err}
	for _, e := range resp.GetConfigErrors() {
		errs = append(errs, &sdk.ConfigError{Path: e.GetPath(), Message: e.GetMessage()})
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	for _, program := range fromBytes(resp.GetPrograms()) {
		if !filepath.IsAbs(program) {
			return c.violation("it asked to protect " + sdk.Visible(program) + ", which is not an absolute path")
		}
		if setup.Protect != nil {
			setup.Protect(program)
		}
	}
	return nil
}

// DecodeSetup returns the data of a request. The caller adds Sandbox and Protect.
func DecodeSetup(req *pb.ConfigureRequest) sdk.Setup {
	return sdk.Setup{
		Config: req.GetConfig(), StateDir: string(req.GetStateDir()), SpillDir: string(req.GetSpillDir()),
		Workspace: string(req.GetWorkspace()), Untrusted: fromBytes(req.GetUntrusted()), ClosedNetwork: req.GetClosedNetwork(),
	}
}

// EncodeConfigured returns the answer to Configure.
func EncodeConfigured(programs []string, err error) *pb.ConfigureResponse {
	mistakes, other := SplitConfigErrors(err)
	return &pb.ConfigureResponse{
		Error:    encodeError(other),
		Programs: toBytes(programs),
		ConfigErrors: each(mistakes, func(e *sdk.ConfigError) *pb.ConfigError {
			return &pb.ConfigError{Path: each(e.Path, text), Message: text(e.Message)}
		}),
	}
}

// SplitConfigErrors separates the mistakes in a config block from whatever else was joined into err.
func SplitConfigErrors(err error) (mistakes []*sdk.ConfigError, other error) {
	if _, ok := errors.AsType[*sdk.ConfigError](err); !ok {
		return nil, err
	}
	switch e := err.(type) { //nolint:errorlint // This walks the tree one level at a time.
	case *sdk.ConfigError:
		return []*sdk.ConfigError{e}, nil
	case interface{ Unwrap() []error }:
		for _, part := range e.Unwrap() {
			more, rest := SplitConfigErrors(part)
			mistakes, other = append(mistakes, more...), errors.Join(other, rest)
		}
		return mistakes, other
	case interface{ Unwrap() error }:
		return SplitConfigErrors(e.Unwrap())
	}
	return nil, err
}
