// Package manifest reads Kubernetes objects from files as people have them: YAML or JSON, Lists or
// several documents, in UTF-8 or UTF-16. It is the one place in Headroom that reads such files.
//
// A file may be 16 GiB long and one object 64 MiB. Lists are read piece by piece, so memory does
// not grow with their length, provided that they are JSON or block-style YAML as kubectl writes.
package manifest
