package sdk

// Pattern restricts the paths under a folder that match a glob, whenever they come to exist.
//
// The matches that existed when the call began are in [Policy.Rules] too. [Policy.Decide] knows only
// those, so a plugin that declares [FeaturePatterns] must look for later ones itself. The outermost
// match on a path counts as a rule for that match, unless the policy has a stricter one for it.
type Pattern struct {
	// Dir is canonical. Glob and Except are relative to it.
	Dir string
	// Glob has "*", "?", "[a-z]", "{a,b}" and "\" as a shell does, and "**" for any number of folders.
	Glob string
	// Except are globs too. Nothing at or under a path that one of them matches is a match.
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

// StandIn is for a hidden file that some programs open at every start, whether or not they need the secret in it.
// A shell may hand them Content in its place. That is a courtesy and guards nothing: the file stays hidden either way.
type StandIn struct {
	// Path is canonical. If it is a folder, it stands for the files in it, and they get no Content.
	Path string
	// Programs are [filepath.Match] patterns for the names of executables.
	Programs []string
	// Content is the file without its secrets.
	Content string
}
