// Package places tests sessions whose workspace is on another machine, with a plugin whose places are folders.
package places
