package manifest

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

// EachFile calls read for each of some paths. A folder stands for the manifests below it, and "-" for stdin.
// An empty List, or a file in a folder that is empty or has other data, is an error only if no other file has objects.
func EachFile(paths []string, stdin io.Reader, read func(name string, r io.Reader) error) error {
	var allEmpty error
	hasObjects := false
	for _, path := range paths {
		files, err := filesAt(path)
		if err != nil {
			return err
		}
		for _, file := range files {
			err := readFile(file, stdin, read)
			_, foreign := errors.AsType[foreignError](err)
			switch inFolder := file != path; {
			case errors.Is(err, errEmptyList), inFolder && (foreign || errors.Is(err, errNoObjects)):
				allEmpty = err
			case err != nil:
				return err
			default:
				hasObjects = true
			}
		}
	}
	if hasObjects {
		return nil
	}
	return allEmpty
}

func readFile(path string, stdin io.Reader, read func(name string, r io.Reader) error) error {
	if path == "-" {
		return read("standard input", stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(read(path, file), file.Close())
}

// filesAt passes over what is hidden, such as .git, or the second copy that a mounted ConfigMap has.
func filesAt(path string) (files []string, err error) {
	if info, err := os.Stat(path); path == "-" || err != nil || !info.IsDir() {
		return []string{path}, nil //nolint:nilerr // Opening it gives the error.
	}
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch hidden := name != "." && strings.HasPrefix(filepath.Base(name), "."); {
		case err != nil:
			return fileError{path, err}
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			files = append(files, filepath.Join(path, name))
		}
		return nil
	})
	if err == nil && len(files) == 0 {
		err = fileError{path, errors.New("the folder has no .yaml, .yml or .json file")}
	}
	return files, err
}

// fileError names the file at fault. Its text is one printable line, whatever the file held.
type fileError struct {
	name string
	err  error
}

func (e fileError) Unwrap() error { return e.err }

func (e fileError) Error() string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, e.name+": "+e.err.Error())
}
