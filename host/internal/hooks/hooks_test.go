package hooks

import (
	"strings"
	"testing"

	"github.com/cordon/cordon/sdk"
)

func TestJudge(t *testing.T) {
	for _, c := range []struct {
		code           int
		stdout, stderr string
		before, after  bool
		reason         string
	}{
		{0, "fine", "noise", false, false, ""},
		{1, "", "oops", false, false, "oops"},
		{2, "", "no", true, true, "no"},
		{2, "", "", true, true, "the hook gave no reason"},
		{127, "", "x: not found", true, false, "the hook could not run: x: not found"},
		{0, `{"hookSpecificOutput":{"permissionDecision":"deny","permissionDecisionReason":"no"}}`, "", true, true, "no"},
		{0, `{"hookSpecificOutput":{"permissionDecision":"allow"}}`, "", false, false, ""},
		{0, `{"decision":"block","reason":"no"}`, "", true, true, "no"},
		{0, `{"continue":false,"stopReason":"no"}`, "", true, true, "no"},
	} {
		e := ending{code: c.code, stdout: c.stdout, stderr: c.stderr}
		before, after := judge(true, e), judge(false, e)
		if before.Blocked != c.before || after.Blocked != c.after || before.Reason != c.reason {
			t.Errorf("%+v: before %+v, after %+v", c, before, after)
		}
	}
}

func TestAGuardThatWasRefusedAForkBlocks(t *testing.T) {
	for _, c := range []struct {
		ending
		after  bool
		reason string
	}{
		{ending{code: 1}, false, "the limit on processes"},
		{ending{code: 1, stdout: `{"decision":"block","reason":"forbidden"}`}, true, "forbidden"},
		{ending{code: 2, stderr: "forbidden"}, true, "forbidden"},
	} {
		c.hit = sdk.LimitProcesses
		before, after := judge(true, c.ending), judge(false, c.ending)
		if !before.Blocked || after.Blocked != c.after || !strings.Contains(before.Reason, c.reason) {
			t.Errorf("%+v: before %+v, after %+v", c, before, after)
		}
	}
}
