package policy

import (
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/sdk"
)

// grantRoots claims the workspace, the temp folders and policy.writable.
func (s *survey) grantRoots() {
	s.claim(s.call.Root, sdk.KindDir, sdk.AccessWrite, sdk.SourceWorkspace, rankGrant)
	for _, entry := range s.cfg.Writable {
		if r, ok := s.trusted(from(s.call.Root, entry)); ok && r.mode&fs.ModeDevice != 0 {
			// A writable mount is one on which no device works.
			s.note("%s is a device, so it is not made writable; /dev/null and its like always work, and policy.devices adds others", r.path)
		} else if ok {
			s.claim(r.path, s.writableKind(entry, r), sdk.AccessWrite, sdk.SourceWritable, rankGrant)
			s.named = append(s.named, r.path)
		}
	}
	if s.call.Mode != sdk.WorkspaceWrite {
		return
	}
	access := sdk.AccessWrite
	if s.cfg.Tmp == TmpPrivate {
		access = sdk.AccessScratch
	}
	for _, dir := range tempDirs(s.env) {
		if r, ok := s.trusted(dir); ok && r.kind == sdk.KindDir {
			s.claim(r.path, r.kind, access, sdk.SourceTemp, rankTemp)
		}
	}
}

// trusted resolves a path that is about to be opened up. A path is not opened if it passes through a
// link that a command could have made, wherever that leads. Even inside the workspace, such a link
// could be aimed at a protected file.
func (s *survey) trusted(path string) (route, bool) {
	r := s.trace(path)
	link := s.places.planted(r)
	if link == "" {
		return r, r.kind != sdk.KindSymlink
	}
	if !sdk.Within(r.path, s.places.holding(link)) {
		s.note("%s is left out of the policy: it leads to %s through the symbolic link %s, which a confined command "+
			"could have made; if that is what you mean, name the real path", path, r.path, link)
	}
	return r, false
}

// devices returns the entries of policy.devices that are there to expose.
func (s *survey) devices(p sdk.Policy) []string {
	var nodes []string
	for _, entry := range s.cfg.Devices {
		r, ok := s.trusted(from(s.call.Root, entry))
		if !ok {
			continue
		}
		found := []string{r.path}
		if r.mode&fs.ModeDevice == 0 {
			found = devicesIn(r)
		}
		if len(found) == 0 {
			s.note("%s is in policy.devices and is neither a device node nor a folder that holds one, so it is left out", entry)
		}
		nodes = append(nodes, found...)
	}
	slices.Sort(nodes)
	return slices.DeleteFunc(slices.Compact(nodes), func(node string) bool { return p.Decide(node).Access == sdk.AccessHidden })
}

// devicesIn lists the nodes of a folder such as /dev/dri, so that the folder itself never becomes writable.
func devicesIn(dir route) []string {
	if dir.kind != sdk.KindDir {
		return nil
	}
	var nodes []string
	entries, _ := list(dir.path)
	for _, e := range entries {
		if e.Type()&fs.ModeDevice != 0 {
			nodes = append(nodes, filepath.Join(dir.path, e.Name()))
		}
	}
	return nodes
}
