package sdk

// GitFolder is the git folder of a repository that a command works in.
//
// Git rewrites some files that the rules protect, such as its config. A shell plugin may make such a change itself once
// it has checked that the result makes git run nothing new. A plugin that ignores GitFolder simply denies the change.
type GitFolder struct {
	Path string
	// Checkout is the top of the working tree. It is empty if there is none, and may not exist.
	Checkout string
	// Shared is true if the git folder is not writable itself, but has a linked worktree that is.
	Shared bool
}
