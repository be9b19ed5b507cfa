package proc

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

const (
	volumeType  = "ext4"
	volumeBlock = 4096
)

// volume is a file system just big enough for an attempt's scratch folder, on a
// loop device over a sparse file that has no name. The worker holds a mount that
// is attached nowhere, and the tree one in its own namespace. So the kernel
// frees it all once both are gone, however they go.
type volume struct {
	loop, mount *os.File
	// room is how many blocks were free at first.
	room uint64
}

// newVolume makes a volume that can hold size bytes, using the path image for a moment.
func newVolume(ctx context.Context, image string, size int64, owner *account) (_ *volume, err error) {
	var backing unix.Statfs_t
	if err := unix.Statfs(filepath.Dir(image), &backing); err != nil {
		return nil, err
	}
	if backing.Type == unix.TMPFS_MAGIC {
		return nil, errors.New("a volume on tmpfs would be memory that no job is charged for")
	}
	file, err := os.OpenFile(image, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	defer os.Remove(image)
	defer file.Close()
	// The inode tables take a sixteenth, and the kernel keeps up to a fiftieth.
	if err := file.Truncate((size + size/10 + 1<<20) / volumeBlock * volumeBlock); err != nil {
		return nil, err
	}
	v := new(volume)
	if v.loop, err = attachLoop(file); err != nil {
		return nil, fmt.Errorf("attaching a loop device: %w", err)
	}
	if err = format(ctx, v.device()); err == nil {
		err = v.open(owner)
	}
	if err != nil {
		return nil, also(err, v.close())
	}
	return v, nil
}

// attachLoop returns a loop device that detaches itself when it is no longer used.
func attachLoop(file *os.File) (*os.File, error) {
	control, err := os.OpenFile("/dev/loop-control", os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer control.Close()
	// Direct I/O keeps the data from being cached a second time.
	config := unix.LoopConfig{Fd: uint32(file.Fd()), Size: volumeBlock, Info: unix.LoopInfo64{Flags: unix.LO_FLAGS_AUTOCLEAR | unix.LO_FLAGS_DIRECT_IO}}
	for range 1000 { // Others may take a free device first.
		number, err := unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
		if err != nil {
			return nil, err
		}
		loop, err := os.OpenFile("/dev/loop"+strconv.Itoa(number), os.O_RDWR, 0)
		if errors.Is(err, unix.ENXIO) { // It is still being detached.
			continue
		} else if err != nil {
			return nil, err
		}
		if err = unix.IoctlLoopConfigure(int(loop.Fd()), &config); err == nil {
			return loop, nil
		}
		if loop.Close(); !errors.Is(err, unix.EBUSY) {
			return nil, err
		}
	}
	return nil, unix.EBUSY
}

// format makes a file system with nothing in it for surviving a crash, and an inode for each block.
func format(ctx context.Context, device string) error {
	mkfs, err := lookPath("mkfs."+volumeType, "", "/usr/sbin:/sbin:"+cmp.Or(os.Getenv("PATH"), defaultPath))
	if err != nil {
		return err
	}
	block := strconv.Itoa(volumeBlock)
	said, err := exec.CommandContext(ctx, mkfs, "-q", "-F", "-m", "0", "-b", block, "-i", block, "-I", "256",
		"-O", "^has_journal,^resize_inode,sparse_super2", "-E", "nodiscard,lazy_itable_init=1,num_backup_sb=0", device).CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s: %w: %s", mkfs, err, bytes.TrimSpace(said))
	}
	return nil
}

// open mounts the volume for the worker, and leaves it empty and private.
func (v *volume) open(owner *account) error {
	setup, err := unix.Fsopen(volumeType, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("fsopen", err)
	}
	defer unix.Close(setup)
	err = cmp.Or(unix.FsconfigSetString(setup, "source", v.device()),
		unix.FsconfigSetFlag(setup, "noinit_itable"), unix.FsconfigSetFlag(setup, "nobarrier"), unix.FsconfigCreate(setup))
	if err != nil {
		return os.NewSyscallError("fsconfig", err)
	}
	mount, err := unix.Fsmount(setup, unix.FSMOUNT_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("fsmount", err)
	}
	v.mount = os.NewFile(uintptr(mount), v.device())
	var stat unix.Statfs_t
	err = cmp.Or(v.empty(), os.Chmod(v.root(), 0o700), unix.Statfs(v.root(), &stat))
	if v.room = stat.Bavail; err == nil && owner != nil {
		err = os.Chown(v.root(), owner.UID, owner.GID)
	}
	return err
}

func (v *volume) device() string { return v.loop.Name() }

func (v *volume) root() string { return openFilesDir + "/" + strconv.Itoa(int(v.mount.Fd())) + "/" }

func (v *volume) empty() error {
	entries, err := os.ReadDir(v.root())
	for _, entry := range entries {
		err = cmp.Or(err, os.RemoveAll(v.root()+entry.Name()))
	}
	return err
}

// holdsOver reports whether more than most bytes are in use, or no more files fit.
func (v *volume) holdsOver(most int64) bool {
	var stat unix.Statfs_t
	return unix.Statfs(v.root(), &stat) == nil && (int64(v.room-stat.Bavail)*volumeBlock > most || stat.Ffree == 0)
}

func (v *volume) close() (err error) {
	if v.mount != nil {
		_ = v.empty() // Unmounting would first write out whatever is left.
		err = v.mount.Close()
	}
	return also(err, v.loop.Close())
}
