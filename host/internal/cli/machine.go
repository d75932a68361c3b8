package cli

import (
	"errors"
	"io/fs"
	"path"
	"strconv"
	"strings"
	"syscall"

	"github.com/cordon/cordon/internal/lazyre"
	"github.com/cordon/cordon/internal/linux/landlock"
	"github.com/cordon/cordon/sdk"
)

// machine is what doctor knows of a Linux system, apart from the deployment.
type machine struct {
	// wsl is the version of WSL, or zero.
	wsl int
	// mirrored says that WSL has networkingMode=mirrored.
	mirrored bool
	// windowsDrive is the mount of a Windows drive that holds the workspace, if any.
	windowsDrive string
	landlock     landlock.ABI
	// noWitness is why no witness can be installed, or nil.
	noWitness error
}

// readWSL fills in what the files under root, and the variables, say about WSL.
func (m *machine) readWSL(root fs.FS, getenv func(string) string, workspace string) {
	has := func(name string) bool {
		_, err := fs.Stat(root, name)
		return err == nil
	}
	release, _ := fs.ReadFile(root, "proc/sys/kernel/osrelease")
	switch {
	case strings.Contains(string(release), "-Microsoft"):
		m.wsl = 1
	// A kernel that the user built has another name, so other signs of WSL count too.
	case strings.Contains(string(release), "microsoft"), has("run/WSL"), getenv("WSL_INTEROP") != "",
		getenv("WSL_DISTRO_NAME") != "":
		m.wsl = 2
		m.mirrored = has("sys/class/net/loopback0") || errors.Is(m.noWitness, syscall.EBUSY)
	default:
		return
	}
	mounts, _ := fs.ReadFile(root, "proc/mounts")
	m.windowsDrive = windowsDriveOf(workspace, string(mounts))
}

var (
	octalEscape = lazyre.New(`\\[0-3][0-7][0-7]`)
	usualDrive  = lazyre.New(`^/mnt/[a-z]$`)
)

// windowsDriveOf returns the mount point that holds dir, if a Windows drive is mounted there.
func windowsDriveOf(dir, mounts string) (drive string) {
	nearest := ""
	for line := range strings.Lines(mounts) {
		fields := strings.Fields(line)
		if len(fields) < 4 {
			continue
		}
		point := path.Clean(octalEscape().ReplaceAllStringFunc(fields[1], func(escape string) string {
			b, _ := strconv.ParseUint(escape[1:], 8, 8)
			return string([]byte{byte(b)})
		}))
		if !sdk.Within(dir, point) || len(point) < len(nearest) {
			continue
		}
		nearest, drive = point, ""
		if fields[2] == "drvfs" || strings.Contains(fields[3], "aname=drvfs") || usualDrive().MatchString(point) {
			drive = point
		}
	}
	return drive
}

// costs returns what the sandbox lacks on this machine, whether or not the proof passed.
func (m machine) costs(backend string) (found []string) {
	switch m.wsl {
	case 1:
		found = append(found, "This is WSL 1, which has no Linux kernel, and so no Landlock and no seccomp: "+
			"no confined command can run. Convert it with `wsl --set-version DISTRO 2`.")
	case 2:
		found = append(found, "This is WSL 2. A Windows program runs outside every sandbox, so Cordon closes the "+
			"interop sockets that start one, and a confined command cannot run cmd.exe or any other .exe. "+
			"Under Landlock only the witness closes them. enabled=false under [interop] in /etc/wsl.conf turns interop off.")
	}
	if m.mirrored {
		found = append(found, "WSL's mirrored networking holds the one seccomp listener that a process can have, "+
			"so Cordon cannot run its witness. Set networkingMode=nat in .wslconfig, and run `wsl --shutdown`.")
	}
	if m.windowsDrive != "" {
		found = append(found, "The workspace is on the Windows drive at "+sdk.Visible(m.windowsDrive)+". Windows ignores "+
			"case and gives files short names such as GIT~1, so a protected path may have names that Cordon does not "+
			"know, and every file operation is slower. Keep the workspace in WSL's own file system.")
	}
	if m.landlock.RefusesRenames() {
		when := "If Cordon falls back to Landlock"
		if backend == "landlock" {
			when = "Under Landlock"
		}
		found = append(found, "This kernel has Landlock ABI 1 (Linux 5.13 to 5.18). "+when+", every rename or hard link "+
			"from one folder to another fails with EXDEV (Invalid cross-device link): mv copies instead, but git mv and "+
			"cargo build fail. Use the namespace runner, or Linux 5.19 or later.")
	}
	return found
}

// whyNoWitness is for a proof that ran without the witness.
func (m machine) whyNoWitness() string {
	switch {
	case m.noWitness == nil:
		return "the shell plugin has witness = false, or has no witness"
	case errors.Is(m.noWitness, syscall.EBUSY):
		return "a parent process of Cordon holds the seccomp listener, as another sandbox or WSL's mirrored networking does"
	}
	return sdk.Visible(m.noWitness.Error())
}
