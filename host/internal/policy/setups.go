package policy

import "github.com/cordon/cordon/sdk"

// AgentSettings is a file through which `cordon setup` keeps an agent confined.
type AgentSettings struct {
	Path string
	// Edited is true if the file holds the set-up. Otherwise it is protected only by default, like a project's own.
	Edited bool
	// Copies are Cordon's files that hold its content.
	Copies []string
}

// protectSetUps keeps a command from undoing the set-up of the agent that runs it.
func (s *survey) protectSetUps() {
	for _, file := range s.host.AgentSettings {
		if file.Edited {
			s.restrict(file.Path, sdk.AccessRead, sdk.SourceConfig, rankAlways)
		} else if s.writes() {
			s.byDefault(file.Path, sdk.SourceAgent)
		}
	}
}

// hideBackups hides the copies of each settings file that is hidden, and under hide_secrets all of them, since a copy
// may have a secret that its file has since lost. It runs after every source that hides paths has made its claims.
func (s *survey) hideBackups() {
	for _, file := range s.host.AgentSettings {
		if len(file.Copies) == 0 {
			continue
		}
		guard := s.guardOf(s.trace(file.Path).path)
		for _, path := range file.Copies {
			if guard.Access == sdk.AccessHidden {
				s.restrict(path, sdk.AccessHidden, guard.Source, rankHide)
			} else if s.cfg.HideSecrets {
				s.restrict(path, sdk.AccessHidden, sdk.SourceSecret, rankHide)
			}
		}
	}
}
