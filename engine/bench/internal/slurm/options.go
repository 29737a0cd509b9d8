package slurm

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

func hasOption(options []string, prefixes ...string) bool {
	return slices.ContainsFunc(options, func(option string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(option, prefix) })
	})
}

func hasVariable(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return os.Getenv(name) != "" })
}

// SetsCPUs reports whether sbatch's options or environment determine a task's CPUs.
func SetsCPUs(options []string) bool {
	return hasOption(options, "-c", "--cpus-per-", "--exclusive") || hasVariable("SBATCH_EXCLUSIVE", "SBATCH_CPUS_PER_GPU")
}

// RequestsGPUs reports whether sbatch's options or environment allocate a GPU.
func RequestsGPUs(options []string) bool {
	return hasOption(options, "-G", "--gpus", "--gres=gpu", "gpu:") ||
		hasVariable("SBATCH_GPUS", "SBATCH_GPUS_PER_NODE", "SBATCH_GPUS_PER_TASK", "SBATCH_GRES")
}

// checkSameCluster rejects a cluster selection that sbatch would follow, but squeue and scancel would not.
func checkSameCluster(options []string) error {
	const remedy = "select the cluster with SLURM_CLUSTERS, which all of Slurm's commands read"
	if cluster := os.Getenv("SBATCH_CLUSTERS"); cluster != "" && cluster != os.Getenv("SLURM_CLUSTERS") {
		return fmt.Errorf("SBATCH_CLUSTERS=%s would submit jobs that squeue does not list; %s", cluster, remedy)
	}
	for _, option := range options {
		name, _, _ := strings.Cut(option, "=")
		if strings.HasPrefix(option, "-M") || name == "--cluster" || name == "--clusters" {
			return fmt.Errorf("%s would submit jobs that squeue does not list; %s", option, remedy)
		}
	}
	return nil
}
