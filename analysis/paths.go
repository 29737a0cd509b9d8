package analysis

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/decodelab/decodelab/analysis/internal/formats"
)

// resultFile is a file that Read found. It has either a document or an error.
type resultFile struct {
	path, name string
	// relativeName is the same for corresponding files of two directories.
	relativeName string
	isNamed      bool // by the caller, and not found in a directory or by a pattern
	document     *formats.Document
	err          error
}

// pathFiles are the files of one argument of Read. In a comparison they are one arm.
type pathFiles struct {
	name  string
	files []*resultFile
}

// findFiles returns each distinct file, and the files of each path. A name is as short as is
// unambiguous, since tables get shared.
func findFiles(paths []string) (files []*resultFile, groups []pathFiles, err error) {
	byAbsolutePath := map[string]*resultFile{}
	for _, path := range paths {
		found, err := expandPath(path)
		if err != nil {
			return nil, nil, err
		}
		for i, file := range found {
			file.relativeName = file.name
			absolute := toAbsolute(file.path)
			if byAbsolutePath[absolute] == nil {
				byAbsolutePath[absolute] = file
				files = append(files, file)
			}
			found[i] = byAbsolutePath[absolute]
			found[i].isNamed = found[i].isNamed || file.isNamed
		}
		groups = append(groups, pathFiles{filepath.Base(toAbsolute(path)), found})
	}
	// optimum-benchmark's configuration is read with its report.
	files = slices.DeleteFunc(files, func(file *resultFile) bool {
		report := toAbsolute(formats.SiblingPath(file.path, "config", "report"))
		return strings.HasSuffix(file.path, "config.json") && byAbsolutePath[report] != nil
	})

	fileNameCounts, groupNameCounts := map[string]int{}, map[string]int{}
	for _, file := range files {
		fileNameCounts[file.name]++
	}
	for _, group := range groups {
		groupNameCounts[group.name]++
	}
	for _, file := range files {
		if fileNameCounts[file.name] > 1 {
			file.name = file.path
		}
	}
	for i, group := range groups {
		if groupNameCounts[group.name] > 1 {
			groups[i].name = filepath.Clean(paths[i])
		}
	}
	return files, groups, nil
}

func toAbsolute(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}

// expandPath lists the files of a file, a directory or a pattern.
func expandPath(path string) (files []*resultFile, err error) {
	roots := []string{path}
	_, statErr := os.Stat(path)
	if statErr != nil {
		if roots, _ = filepath.Glob(path); len(roots) == 0 {
			return nil, statErr
		}
	}
	for _, root := range roots {
		if info, err := os.Stat(root); err != nil || !info.IsDir() {
			files = append(files, &resultFile{path: root, name: filepath.Base(root), isNamed: statErr == nil})
			continue
		}
		found, err := listDirectory(root)
		if err != nil {
			return nil, err
		}
		files = append(files, found...)
	}
	return files, nil
}

// listDirectory is recursive, and leaves out hidden files and directories.
func listDirectory(root string) (files []*resultFile, err error) {
	err = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, walkErr error) error {
		if name != "." && strings.HasPrefix(entry.Name(), ".") {
			if entry.IsDir() {
				return fs.SkipDir
			}
			return nil
		}
		// A path that cannot be listed is kept, so that opening it gives the cause. Opening a FIFO would block.
		path := filepath.Join(root, name)
		if info, err := os.Stat(path); walkErr != nil || err != nil || info.Mode().IsRegular() {
			files = append(files, &resultFile{path: path, name: name})
		}
		return nil
	})
	return files, err
}
