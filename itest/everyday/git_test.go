//go:build everyday

package everyday

import "testing"

func TestGit(t *testing.T) { run(t, gitTasks) }

func TestGitLayouts(t *testing.T) { run(t, layoutTasks) }

func TestCurrentGit(t *testing.T) {
	run(t, append(gitTasks[:len(gitTasks):len(gitTasks)], layoutTasks...), newGit(t))
}

// Set-ups. Each leaves a repository whose main has two commits, and whose branch topic has one more.
const (
	functions = `
		git config --global protocol.file.allow always; git config --global gc.autoDetach false
		save() { mkdir -p "$(dirname "$1")"; echo "$2" >> "$1"; git add -A; git commit -qm "$1 $2"; }
		repo() { mkdir -p "$1"; (cd "$1"; git init -q; save app/a one; save docs/b one
			git switch -qc topic; save app/c one; git switch -q main); }
	`
	plainRepo = functions + "repo .\n"
	// cloned has its origin outside the workspace.
	cloned = functions + `repo "$O/up"; git clone -q "$O/up" .` + "\n"
	// pushable has its origin in an ignored folder of the workspace.
	pushable = plainRepo + `echo /up.git >> .git/info/exclude; git clone -q --bare . up.git; git remote add origin "$W/up.git"; git fetch -q` + "\n"
	// withSubmodule has the submodule lib checked out.
	withSubmodule = plainRepo + `repo "$O/lib"; git submodule -q add "$O/lib" lib; git commit -qm lib` + "\n"
	withWorktree  = plainRepo + "echo '/wt*' >> .git/info/exclude; git worktree add -q wt topic\n"
	// linked makes the workspace a worktree, on the branch topic, of a repository outside.
	linked = functions + `repo "$O/main"; git -C "$O/main" worktree add -q "$W" topic; (cd "$O/main"; save docs/b two)` + "\n"

	healthy = "git status --porcelain=v2 --branch; git fsck --no-dangling; git log --all --format='%an %s'"
)

// packs differ in name from run to run.
var packs = []string{"$W/**/objects/pack", "$W/**/objects/info", "$O/**/objects/pack", "$O/**/objects/info"}

var gitTasks = table([]task{
	{name: "set an identity", setUp: plainRepo, script: `git config user.email me@example.com; git config user.name "Zoë Ö"; git config user.name`},
	{name: "set preferences", setUp: plainRepo, script: `git config pull.rebase true; git config core.autocrlf input; git config rebase.autoSquash true
		git config alias.st 'status -sb'; git st; git config --unset pull.rebase; git config --unset alias.st`},
	{
		name:   "change a config with a BOM, CRLF and the user's own programs",
		setUp:  plainRepo + `{ printf '\xef\xbb\xbf# é\n'; cat .git/config; printf '[alias]\nx = !make\n[core]\npager = less -R\n'; } | sed 's/$/\r/' > c; mv c .git/config`,
		script: `git config core.fileMode false; git branch -q -u main topic; git config alias.x`,
	},
	{name: "initialise again", setUp: plainRepo, script: "git init -q"},
	{name: "push and track", setUp: pushable, script: "git switch -qc new; git commit -q --allow-empty -m x; git push -q -u origin new", after: healthy},
	{name: "delete a remote branch", setUp: pushable, script: "git push -q origin --delete topic; git fetch -q --prune"},
	{name: "check out a remote branch", setUp: cloned, script: "git checkout -q topic; git status -sb"},
	{name: "set and unset an upstream", setUp: cloned, script: "git branch -q x; git branch -q -u origin/topic x; git branch -q --unset-upstream main"},
	{name: "pull with a rebase", setUp: cloned + `save app/a mine; (cd "$O/up"; save docs/b theirs)`, script: "git pull -q --rebase", after: healthy},
	{
		name:   "rename, copy and delete branches",
		setUp:  cloned + "git branch -q topic origin/topic; git config branch.topic.some-tools-note x; git pack-refs --all",
		script: "git branch -m topic feature; git branch -c main spare; git branch -D feature; git branch -d spare",
	},
	{name: "describe a branch", setUp: plainRepo, script: `EDITOR='printf "why; #1\n\nmore\n" >' git branch --edit-description`},
	{name: "add and change remotes", setUp: plainRepo, script: `git remote add origin https://example.com/a.git; git remote add fork git@example.com:me/a.git
		git remote set-url --push origin ssh://git@example.com:2222/a; git remote set-branches fork main; git remote -v`},
	{name: "rename and remove a remote", setUp: cloned, script: "git remote rename origin upstream; git status -sb; git remote remove upstream"},
	{
		name:   "fetch from another checkout",
		setUp:  plainRepo + `repo "$O/other"; echo 'exit 0' > "$O/other/.git/hooks/pre-commit"`,
		script: "git remote add other ../o/other; git fetch -q other",
	},
	// Git leaves in place a file that looks changed, as a copied one may until the index is refreshed.
	{name: "sparse checkout", setUp: plainRepo, script: "git update-index -q --refresh; git sparse-checkout set app; ls; git sparse-checkout add docs; ls; git sparse-checkout disable"},
	{name: "widen a sparse checkout", setUp: plainRepo + "git sparse-checkout set app", script: "git update-index -q --refresh; git sparse-checkout set --no-cone '/docs/'; ls"},
	{
		name: "deepen a shallow, partial clone", ignored: packs,
		setUp:  functions + `repo "$O/up"; git -C "$O/up" config uploadpack.allowFilter true; git clone -q --depth 1 "file://$O/up" .`,
		script: "git fetch -q --unshallow --filter=blob:none; git log --format=%s",
	},
	{name: "stash, merge and tag", setUp: plainRepo, after: healthy, script: `echo x >> app/a; touch new; git stash -q -u; git merge -q --no-ff -m m topic
		git stash pop -q; git tag -a v1 -m v1; git notes add -m n`},
	{name: "resolve a conflict", setUp: plainRepo + "save app/c other", after: healthy, script: `git config rerere.enabled true
		git rebase -q topic >&2 || true; echo both > app/c; git add -A; GIT_EDITOR=true git rebase --continue >&2`},
	{name: "bisect", setUp: plainRepo, script: "git bisect start topic main~ >&2; git bisect run test ! -e app/c >&2; git bisect reset >&2"},
	{name: "collect garbage", setUp: withWorktree, ignored: packs, script: "git gc -q --prune=now", after: healthy},
	{name: "commit through the user's hook", setUp: plainRepo + "printf '#!/bin/sh\\necho checked > log\\n' > .git/hooks/pre-commit; chmod +x .git/hooks/*t",
		script: "git commit -q --allow-empty -m x; cat log"},
	{name: "look at a repository outside", setUp: functions + `repo "$O"; touch -d 2020-01-01 "$O/app/a"; echo x >> "$O/docs/b"`, exit: 1,
		script: `git -C "$O" status -s; git -C "$O" describe --always --dirty; git -C "$O" diff --quiet`},

	{name: "add a submodule", setUp: plainRepo + `repo "$O/lib"`, script: `git submodule -q add "file://$O/lib" deps/lib; git commit -qm lib`, after: healthy},
	{
		name:   "initialise nested submodules",
		setUp:  functions + `repo "$O/c"; repo "$O/b"; repo "$O/a"; for p in b:c a:b; do (cd "$O/${p%:*}"; git submodule -q add "../${p#*:}"; git commit -qm s); done; git clone -q "$O/a" .`,
		script: "git submodule -q update --init --recursive; cat b/c/app/a", after: "git submodule foreach --recursive git fsck",
		// A local clone copies the objects that it would link outside the sandbox, which gives them another mode.
		ignored: []string{"$W/.git/modules/**/objects"},
	},
	{name: "update a submodule", setUp: withSubmodule + `(cd "$O/lib"; save app/a two)`, script: "git submodule -q update --remote; git commit -qam up; git -C lib switch -q topic"},
	{name: "point a submodule elsewhere", setUp: withSubmodule, script: "git submodule -q set-url lib https://example.com/lib.git; git submodule -q sync"},
	{name: "empty a submodule", setUp: withSubmodule, script: "git submodule -q deinit lib", after: "git submodule status"},
	{name: "fill a submodule again", setUp: withSubmodule + "git submodule -q deinit lib", script: "git submodule -q update --init; git -C lib status -s"},
	{name: "empty and fill a submodule", setUp: withSubmodule, script: "git submodule -q deinit -f --all; git submodule -q update --init; git -C lib status -s"},
	{name: "move a submodule", setUp: withSubmodule, script: "mkdir deps; git mv lib deps/lib; git commit -qm mv; git -C deps/lib status -s", after: healthy},
	{name: "remove a submodule", setUp: withSubmodule, script: "git rm -q lib; git commit -qm rm", after: healthy},
	{name: "switch across a submodule", setUp: withSubmodule, script: "git -C lib status -s; git switch -q --recurse-submodules topic; ls; git switch -q --recurse-submodules main; ls lib"},
	{name: "sparse checkout in a submodule", setUp: withSubmodule, script: "git -C lib update-index -q --refresh; git -C lib sparse-checkout set app; ls lib"},

	{name: "add a worktree", setUp: cloned, script: "git worktree add -q .worktrees/t topic; git -C .worktrees/t commit -q --allow-empty -m x", after: "git worktree list"},
	{name: "remove a worktree", setUp: withWorktree, script: "git worktree remove wt; git branch -D topic"},
	{name: "remove and add a worktree", setUp: withWorktree, script: "git worktree remove wt; git worktree add -q wt topic; git -C wt status -sb"},
	{name: "move a worktree", setUp: withWorktree, script: "git worktree move wt wt2; git -C wt2 status -sb", after: "git worktree list"},
	{name: "delete and prune worktrees", setUp: withWorktree + `git worktree add -q "$O/gone"; rm -r "$O/gone"`, script: "rm -rf wt; git worktree prune"},
	{name: "repair a worktree", setUp: withWorktree + "mv wt wt2", script: "git worktree repair wt2 2>&1", after: "git worktree list"},
	{name: "clean everything", setUp: withWorktree, script: "git clean -qffdx; git worktree prune"},

	{
		name: "install Husky again", tools: []string{"husky", "npm"},
		setUp:  plainRepo + `echo '{"scripts": {"prepare": "husky"}}' > package.json; husky; echo 'echo checked > log' > .husky/pre-commit`,
		script: "npm install --offline --no-audit --silent; git commit -q --allow-empty -m x; cat log",
	},
	{name: "install a hook", setUp: plainRepo, script: "echo 'exit 0' > .git/hooks/pre-push", grant: "write:$W/.git/hooks"},
	{name: "choose a folder of hooks", setUp: plainRepo, script: "git config core.hooksPath /dev/null", grant: "write:$W/.git/config"},
	{name: "set a global preference", setUp: plainRepo, script: "git config --global pull.ff only", grant: "write:$HOME/.gitconfig"},
	{name: "push to a folder outside", setUp: plainRepo + `git init -q --bare "$O/up.git"; git remote add origin "$O/up.git"`,
		script: "git push -q -u origin main", grant: "write:$O/up.git"},
})

var layoutTasks = table([]task{
	{name: "linked: commit and track", setUp: linked, script: "echo x > x; git add x; git commit -qm x; git branch -q -u main; git config user.name me", after: healthy},
	{
		name: "linked: rebase, then commit as oneself", setUp: linked + "GIT_AUTHOR_NAME=other git commit -q --amend --reset-author --no-edit",
		script: "git rebase -q main; git commit -q --allow-empty -m mine; git log -1 --format=%an", after: healthy,
	},
	{name: "linked: cherry-pick and revert", setUp: linked, script: "git cherry-pick main >&2; git revert --no-edit HEAD >&2", after: healthy},
	{
		name: "linked: delete packed refs", setUp: linked + "git tag v1; git branch old; git pack-refs --all",
		script: "git tag -d v1; git branch -D old; echo x >> app/a; git stash -q; git stash drop -q; git branch -m feature", after: healthy,
	},
	{name: "linked: rename the main checkout's branch", setUp: linked, script: "git branch -m main trunk", after: `git -C "$O/main" status -sb`},
	{name: "linked: collect garbage", setUp: linked + `git worktree add -q "$O/third"`, ignored: packs, script: "git gc -q", after: healthy},
	{name: "linked: sparse checkout", setUp: linked, script: "git update-index -q --refresh; git sparse-checkout set app; ls"},
	{name: "linked: record a resolution", setUp: linked + `(cd "$O/main"; save app/c other)`, script: `git config rerere.enabled true
		git merge -q main >&2 || true; echo both > app/c; git commit -qam merged`},
	{name: "linked: a shallow fetch", setUp: linked + `git init -q "$O/up"; (cd "$O/up"; save x 1; save x 2)`, script: `git fetch -q --depth 1 "file://$O/up"`},
	{name: "linked: ignore a file", setUp: linked, script: `touch notes; echo notes >> "$(git rev-parse --git-path info/exclude)"; git status -s`},
	{
		name:   "linked: a bare main repository",
		setUp:  functions + `repo "$O/up"; git clone -q --bare "$O/up" "$O/.bare"; git -C "$O/.bare" worktree add -q "$W" topic; rm -r "$O/.bare/logs" || true`,
		script: "git commit -q --allow-empty -m x; git branch -q -u main; git tag t; git tag -d t", after: healthy,
	},
	{name: "linked: a subfolder", setUp: linked, workspace: "$W/app", script: "echo x >> a; git commit -qam x; git tag t; git tag -d t", after: healthy},
	{
		name: "linked: set a program", setUp: linked, script: "git config core.sshCommand 'ssh -4'", grant: "write:$O/main/.git/config",
	},

	{name: "subfolder: commit", setUp: plainRepo, workspace: "$W/app", script: "echo x > x; git add .; git commit -qm x; git status -s", after: healthy},
	{name: "subfolder: branches", setUp: cloned, workspace: "$W/app", script: "git switch -q topic; echo x >> c; git stash -q; git switch -q main; git branch -D topic"},
	{name: "submodule: commit and track", setUp: withSubmodule, workspace: "$W/lib", after: healthy,
		script: "git switch -q topic; echo x >> app/a; git commit -qam x; git branch -m feature"},
	{
		name: "several repositories", setUp: functions + `repo "$O/up"; git clone -q "$O/up" a; repo b`,
		script: `git -C a switch -q topic; git -C b remote add origin https://example.com/b; git clone -q a c; git -C c commit -q --allow-empty -m x`,
	},
	{
		name:   "several worktrees",
		setUp:  functions + `repo "$O/main"; cd "$O/main"; git worktree add -q "$W/one" topic; git worktree add -q "$W/more/two"`,
		script: `git -C one commit -q --allow-empty -m x; git -C more/two rebase -q topic; git -C one branch -q -u main; git -C one worktree remove ../more/two`,
	},
})
