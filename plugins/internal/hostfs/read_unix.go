//go:build linux || darwin

package hostfs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/plugins/internal/files"
	"github.com/cordon/cordon/sdk"
)

// reach admits a request and walks its path. The caller closes the place.
func (s *service) reach(path string, policy sdk.Policy) (*place, fence, error) {
	f, err := s.admit(path, policy)
	if err != nil {
		return nil, f, err
	}
	p, err := walk(path, f)
	return p, f, failed("reach", path, err)
}

func (s *service) Locate(_ context.Context, path string, policy sdk.Policy) (string, error) {
	p, _, err := s.reach(path, policy)
	if err != nil {
		return "", err
	}
	defer p.close()
	return p.path(), nil
}

func (s *service) Read(ctx context.Context, req sdk.ReadRequest) (sdk.ReadResult, error) {
	p, f, err := s.reach(req.Path, req.Policy)
	if err != nil {
		return sdk.ReadResult{}, err
	}
	defer p.close()
	path := p.path()
	if err := f.check(sdk.OpRead, path); err != nil {
		return sdk.ReadResult{}, err
	}
	file, err := p.open()
	if err != nil {
		return sdk.ReadResult{}, failed("read", path, err)
	}
	defer file.close()
	if file.huge() {
		result, err := files.Window(path, file.reader(ctx), req)
		result.Version = file.stamp()
		return result, failed("read", path, err)
	}
	result, err := files.Read(path, file.reader(ctx), req)
	return result, failed("read", path, err)
}

// regular is an open regular file, as it was when it was opened.
type regular struct {
	fd   int
	stat unix.Stat_t
}

// open opens the regular file at p for reading.
func (p *place) open() (*regular, error) {
	switch {
	case errors.Is(p.err, unix.ENOTDIR):
		return nil, sdk.NewError(sdk.ErrFSNotFound,
			"%s does not exist, because %s is not a folder", sdk.Visible(p.path()), sdk.Visible(p.join(p.rest[0]))).
			WithFix("check the path")
	case errors.Is(p.err, unix.ENOENT), errors.Is(p.err, unix.EISDIR):
		return nil, files.NotFound(p.path())
	case p.err != nil:
		return nil, p.err
	case !p.exists:
		return nil, files.NotFound(p.path())
	case len(p.rest) == 0:
		return nil, files.NotRegular(p.path(), "a folder")
	}
	// Opening a device or a FIFO has side effects, so check the type before opening. Check it again
	// afterwards, in case the file was swapped.
	file := &regular{}
	err := p.checkRegular(&file.stat, unix.Fstatat(p.dir(), p.name(), &file.stat, unix.AT_SYMLINK_NOFOLLOW))
	if err != nil {
		return nil, err
	}
	if file.fd, err = openToRead(p.dir(), p.name()); err != nil {
		return nil, p.checkRegular(nil, err)
	}
	if err := p.checkRegular(&file.stat, unix.Fstat(file.fd, &file.stat)); err != nil {
		file.close()
		return nil, err
	}
	return file, nil
}

// checkRegular judges a stat that ended in err.
func (p *place) checkRegular(stat *unix.Stat_t, err error) error {
	if errors.Is(err, unix.ENOENT) {
		return files.NotFound(p.path())
	} else if err != nil {
		return err
	}
	what := "a device"
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		return nil
	case unix.S_IFDIR:
		what = "a folder"
	case unix.S_IFIFO:
		what = "a FIFO"
	case unix.S_IFSOCK:
		what = "a socket"
	case unix.S_IFLNK:
		what = "now a symbolic link"
	}
	return files.NotRegular(p.path(), what)
}

func (f *regular) close() { _ = unix.Close(f.fd) }

// huge reports whether the file is too large to hash on every read. Such a file's version comes from its stat data.
func (f *regular) huge() bool { return f.stat.Size > sdk.MaxFileSize }

func (f *regular) stamp() sdk.Version { return stampOf(&f.stat) }

func stampOf(st *unix.Stat_t) sdk.Version {
	return sdk.Version(fmt.Sprintf("%x-%x-%x-%x", st.Ino, st.Size, st.Mtim.Nano(), st.Ctim.Nano()))
}

// content returns the whole of a file that is not huge.
func (f *regular) content(ctx context.Context, path string) ([]byte, error) {
	if err := files.CheckSize(path, f.stat.Size); err != nil {
		return nil, err
	}
	buf := bytes.NewBuffer(make([]byte, 0, f.stat.Size+bytes.MinRead))
	n, err := buf.ReadFrom(io.LimitReader(f.reader(ctx), sdk.MaxFileSize+1))
	if err != nil {
		return nil, err
	}
	return buf.Bytes(), files.CheckSize(path, n)
}

// reader bypasses os.File, which would wait on a file such as /proc/kmsg for ever.
func (f *regular) reader(ctx context.Context) io.Reader {
	return readerFunc(func(buf []byte) (int, error) {
		for ctx.Err() == nil {
			switch n, err := unix.Read(f.fd, buf); {
			case errors.Is(err, unix.EINTR):
			case err != nil:
				return 0, err
			case n == 0 && len(buf) > 0:
				return 0, io.EOF
			default:
				return n, nil
			}
		}
		return 0, ctx.Err()
	})
}

type readerFunc func([]byte) (int, error)

func (r readerFunc) Read(buf []byte) (int, error) { return r(buf) }
