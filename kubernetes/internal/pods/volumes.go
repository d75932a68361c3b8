package pods

import (
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"

	"github.com/cordon/cordon/sdk"
)

const (
	// A template may define workspaceVolume itself, and mount it in its init containers.
	workspaceVolume = "cordon-workspace"
	scratchVolume   = "cordon-scratch"

	// ownFolder holds Cordon's programs and state in the pod.
	ownFolder  = "/.cordon"
	homeFolder = "/home/cordon"

	foldersContainer = "cordon-folders"
)

// within is [sdk.Within] for the pod's paths, which have slashes whatever the host is.
func within(dir, name string) bool {
	dir, name = path.Clean(dir), path.Clean(name)
	return dir == "/" || name == dir || strings.HasPrefix(name, dir+"/")
}

// checkRoot refuses a workspace whose volume would cover what the pod needs.
func checkRoot(root, bash string) error {
	if !path.IsAbs(root) || path.Clean(root) != root || !utf8.ValidString(root) || strings.ContainsFunc(root, unicode.IsControl) {
		return badRoot(root, "a pod can mount only a clean, absolute path in plain text")
	}
	for _, needed := range []string{bash, imageBuilds, "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib64", "/usr/local/bin", "/var/run", "/run", "/tmp", homeFolder} {
		if within(root, needed) {
			return badRoot(root, "it would cover "+needed)
		}
	}
	for _, taken := range []string{"/bin", "/sbin", "/lib", "/lib64", "/etc", "/proc", "/sys", "/dev", ownFolder, imageBuilds} {
		if within(taken, root) {
			return badRoot(root, "it lies in "+taken+", which the pod needs unchanged")
		}
	}
	return nil
}

func badRoot(root, why string) error {
	return sdk.NewError(sdk.ErrInvalidWorkspace, "%q cannot be the workspace in a pod: %s", root, why).
		WithFix(`set workspace_root to a folder of its own, such as "/workspace"`)
}

// addVolumes mounts the workspace, HOME, /tmp and Cordon's folder, unless the template has. It reports whether the workspace outlives the pod.
func addVolumes(cfg config, spec *corev1.PodSpec, req sdk.PlaceRequest) (durable bool, _ error) {
	if err := checkRoot(req.Root, cfg.Bash); err != nil {
		return false, err
	}
	main := &spec.Containers[0]
	mountedAt := func(dir string) int {
		return slices.IndexFunc(main.VolumeMounts, func(m corev1.VolumeMount) bool { return path.Clean(m.MountPath) == dir })
	}
	// maker is the init container that makes each of these folders. Only it sees a whole volume.
	maker := corev1.Container{
		Name: foldersContainer, Image: main.Image, ImagePullPolicy: main.ImagePullPolicy, SecurityContext: main.SecurityContext,
		Resources:                corev1.ResourceRequirements{Limits: main.Resources.Limits, Requests: main.Resources.Requests},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
	var folders []string
	mount := func(dir, volume, folder, mode string) {
		if mountedAt(dir) < 0 {
			main.VolumeMounts = append(main.VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: dir, SubPath: folder})
		}
		whole := corev1.VolumeMount{Name: volume, MountPath: "/." + volume}
		if !slices.ContainsFunc(maker.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume }) {
			maker.VolumeMounts = append(maker.VolumeMounts, whole)
		}
		folders = append(folders, mode, whole.MountPath+"/"+folder)
	}

	if volumeNamed(spec, workspaceVolume) == nil {
		source := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{SizeLimit: cfg.size()}}
		if cfg.WorkspaceClaim != "" {
			source = corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: cfg.WorkspaceClaim}}
		}
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: workspaceVolume, VolumeSource: source})
	}
	workspace := volumeNamed(spec, workspaceVolume)
	durable = outlivesPod(workspace)
	if group := spec.SecurityContext.RunAsGroup; workspace.EmptyDir == nil && group != nil {
		// A new disk belongs to root.
		fill(&spec.SecurityContext.FSGroup, *group)
		fill(&spec.SecurityContext.FSGroupChangePolicy, corev1.FSGroupChangeOnRootMismatch)
	}
	// Each session has a folder of the volume, named for its key, and no container of the template sees more.
	for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		for i, m := range c.VolumeMounts {
			if m.Name == workspaceVolume {
				c.VolumeMounts[i].SubPath = path.Join(req.Key, path.Clean("/"+m.SubPath))
			}
		}
	}
	if i := mountedAt(req.Root); i >= 0 && main.VolumeMounts[i].Name != workspaceVolume {
		theirs := main.VolumeMounts[i].Name
		if durable = outlivesPod(volumeNamed(spec, theirs)); durable && !cfg.ShareWorkspace {
			return false, sdk.NewError(sdk.ErrInvalidConfig, "pod_template mounts the volume %q at %q, so all sessions would share one workspace", theirs, req.Root).
				WithFix("name that volume %s, which gives each session a folder on it, or set share_workspace = true", workspaceVolume)
		}
		if cfg.WorkspaceSize+cfg.WorkspaceClaim != "" {
			return false, sdk.NewError(sdk.ErrInvalidConfig, "pod_template mounts the volume %q at %q, in place of the one that the config describes", theirs, req.Root).
				WithFix("remove that mount, or workspace_size and workspace_claim")
		}
	} else {
		mount(req.Root, workspaceVolume, req.Key, "755")
	}

	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: scratchVolume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
	mount(ownFolder, scratchVolume, "cordon", "700")
	mount("/tmp", scratchVolume, "tmp", "1777")
	if !slices.ContainsFunc(main.Env, func(v corev1.EnvVar) bool { return v.Name == "HOME" }) {
		main.Env = append(main.Env, corev1.EnvVar{Name: "HOME", Value: homeFolder})
		mount(homeFolder, scratchVolume, "home", "755")
	}
	maker.Command = containerCommand(cfg.Bash, foldersScript, folders...)
	spec.InitContainers = slices.Insert(spec.InitContainers, 0, maker)
	return durable, nil
}

// outlivesPod reports whether a volume is there before the pod and after it, and so is the same for every session.
func outlivesPod(volume *corev1.Volume) bool {
	return volume != nil && volume.EmptyDir == nil && volume.Ephemeral == nil && volume.VolumeSource != corev1.VolumeSource{}
}
