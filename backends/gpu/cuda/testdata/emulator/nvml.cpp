// The GPU uses 1.5 J between any two readings.
#include <cstring>
#include <nvml.h>

#include "emulator.h"

static bool started;
static unsigned long long used;

nvmlReturn_t nvmlInit() {
    started = true;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId(const char *address, nvmlDevice_t *gpu) {
    REQUIRE(started && strcmp(address, "0000:3B:00.0") == 0);
    *gpu = (nvmlDevice_t)&used;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t gpu, unsigned long long *millijoules) {
    REQUIRE(gpu == (nvmlDevice_t)&used);
    *millijoules = used += 1500;
    return NVML_SUCCESS;
}
