package setup

type opencodeServer struct {
	Type        string            `json:"type"`
	Command     []string          `json:"command"`
	Environment map[string]string `json:"environment"`
	Timeout     int               `json:"timeout"`
}

func opencodeMCP() Way {
	return Way{Name: MCP, Changes: func(p Pins) ([]Change, error) {
		settings, s := opencodeSettings(p.Machine), p.server()
		entry := opencodeServer{"local", append([]string{s.Command}, s.Args...), s.Env, callSeconds * 1000}
		changes := []Change{settings.Set(entry, "mcp", serverName)}
		for _, tool := range []string{"bash", "edit", "read", "grep", "glob"} {
			changes = append(changes, settings.Set("deny", "permission", tool))
		}
		return changes, nil
	}}
}
