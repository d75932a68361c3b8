//go:build unix

package bash

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/cordon/cordon/internal/layout"
	"github.com/cordon/cordon/sdk/safepath"
)

func TestNoLauncherThatACommandChoseIsStartedAhead(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	bin, other := dir+"/bin", dir+"/other"
	if err := errors.Join(err, os.Mkdir(bin, 0o700), os.Mkdir(other, 0o700),
		os.WriteFile(bin+"/cordon", nil, 0o700), os.WriteFile(bin+"/ns-run", nil, 0o700),
		os.Symlink("cordon", bin+"/"+layout.Hub), os.Symlink(layout.Hub, bin+"/bash-sandbox"), os.Symlink(bin+"/bash-sandbox", other+"/shell"),
	); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ plugin, untrusted, want string }{
		{bin + "/bash-sandbox", other, bin + "/ns-run"},
		{other + "/shell", dir + "/elsewhere", bin + "/ns-run"},
		{bin + "/bash-sandbox", bin, ""},
		{bin + "/bash-sandbox", bin + "/ns-run", ""},
		{other + "/shell", other, ""},
		{bin + "/cordon", other, ""},
	} {
		if got := shippedLauncher("ns-run", c.plugin, safepath.New([]string{c.untrusted})); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
