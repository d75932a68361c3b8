package policy

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// pnpmEnv names pnpm's store, in a pnpm project.
//
// pnpm refuses to change a node_modules that was filled from another store. Left to itself it also puts a new store
// in the project, because no hard link leads from one mount to another. The project's files only choose between the
// user's store and the cache's: they supply no path.
func (c toolCache) pnpmEnv() []string {
	inRoot := func(name string) string { return under(c.call.Root, name) }
	own, store := under(c.ownOf("PNPM_HOME"), "store"), under(c.dir, "pnpm/store")
	switch record := c.read(inRoot("node_modules/.modules.yaml")); {
	case own != "" && strings.Contains(record, own):
		store = own
	case strings.Contains(record, store):
	case record != "", !c.trace(inRoot("pnpm-lock.yaml")).exists() && !c.trace(inRoot("pnpm-workspace.yaml")).exists():
		return nil
	case strings.Contains(c.read(inRoot(".npmrc")), "store-dir"), strings.Contains(c.read(inRoot("pnpm-workspace.yaml")), "storeDir"):
		return nil
	case c.stays(own):
		store = own
	}
	var env []string
	// pnpm reads the first prefix up to version 10, and the second from 11.
	for _, prefix := range [...]string{"npm_config_", "pnpm_config_"} {
		env = append(env, prefix+"store_dir="+store)
		// pnpm mistakes a denied write for a failed download, and would try again for over a minute.
		if store == own && c.reusable(own) {
			env = append(env, prefix+"fetch_retries=0")
		}
	}
	return env
}

// mavenEnv moves Maven's local repository, with the user's own behind it.
func (c toolCache) mavenEnv() []string {
	// Maven has no variable for this, and its launcher splits MAVEN_OPTS at spaces.
	given, own := c.env["MAVEN_OPTS"], c.env.home(".m2/repository")
	if strings.Contains(given, "maven.repo.local") || strings.ContainsAny(c.dir, " \t\n") || c.stays(own) {
		return nil
	}
	opts := "-Dmaven.repo.local=" + under(c.dir, "maven")
	if c.reusable(own) {
		if mavenHasOneRepository(c.env) || strings.ContainsAny(own, " \t\n,") {
			// Moving the repository would lose all that the user has fetched or installed.
			return nil
		}
		opts += " -Dmaven.repo.local.tail=" + own
	}
	return []string{"MAVEN_OPTS=" + strings.TrimSpace(given+" "+opts)}
}

// mavenHasOneRepository reports whether the Maven on PATH is older than 3.9, and so ignores maven.repo.local.tail.
// Debian's libraries have no version in their names, so it looks for one that came with 3.9.
func mavenHasOneRepository(env environ) bool {
	libraries, _ := os.ReadDir(under(installedIn(env, "mvn"), "lib"))
	has := func(prefix string) bool {
		return slices.ContainsFunc(libraries, func(e os.DirEntry) bool { return strings.HasPrefix(e.Name(), prefix) })
	}
	return has("maven-core") && !has("maven-resolver-named-locks")
}

// installedIn returns the folder that holds the bin of a program on PATH, or "".
func installedIn(env environ, name string) string {
	for _, dir := range filepath.SplitList(env["PATH"]) {
		if _, err := os.Lstat(filepath.Join(dir, name)); err != nil {
			continue
		}
		if program, err := filepath.EvalSymlinks(filepath.Join(dir, name)); err == nil && filepath.IsAbs(program) {
			return filepath.Dir(filepath.Dir(program))
		}
	}
	return ""
}
