package slurm

import (
	"strings"
	"testing"
)

func TestOtherClusterIsRejected(t *testing.T) {
	for _, c := range []struct {
		options, sbatchClusters, slurmClusters string
		isRejected                             bool
	}{
		{"--gpus=1 --cluster-constraint=a", "", "", false},
		{"-Mother", "", "", true},
		{"--clusters=other", "", "", true},
		{"--cluster other", "", "", true},
		{"", "other", "", true},
		{"", "other", "other", false},
	} {
		t.Setenv("SBATCH_CLUSTERS", c.sbatchClusters)
		t.Setenv("SLURM_CLUSTERS", c.slurmClusters)
		if err := checkSameCluster(strings.Fields(c.options)); (err != nil) != c.isRejected {
			t.Errorf("%+v: got the error %v", c, err)
		}
	}
}
