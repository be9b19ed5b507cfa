// Package cgroup reads the limits on this process's control groups, and makes
// groups below them. It handles v1, v2 and a mix of the two. Where there are no
// cgroups, as on macOS, it finds no limits and can make no groups.
package cgroup

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// controller is the kernel's name for a part of cgroups.
type controller string

const (
	cpu    controller = "cpu"
	memory controller = "memory"
	pids   controller = "pids"
	// cpuacct counts CPU time. In v2 every group does that.
	cpuacct controller = "cpuacct"
)

var controllers = []controller{cpu, memory, pids, cpuacct}

// node is one group in one hierarchy.
type node struct {
	dir string
	// mount is the topmost group that can be seen.
	mount string
	v2    bool
}

// nodes holds a group's node for each controller. Several may be the same one.
type nodes map[controller]node

// own is where the process was when first asked, so it never names the leaf that Claim moves it to.
var own = sync.OnceValue(func() nodes { return locate(readText("/proc/self/cgroup"), readText("/proc/self/mountinfo")) })

var unescape = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace

// locate finds a process's groups, given its cgroup and mountinfo files.
func locate(membership, mountinfo string) nodes {
	paths := map[controller]string{} // v2's has the empty name
	for line := range strings.Lines(membership) {
		if fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3); len(fields) == 3 {
			for name := range strings.SplitSeq(fields[1], ",") {
				paths[controller(name)] = fields[2]
			}
		}
	}
	found := nodes{}
	for line := range strings.Lines(mountinfo) {
		before, after, _ := strings.Cut(line, " - ")
		mount, system := strings.Fields(before), strings.Fields(after)
		if len(mount) < 5 || len(system) < 3 {
			continue
		}
		root, point := unescape(mount[3]), unescape(mount[4])
		for _, c := range controllers {
			path, inV1 := paths[c]
			matches := system[0] == "cgroup" && slices.Contains(strings.Split(system[2], ","), string(c))
			if !inV1 {
				path, matches = paths[""], system[0] == "cgroup2"
			}
			// A path above the root of a cgroup namespace starts with "/..".
			if below, err := filepath.Rel(root, path); matches && err == nil && filepath.IsLocal(below) && !strings.HasPrefix(path, "/..") {
				found[c] = node{dir: filepath.Join(point, below), mount: point, v2: !inV1}
			}
		}
	}
	return found
}

// lineage returns n and the groups above it, nearest first.
func (n node) lineage() (line []node) {
	for ; n.dir != ""; n.dir = filepath.Dir(n.dir) {
		if line = append(line, n); len(n.dir) <= len(n.mount) {
			break
		}
	}
	return line
}

func (n node) child(name string) node {
	n.dir = n.path(name)
	return n
}

func (n node) path(file string) string { return filepath.Join(n.dir, file) }

// either chooses by the node's version.
func (n node) either(v1, v2 string) string {
	if n.v2 {
		return v2
	}
	return v1
}

// words returns none for a file that cannot be read, or a controller that is not mounted.
func (n node) words(file string) []string {
	if n.dir == "" {
		return nil
	}
	return strings.Fields(readText(n.path(file)))
}

// number returns a file's one number, or 0 if it holds anything else, such as "max".
func (n node) number(file string) int64 { return parse(strings.Join(n.words(file), " ")) }

// field returns the number that follows key in a file, or 0.
func (n node) field(file, key string) int64 {
	words := n.words(file)
	if i := slices.Index(words, key); i >= 0 && i+1 < len(words) {
		return parse(words[i+1])
	}
	return 0
}

func (n node) cpuTime() time.Duration {
	if n.v2 {
		return time.Duration(n.field("cpu.stat", "usage_usec")) * time.Microsecond
	}
	return time.Duration(n.number("cpuacct.usage"))
}

func (n node) has(file string) bool {
	_, err := os.Stat(n.path(file))
	return err == nil
}

func (n node) write(file, value string) error {
	return os.WriteFile(n.path(file), []byte(value), 0o600)
}

func readText(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

func parse(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

func itoa(n int64) string { return strconv.FormatInt(n, 10) }
