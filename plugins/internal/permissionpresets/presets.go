package permissionpresets

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/sdk"
)

type table []sdk.Preset

func builtIn() table {
	return table{
		{Name: string(sdk.ReadOnly), Mode: sdk.ReadOnly, Approval: sdk.ApprovalAsk},
		{Name: string(sdk.WorkspaceWrite), Mode: sdk.WorkspaceWrite, Approval: sdk.ApprovalAsk},
		{Name: string(sdk.DangerFullAccess), Mode: sdk.DangerFullAccess, Approval: sdk.ApprovalNever},
	}
}

func configure(_ context.Context, setup sdk.Setup) (sdk.Presets, error) {
	var cfg struct {
		Presets []struct {
			Label    string             `json:"label"`
			Sandbox  sdk.Mode           `json:"sandbox"`
			Approval sdk.ApprovalPolicy `json:"approval"`
		} `json:"preset"`
	}
	if err := setup.Decode(&cfg); err != nil {
		return nil, err
	}
	if len(cfg.Presets) == 0 {
		return builtIn(), nil
	}
	var t table
	var problems []error
	for _, block := range cfg.Presets {
		p := sdk.Preset{Name: block.Label, Mode: block.Sandbox, Approval: block.Approval}
		if err := errors.Join(checkName(p.Name), checkPair(p.Mode, p.Approval)); err != nil {
			problems = append(problems, &sdk.ConfigError{Path: []string{"preset", p.Name}, Message: err.Error()})
		}
		t = append(t, p)
	}
	if len(problems) > 0 {
		return nil, errors.Join(problems...)
	}
	return t, nil
}

func checkName(name string) error {
	switch {
	case name == sdk.CustomPreset:
		return fmt.Errorf("%q is reserved for settings that match no preset, and cannot be defined; choose another name", name)
	case name == "" || name != strings.TrimSpace(name) || name != sdk.Visible(name):
		return fmt.Errorf("the name %q could not be typed after --preset; use visible characters, with no space at either end", name)
	}
	return nil
}

func checkPair(mode sdk.Mode, approval sdk.ApprovalPolicy) error {
	if _, err := sdk.ParseMode(string(mode)); err != nil {
		return err
	}
	_, err := sdk.ParseApprovalPolicy(string(approval))
	return err
}

func (t table) List(context.Context) ([]sdk.Preset, error) { return slices.Clone(t), nil }

func (t table) Resolve(_ context.Context, name string) (sdk.Preset, error) {
	names := make([]string, len(t))
	for i, p := range t {
		if p.Name == name {
			return p, nil
		}
		names[i] = p.Name
	}
	problem := fmt.Sprintf("unknown preset %q", name)
	if name == sdk.CustomPreset {
		problem = fmt.Sprintf("%q stands for any settings that match no preset, and cannot be selected", name)
	}
	return sdk.Preset{}, sdk.NewError(sdk.ErrInvalidArgs, "%s", problem).WithFix("use one of: %s", strings.Join(names, ", "))
}

func (t table) Match(_ context.Context, mode sdk.Mode, approval sdk.ApprovalPolicy) (string, error) {
	if err := checkPair(mode, approval); err != nil {
		return "", err
	}
	for _, p := range t {
		if p.Mode == mode && p.Approval == approval {
			return p.Name, nil
		}
	}
	return sdk.CustomPreset, nil
}
