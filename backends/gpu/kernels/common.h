// Shared by every kernel. Upper-case names that no file defines come from the launch plan.
//
// Under programmatic dependent launch (PDL) a kernel starts while earlier kernels of its pass still
// run. Every thread therefore calls wait_for_previous_grid, even on an early return. Before that
// call it writes no global memory, and reads only the weights and the tokens.

// Activations and matrix rows are zero-padded to whole vectors of this many values.
#define VECTOR_WIDTH 8
#define CEIL_DIV(count, unit) (((count) + (unit) - 1) / (unit))
#define MIN(a, b) ((a) < (b) ? (a) : (b))

#define F32 0
#define F16 1
#define BF16 2
#define Q8 3
#define Q4 4

// The token in one slot of the activation buffers. It mirrors `token` in Go.
typedef struct {
    int sequence; // negative in a padding slot
    int position, id;
    int kv_offset; // of the sequence's first position in the KV cache
} Token;

// A short kernel lets its dependents launch before it waits, so that the next matmul is already
// prefetching weights while it runs.
INLINE void launch_dependents_and_wait() {
    launch_dependents();
    wait_for_previous_grid();
}

INLINE int count_active_tokens(GLOBAL const Token *tokens, int count) {
    int active_count = 0;
    for (int slot = 0; slot < count; slot++) active_count += tokens[slot].sequence >= 0;
    return active_count;
}

INLINE void unpack_float4(float4 packed, float *values) {
    values[0] = packed.x;
    values[1] = packed.y;
    values[2] = packed.z;
    values[3] = packed.w;
}

INLINE void unpack_uint4(uint4 packed, uint *bits) {
    bits[0] = packed.x;
    bits[1] = packed.y;
    bits[2] = packed.z;
    bits[3] = packed.w;
}

INLINE void load_vector(GLOBAL const float *source, long vector, float *values) {
    unpack_float4(((GLOBAL const float4 *)source)[2 * vector], values);
    unpack_float4(((GLOBAL const float4 *)source)[2 * vector + 1], values + 4);
}

INLINE void store_float_pair(GLOBAL float *target, float first, float second) {
    const float2 pair = {first, second};
    *(GLOBAL float2 *)target = pair;
}

INLINE float extract_half(const uint *bits, int index) {
    return half_to_float((ushort)(bits[index / 2] >> index % 2 * 16));
}

INLINE float extract_bf16(const uint *bits, int index) {
    return as_float(index % 2 ? bits[index / 2] & 0xffff0000u : bits[index / 2] << 16);
}
