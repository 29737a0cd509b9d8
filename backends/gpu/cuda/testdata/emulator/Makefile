# Builds the emulator's libraries into $(OUT)/lib. NVIDIA is pip's package directory of that name.

LIB := $(abspath $(OUT))/lib
# Compiled kernels are cached by the compiler's version, so that is a checksum of the sources.
VERSION := $(shell cat abi.h device.h nvrtc.cpp | cksum | cut -c1-8)
BUILD = c++ -std=c++20 -O3 -march=native -fcf-protection=none -Wall -fPIC -shared -Wl,-soname,$(@F) -o $@ \
	-I$(NVIDIA)/cuda_runtime/include -I$(NVIDIA)/cuda_nvrtc/include -I$(NVIDIA)/nvml_dev/include $(filter-out %.h,$^)

all: $(LIB)/libnvrtc.so.12 $(LIB)/libcublas.so.12 $(LIB)/libnvidia-ml.so.1

$(LIB)/libcuda.so.1: driver.cpp scheduler.cpp instructions.cpp emulator.h scheduler.h abi.h
	mkdir -p $(LIB)
	$(BUILD) -fno-semantic-interposition

$(LIB)/libnvrtc.so.12: nvrtc.cpp device.h $(LIB)/libcuda.so.1
	$(BUILD) -DVERSION=$(VERSION) -DSOURCE_DIRECTORY='"$(CURDIR)"' -DLIBRARY_DIRECTORY='"$(LIB)"'

$(LIB)/libcublas.so.12: cublas.cpp $(LIB)/libcuda.so.1
	$(BUILD)

$(LIB)/libnvidia-ml.so.1: nvml.cpp $(LIB)/libcuda.so.1
	$(BUILD)
