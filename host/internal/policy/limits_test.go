package policy

import (
	"strings"
	"testing"

	"github.com/cordon/cordon/sdk"
)

func TestSizesAreReadAsPeopleTypeThem(t *testing.T) {
	for shown, spellings := range map[string][]string{
		"4 GiB":    {"4G", "4g", "4 GB", "4gb", "4GiB", "4Gi", " 4  gib ", "4\u00a0GB", "4096M", "4.0G", "4294967296B", "4294967296 bytes"},
		"512 MiB":  {"512m", "512 MB", "0.5G", ".5G", "0.500G", "524288k"},
		"1.1 GiB":  {"1.1G"},
		"1.1 MiB":  {"1.1M"},
		"1.46 GiB": {"1500MB"},
		"2 TiB":    {"2T"},
	} {
		for _, text := range spellings {
			if size, err := ParseMemory(text); err != nil || sdk.FormatSize(size) != shown {
				t.Errorf("%q is %s (%v), want %s", text, sdk.FormatSize(size), err, shown)
			}
		}
	}
	if size, _ := ParseMemory("4 GB"); size != 4<<30 {
		t.Errorf("4 GB is %d bytes", size)
	}
}

func TestAnUnclearSizeIsRefused(t *testing.T) {
	for why, texts := range map[string][]string{
		"has no unit":           {"4", "512", "4294967296", "0", "1.5"},
		"decimals or thousands": {"1.500M", "2.048 GB"},
		"out of range":          {"0G", "512B", "100k", "99999999999T"},
		"is not a size":         {"", "G", "-4G", "1,5G", "1,024M", "4 Gbit", "4GG", "50%", "1e3M", "0x10M", "4G 512M", "max", "４G", strings.Repeat("9", 1<<20) + "G"},
	} {
		for _, text := range texts {
			if size, err := ParseMemory(text); err == nil || !strings.Contains(err.Error(), why) || len(err.Error()) > 200 {
				t.Errorf("%.20q gave %d and %.200v, want %q", text, size, err, why)
			}
		}
	}
}

func TestCountsOfProcessesAndCPUs(t *testing.T) {
	for text, want := range map[string]int64{"2048": 2048, " 1 ": 1, "0": 0, "-1": 0, "1.5": 0, "2k": 0, "": 0, "4194305": 0} {
		if got, err := ParseProcesses(text); got != want || (err == nil) != (want != 0) {
			t.Errorf("%q processes gave %d, %v", text, got, err)
		}
	}
	for text, want := range map[string]float64{"2": 2, "0.5": 0.5, ".01": 0.01, "0": 0, "0.001": 0, "-1": 0, "NaN": 0, "Inf": 0, "1,5": 0, "200%": 0, "500m": 0} {
		if got, err := ParseCPUs(text); got != want || (err == nil) != (want != 0) {
			t.Errorf("%q CPUs gave %g, %v", text, got, err)
		}
	}
}
