// The interface between the emulator and a compiled kernel. It includes no standard header, since
// one would take longer to compile than the kernel.
#pragma once

// A kernel exports this as `emulator_kernel`.
struct CompiledKernel {
    const char *name;
    unsigned block_size, parameter_count;
    const unsigned char *parameter_sizes;
    void (*run)(void **parameters);
    char *static_shared_start, *static_shared_end;
};

struct Dim {
    unsigned x;
};

extern "C" {
extern Dim threadIdx, blockIdx, gridDim;
extern char *emulator_dynamic_shared;
void emulator_barrier();
void emulator_wait_for_previous_grid();
float emulator_shuffle_xor(float value, int offset);
void emulator_mma(bool is_bf16, const unsigned *a, const unsigned *b, float *sums);
void emulator_load_matrices(bool is_transposed, const void *row, unsigned *fragments);
void emulator_copy_async(void *target, const void *source, bool is_valid);
void emulator_commit_copies();
void emulator_wait_copies(unsigned pending_groups);
void emulator_prefetch_l2(const void *source, int word_count);
}
