package sdk

// Pattern restricts the paths under a folder that match a glob, including paths that are created later.
//
// The matches that existed when the call began are in [Policy.Rules] too. [Policy.Decide] knows only those, so a plugin
// that declares [FeaturePatterns] must look for later ones itself. If a path or any of its parent folders matches, the
// outermost match is treated as if it had a rule of its own, unless the policy has a stricter rule for it.
type Pattern struct {
	// Dir is canonical. Glob and Except are relative to it.
	Dir string
	// Glob has "*", "?", "[a-z]", "{a,b}" and "\" as a shell does, and "**" for any number of folders.
	Glob string
	// Except lists globs for exceptions. A path does not match if it, or a folder above it, matches one of them.
	Except []string
	// FilesOnly says that a folder is never a match.
	FilesOnly bool
	// Access is [AccessHidden] or [AccessRead].
	Access Access
	Source Source
}

func (p Pattern) validate() error {
	if !canonical(p.Dir) || p.Glob == "" || p.Access != AccessHidden && p.Access != AccessRead {
		return Errorf(ErrInvalidArgs, "the pattern %q needs a glob and a clean absolute folder, and must hide or protect", p.Glob)
	}
	return nil
}

// StandIn gives substitute content for a hidden file that some programs open at every start, whether or
// not they need the secret in it. A shell plugin may give those programs Content in place of the file.
// This only keeps the programs working: the real file stays hidden either way.
type StandIn struct {
	// Path is canonical. If it is a folder, the stand-in applies to each file in it, and those files appear empty.
	Path string
	// Programs are [filepath.Match] patterns for the names of executables.
	Programs []string
	// Content is the file without its secrets.
	Content string
}
