package conformance

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cordon/cordon/sdk"
)

type presets struct{ sdk.Presets }

func presetsChecks(plugin sdk.Presets) []check {
	p := presets{plugin}
	return []check{{"list", p.list}, {"resolve", p.resolve}, {"unknown", p.unknown}, {"match", p.match}}
}

func (p presets) list(ctx context.Context, _ lab) error {
	list, err := p.List(ctx)
	if err != nil {
		return err
	}
	if len(list) == 0 {
		return errors.New("there is no preset")
	}
	taken := map[string]bool{"": true, sdk.CustomPreset: true}
	for _, preset := range list {
		if taken[preset.Name] {
			return fmt.Errorf("the name %q is empty, reserved or listed twice", preset.Name)
		}
		taken[preset.Name] = true
	}
	again, err := p.List(ctx)
	return first(err, want("the list, the second time", fmt.Sprint(again), fmt.Sprint(list)))
}

func (p presets) resolve(ctx context.Context, _ lab) error {
	list, err := p.List(ctx)
	for _, listed := range list {
		resolved, resolveErr := p.Resolve(ctx, listed.Name)
		err = first(err, resolveErr, want("the preset "+listed.Name, resolved, listed))
	}
	return err
}

func (p presets) unknown(ctx context.Context, _ lab) error {
	for _, name := range []string{"no such preset", "", sdk.CustomPreset} {
		_, err := p.Resolve(ctx, name)
		if err := wantCode(fmt.Sprintf("resolving %q", name), err, sdk.ErrInvalidArgs); err != nil {
			return err
		}
	}
	return nil
}

func (p presets) match(ctx context.Context, _ lab) error {
	list, err := p.List(ctx)
	for _, mode := range sdk.Modes() {
		for _, approval := range []sdk.ApprovalPolicy{sdk.ApprovalAsk, sdk.ApprovalNever} {
			expected := sdk.CustomPreset
			if i := slices.IndexFunc(list, func(p sdk.Preset) bool { return p.Mode == mode && p.Approval == approval }); i >= 0 {
				expected = list[i].Name
			}
			name, matchErr := p.Match(ctx, mode, approval)
			err = first(err, matchErr, want(fmt.Sprintf("the name of (%s, %s)", mode, approval), name, expected))
		}
	}
	return err
}
