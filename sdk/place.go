package sdk

import (
	"context"
	"time"
)

// FeaturePlaces declares that a shell or fs plugin gives each session a place of its own. A place is a machine, such as
// a pod, which holds the workspace and shares no file with the host. The shell plugin must also implement [Places].
const FeaturePlaces Feature = "places"

// InsideProgram is the part of Cordon that runs in each place. As the first element of a [Command.Argv]
// under [DangerFullAccess], it starts that program, with the place's own environment.
const InsideProgram = "cordon-inside"

// Place says where a call is to be carried out. It is zero unless the plugin has declared [FeaturePlaces].
type Place struct {
	// Key is the host's name for the place: 32 lower-case hexadecimal digits.
	Key string
	// Instance changes whenever the place is created again. A call for an instance that no longer exists must fail.
	Instance string
}

// Places is the part of a [Shell] with [FeaturePlaces] that makes, finds and removes places.
//
// The program cordon-inside runs in each place. It serves the shell and fs seams there, and answers Consult.
type Places interface {
	// Enter returns the place that has the request's key, and makes it if there is none. The host calls it
	// before every call, so it should be quick when the place is known to be up. It may take minutes otherwise.
	Enter(ctx context.Context, req PlaceRequest) (PlaceInfo, error)
	// Consult passes a question to cordon-inside, and returns its answer. That is how the host resolves a
	// policy against the place's own files. The plugin need not understand the question or the answer.
	Consult(ctx context.Context, place Place, question []byte) ([]byte, error)
	// Owned lists the places that were made for an owner.
	Owned(ctx context.Context, owner string) ([]PlaceInfo, error)
	// Remove deletes a place, with its files. It is not an error if the key has no place.
	Remove(ctx context.Context, key string) error
}

// PlaceRequest says what a session needs of its place.
type PlaceRequest struct {
	// Key is as in [Place]. Owner has the same form, and identifies the state folder that keeps the session.
	Key, Owner string
	// Session is the session's ID, for people.
	Session string
	// Root is the workspace root, which must be a writable folder in the place.
	Root string
	// Limits and Network are the deployment's.
	Limits  Limits
	Network NetworkMode
}

// PlaceInfo describes a place.
type PlaceInfo struct {
	Place
	// Name is the name under which a person would find the place, such as "pod agents/cordon-3f2a-x7k".
	Name string
	// Session is the session ID from the request that created the place.
	Session string
	Created time.Time
	// Durable is true if the workspace outlives the instance, as it does on a persistent volume.
	Durable bool
	// Replaces says what became of the key's previous instance, if that is known, as in "it was evicted".
	Replaces string
}

// These codes report the failure of a place. None of them is ever reported as a command's exit code.
const (
	// ErrImageUnavailable means that the place's image cannot be fetched, or cannot run Cordon.
	ErrImageUnavailable Code = "IMAGE_UNAVAILABLE"
	// ErrUnschedulable means that there is no room for the place.
	ErrUnschedulable Code = "UNSCHEDULABLE"
	// ErrForbidden means that Cordon's account lacks a right, or that the cluster's rules refuse the place.
	ErrForbidden Code = "FORBIDDEN"
	// ErrEvicted means that the cluster took the place away.
	ErrEvicted Code = "EVICTED"
	// ErrOutOfMemory means that the kernel killed everything in the place for using too much memory.
	ErrOutOfMemory Code = "OUT_OF_MEMORY"
	// ErrConnectionLost means that the place cannot be reached, and may still be there.
	ErrConnectionLost Code = "CONNECTION_LOST"
	// ErrFilesLost means that the session's place has been created again, without its files. Nothing ran.
	ErrFilesLost Code = "FILES_LOST"
	// ErrPlaceUnavailable is for every other reason why a place is not there.
	ErrPlaceUnavailable Code = "PLACE_UNAVAILABLE"
)

// GapUnconfined means that the place's kernel cannot confine, so the command could do anything inside the place.
const GapUnconfined Gap = "unconfined"
