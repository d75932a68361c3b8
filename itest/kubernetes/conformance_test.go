//go:build kubernetes

package kubernetes

import "testing"

func TestBothPluginsConform(t *testing.T) {
	t.Parallel()
	d := newDeployment(t)
	d.configure(d.withPrograms())
	for seam, checks := range map[string][]string{"shell": {"write-outside", "environment", "cancel"}, "fs": {"write-outside", "racing-edits"}} {
		t.Run(seam, func(t *testing.T) {
			r := d.Cordon("plugin", "test", seam)
			if t.Log(r); r.Code != 0 {
				t.Error("the suite failed")
			}
			for _, check := range checks {
				wantParts(t, r.Stdout, "PASS "+check+"\n")
			}
		})
	}
	if left := d.admin.Kubectl("get", "jobs", "--output=name"); left != "" {
		t.Errorf("the suites left %s", left)
	}
}
