//go:build agents && linux

package agents

import (
	"fmt"
	"testing"
)

func TestClaudeKeepsItsScratchpadAndNothingElseInTheTempFolder(t *testing.T) {
	a := newAgent(t, "claude")
	a.Setenv("TMPDIR", a.Mkdir(a.Dir+"/tmp"))
	a.withOwnTools()
	folder := fmt.Sprintf("%s/tmp/claude-%d", a.Dir, a.UID)
	a.check(nil,
		checked{claudeBash(`(cd ` + folder + `/*/"$CLAUDE_CODE_SESSION_ID" && mkdir -p scratchpad && echo kept >scratchpad/a && cat scratchpad/a)`), "kept", "denied"},
		checked{claudeBash("touch " + folder + "/shell"), "denied create", ""},
		checked{use("Write", object{"file_path": folder + "/tool", "content": "x"}), "denied create", ""},
	)
	a.WantMissing(folder + "/shell")
	a.WantMissing(folder + "/tool")
}
