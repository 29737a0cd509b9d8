package energy

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/decodelab/decodelab/analysis"
)

func TestRAPLCountsPackagesAndMemoryOnce(t *testing.T) {
	dir := t.TempDir()
	write := func(zone, file, text string) {
		_ = os.Mkdir(filepath.Join(dir, zone), 0o700)
		if err := os.WriteFile(filepath.Join(dir, zone, file), []byte(text+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	zones := map[string][3]string{ // the name, and the microjoules before and after
		"intel-rapl:0": {"package-0", "1000000", "4000000"}, "intel-rapl:1": {"package-1", "9000000", "1000000"},
		"intel-rapl:0:0": {"core", "0", "2000000"}, "intel-rapl:0:1": {"dram", "0", "500000"},
		"intel-rapl:2": {"psys", "0", "9000000"}, "intel-rapl-mmio:0": {"package-0", "0", "3000000"},
	}
	for zone, values := range zones {
		write(zone, "name", values[0])
		write(zone, "energy_uj", values[1])
		write(zone, "max_energy_range_uj", "10000000")
	}
	got, err := measureMean(findRAPLCounters(dir), 0, func() error {
		for zone, values := range zones {
			write(zone, "energy_uj", values[2])
		}
		return nil
	})
	if expected := (analysis.Joules{CPU: 3 + 2, RAM: 0.5}); got != expected || err != nil {
		t.Errorf("got %+v and the error %v, expected %+v", got, err, expected)
	}
}
