package debugfile

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/goprobe/goprobe/elfsym"
)

// missLifetime is how long an empty cache file stands for "no server has this".
// It is elfutils' default, whose cache this is too.
const missLifetime = 10 * time.Minute

// fromServers returns the debug file for a build id from a folder in
// DEBUGINFOD_URLS, or from the debuginfod cache, which it fills from the servers there.
func (o Options) fromServers(id string) (*elfsym.File, error) {
	if id == "" {
		return nil, ErrNotFound
	}
	servers, folders, failure := sources(os.Getenv("DEBUGINFOD_URLS"))
	for _, folder := range folders {
		f, err := openDebug(place{path: filepath.Join(folder, "buildid", id, "debuginfo")}, hasBuildID(id))
		if err == nil {
			return f, nil
		}
		if !errors.Is(err, ErrNotFound) {
			failure = err
		}
	}
	if len(servers) == 0 {
		return nil, cmp.Or(failure, ErrNotFound)
	}
	dir, err := cacheDir()
	if err != nil {
		return nil, fmt.Errorf("debuginfod needs a cache folder; set DEBUGINFOD_CACHE_PATH: %w", err)
	}
	cached := filepath.Join(dir, id, "debuginfo")
	if f, err := openDebug(place{path: cached}, hasBuildID(id)); err == nil {
		return f, nil
	}
	if o.Fetch == nil || isRecentMiss(cached) {
		return nil, ErrNotFound
	}
	if err := os.MkdirAll(filepath.Dir(cached), 0o700); err != nil {
		return nil, fmt.Errorf("debuginfod cache: %w", err)
	}
	for _, server := range servers {
		f, err := o.download(server, id, cached)
		if err == nil {
			return f, nil
		}
		if !errors.Is(err, ErrNotFound) {
			failure = fmt.Errorf("debuginfod: %w", err)
		}
	}
	if failure != nil {
		return nil, failure
	}
	_ = os.WriteFile(cached, nil, 0o600) // at worst the servers are asked again
	return nil, ErrNotFound
}

// sources reads DEBUGINFOD_URLS as elfutils does: servers, file:// folders, and
// policies on signatures for the URLs after them. err tells of one that is left out.
func sources(list string) (servers, folders []string, err error) {
	enforcing := false
	for _, word := range strings.Fields(list) {
		if policy, ok := strings.CutPrefix(word, "ima:"); ok {
			enforcing = policy == "enforcing"
			continue
		}
		if !strings.Contains(word, "://") && !strings.HasPrefix(word, "file:") {
			word = "http://" + word
		}
		switch u, bad := url.Parse(word); {
		case bad != nil:
			err = fmt.Errorf("DEBUGINFOD_URLS: %w", bad)
		case enforcing:
			err = fmt.Errorf("DEBUGINFOD_URLS has ima:enforcing before %s, and goprobe cannot check signatures", u.Redacted())
		case u.Scheme == "file":
			folders = append(folders, u.Path)
		default:
			servers = append(servers, word)
		}
	}
	return servers, folders, err
}

func cacheDir() (string, error) {
	if dir := os.Getenv("DEBUGINFOD_CACHE_PATH"); dir != "" {
		return dir, nil
	}
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "debuginfod_client"), err
}

func isRecentMiss(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Size() == 0 && time.Since(info.ModTime()) < missLifetime
}

// download puts one server's file in the cache, if it is whole and of this build.
func (o Options) download(server, id, cached string) (*elfsym.File, error) {
	tmp, err := os.CreateTemp(filepath.Dir(cached), "debuginfo.*")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.Remove(tmp.Name()) }()
	address := strings.TrimSuffix(server, "/") + "/buildid/" + id + "/debuginfo"
	if err := errors.Join(o.Fetch(address, tmp), tmp.Close()); err != nil {
		return nil, err
	}
	f, err := openDebug(place{path: tmp.Name()}, hasBuildID(id))
	if err != nil {
		return nil, fmt.Errorf("the server's file is not the debug file of build %s", id)
	}
	if err := os.Rename(tmp.Name(), cached); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}
