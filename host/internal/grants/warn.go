package grants

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/host/internal/policy"
	"github.com/cordon/cordon/sdk"
)

// startUp are the places from which a shell, a desktop or an everyday tool takes programs to run. A relative one is in the home folder.
var startUp = strings.Fields(`
	.profile .bashrc .bashrc.d .bash_profile .bash_login .bash_logout .bash_aliases .zshrc .zshenv .zprofile .zlogin .zlogout
	.oh-my-zsh .nvm/nvm.sh .cshrc .tcshrc .kshrc .config/fish .config/nushell .config/direnv .xinitrc .xprofile .xsession .pam_environment
	.config/autostart .config/environment.d .config/systemd .local/share/systemd .local/share/applications .local/bin bin
	.ssh .git .gitconfig .config/git .gnupg/gpg.conf .gnupg/gpg-agent.conf .tmux.conf .vimrc .vim .config/nvim .emacs .emacs.d
	.npmrc .cargo/config.toml .cargo/bin .gradle/init.d .config/go/env .config/pip .local/lib .docker/config.json .kube/config
	.claude .claude.json .codex .gemini .cursor .config/opencode .config/Code .vscode Library/LaunchAgents
	/etc /var/spool/cron /usr/lib /usr/local/lib /lib /Library/LaunchAgents /Library/LaunchDaemons`)

// Surroundings are what a warning depends on.
type Surroundings struct {
	// Home is the home folder, Path the user's PATH, and Root the workspace's.
	Home, Path, Root string
	// Network is the policy's, without the grant.
	Network sdk.Network
}

// Warning says how a grant would let a program run outside the sandbox, or is "".
func Warning(g sdk.Grant, standing policy.Standing, in Surroundings) string {
	const later = ", so what is written there can run later, outside the sandbox"
	switch source := standing.Guard.Source; {
	case g.Kind() == sdk.GrantConnect && in.Network.IsService(g.Path()):
		return "the service on this socket runs commands for whoever asks, outside the sandbox"
	case g.Kind() != sdk.GrantWrite:
		return ""
	case source == sdk.SourceGit:
		return "git takes programs from here" + later
	case source == sdk.SourceAgent, source == sdk.SourceAgentState:
		return "agents start programs from here" + later
	}
	// A link counts by where it lies and by where it leads, as when a start-up file is kept in a repository.
	overlaps := func(place string) bool {
		at := policy.Locate(in.Home, place)
		for _, link := range at.Links {
			if sdk.Within(link, g.Path()) {
				return true
			}
		}
		return sdk.Within(at.Path, g.Path()) || sdk.Within(g.Path(), at.Path)
	}
	for _, dir := range filepath.SplitList(in.Path) {
		if filepath.IsAbs(dir) && overlaps(dir) {
			return fmt.Sprintf("%s is on PATH%s", dir, later)
		}
	}
	for _, place := range startUp {
		if !filepath.IsAbs(place) {
			place = filepath.Join(in.Home, place)
		}
		if overlaps(place) {
			return fmt.Sprintf("programs load %s when they start%s", place, later)
		}
	}
	if repository := repositoryBelow(g.Path(), in.Root); repository != "" {
		return fmt.Sprintf("git takes programs from the hooks and config of %s, which are not protected%s", repository, later)
	}
	return ""
}

// maxFoldersSeen bounds the search for a repository in a granted folder.
const maxFoldersSeen = 2000

// repositoryBelow returns the nearest checkout under dir, other than the workspace's, or "".
func repositoryBelow(dir, root string) string {
	queue := []string{dir}
	for i := 0; i < min(len(queue), maxFoldersSeen); i++ {
		entries, _ := os.ReadDir(queue[i])
		for _, entry := range entries {
			switch path := filepath.Join(queue[i], entry.Name()); {
			case entry.Name() == ".git" && i > 0:
				return queue[i]
			case entry.Name() != ".git" && entry.IsDir() && (root == "" || !sdk.Within(path, root)):
				queue = append(queue, path)
			}
		}
	}
	return ""
}
