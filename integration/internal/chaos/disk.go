package chaos

import (
	"context"
	"fmt"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/integration/internal/cluster"
	"berth.dev/berth/integration/internal/rig"
)

// These scripts run in a node's own mount namespace, where /run is the node's and a mount never reaches the machine.
const (
	mountSmallDisk = `mkdir -p /run/berth.small
		mount -t tmpfs -o size=64m,nr_inodes=500,mode=755 small-disk /run/berth.small
		cp -a /run/berth/. /run/berth.small/
		mount --bind /run/berth.small /run/berth`
	unmountSmallDisk = `umount -l /run/berth
		rm -rf /run/berth.small/.filler /run/berth/*
		cp -a /run/berth.small/. /run/berth/
		umount -l /run/berth.small`
	// fillDisk takes all bytes and all inodes. It writes only to the small disk, and no more than that holds.
	fillDisk = `grep -q '^small-disk /run/berth tmpfs' /proc/mounts
		mkdir -p /run/berth/.filler && cd /run/berth/.filler
		head -c 64M /dev/zero >bytes || true
		seq 500 | xargs touch || true`
	emptyDisk = `rm -rf /run/berth/.filler`
)

var deletions = map[Kind]string{
	LoseState:   `rm -rf /run/berth/*`,
	LoseSockets: `rm -rf /run/berth/sdk`,
	LoseJournal: `rm -f /run/berth/journal.db`,
}

func shell(ctx context.Context, node *cluster.Node, script string) error {
	_, err := node.Run(ctx, "sh", "-ec", script)
	return err
}

// behindAgent runs a script while a node's agent is stopped, and then kills the agent. So it can neither write its
// journal meanwhile, nor mend what the script has done.
func (r *run) behindAgent(ctx context.Context, node *cluster.Node, script string) error {
	var pod corev1.Pod
	err := rig.Poll(ctx, rig.Patience, func(ctx context.Context) (err error) {
		if pod, err = r.AgentPod(ctx, node.Name); err != nil {
			return err
		}
		return r.Signal(ctx, pod, syscall.SIGSTOP)
	})
	if err != nil {
		return err
	}
	err = shell(r.Ctx, node, script)
	_ = r.Signal(r.Ctx, pod, syscall.SIGKILL) // It fails only if something else has just ended the agent.
	return err
}

// useSmallDisk moves a node's state folder to a tmpfs until the test ends. An agent sees a new mount only when it starts.
func (r *run) useSmallDisk(node *cluster.Node) {
	r.Must(r.behindAgent(r.Ctx, node, mountSmallDisk))
	r.T.Cleanup(func() {
		if err := r.behindAgent(r.Ctx, node, unmountSmallDisk); err != nil {
			r.T.Errorf("give %s its state folder back: %v", node.Name, err)
		}
	})
}

func (r *run) loseFiles(ctx context.Context, node *cluster.Node, f Fault) error {
	if f.Restart {
		return r.behindAgent(ctx, node, deletions[f.Kind]+when(f.Spares, "\n"+rig.RemoveSpares))
	}
	return shell(ctx, node, deletions[f.Kind])
}

// fullDisk also has the kernel refuse the agent's writes to pages that it already owns, as a full copy-on-write file
// system does. The journal reuses its pages, so on a tmpfs alone it would rarely notice.
func (r *run) fullDisk(ctx context.Context, node *cluster.Node, f Fault) (undo action, err error) {
	pod, err := r.AgentPod(ctx, f.Node)
	if err != nil {
		return nil, err
	}
	_, pid, err := node.RunningContainer(ctx, pod.Namespace, pod.Name, string(rig.Agent))
	if err != nil {
		return nil, err
	}
	// The limit goes with the process, which another fault may end at any time.
	limit := func(size string) string {
		return fmt.Sprintf("\nprlimit --pid %[1]s --fsize=%[2]s: || test ! -e /proc/%[1]s", pid, size)
	}
	if err := shell(ctx, node, fillDisk+limit("0")); err != nil {
		return nil, err
	}
	kill := f.Restart
	return func(ctx context.Context) error {
		if kill { // The restart must find changes that the agent could not write.
			kill = false
			_ = r.Signal(ctx, pod, syscall.SIGKILL) // It fails only if something else has just ended the agent.
			time.Sleep(f.Delay)
		}
		return shell(ctx, node, emptyDisk+limit("unlimited"))
	}, nil
}
