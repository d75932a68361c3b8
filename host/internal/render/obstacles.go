package render

import "github.com/cordon/cordon/sdk"

// Obstacles is the lines that say what the sandbox failed although no rule refuses it. With toolless, they suggest no tool.
func Obstacles(obstacles []sdk.Obstacle, toolless bool) (lines []string) {
	var pids, paths []string
	for _, o := range obstacles {
		switch o.Op {
		case sdk.OpSignal:
			pids = append(pids, o.Target)
		case sdk.OpRename, sdk.OpLink:
			paths = append(paths, o.Target)
		case sdk.OpPublish:
			lines = append(lines, "[sandbox: port "+sdk.Visible(o.Target)+" was not published, because another program or another Cordon has it "+
				"outside the sandbox; a browser reaches that one instead]")
		case sdk.OpForward:
			lines = append(lines, "[sandbox: port "+sdk.Visible(o.Target)+" did not lead outside the sandbox, because it is in use in the session, "+
				"or was a moment ago; to reach the server outside, first stop whatever serves that port inside]")
		default:
			lines = append(lines, "[sandbox: the sandbox does not support "+sdk.Visible(string(o.Op)+" "+o.Target)+"]")
		}
	}
	if len(pids) > 0 {
		lines = append(lines, "[sandbox: no signal reached process "+list(pids)+", which runs outside this call's sandbox, so a pid file or lock that names it is not stale; "+
			outsideProcesses(toolless))
	}
	if len(paths) > 0 {
		lines = append(lines, "[sandbox: the rename or link to "+list(paths)+" failed with EXDEV (Invalid cross-device link), because "+acrossMounts)
	}
	return lines
}

// HiddenFromGit is for a git that failed, and may have had to change a hidden path.
func HiddenFromGit(path string) string {
	return "[sandbox: git cannot check out another version of " + sdk.Visible(path) + ", which is hidden, and may call that a local change; " +
		"the grant write:" + sdk.Visible(path) + " lets it]"
}

func outsideProcesses(toolless bool) string {
	if toolless {
		return "signal it without Cordon]"
	}
	return "stop a job with job_kill, and ask the user about any other process]"
}

// UnseenProcesses is for a command that looked for a process by its name, and failed.
func UnseenProcesses(toolless bool) string {
	return "[sandbox: processes outside the sandbox cannot be seen or signalled from it; " + outsideProcesses(toolless)
}

const (
	acrossMounts = "the sandbox keeps each writable folder, and each folder above a protected path, apart; " +
		"use mv or cp, which copy instead, and git add for a tracked file]"

	// MaybeAcrossMounts is for a command that printed EXDEV, with no witness to say which call met it.
	MaybeAcrossMounts = "[sandbox: a rename or link can fail with EXDEV (Invalid cross-device link) because " + acrossMounts
)
