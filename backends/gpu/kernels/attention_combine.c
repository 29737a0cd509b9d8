// Combines the partial results of one head's splits. A thread takes four dimensions of every
// NUM_SLICES-th split, and the slices are then combined in order.

#include "split_kv.h"

#define SLICE_THREADS (HEAD_STRIDE / 4)
#define NUM_SLICES MIN(BLOCK_SIZE / SLICE_THREADS, 8)
#define PREFETCH_DEPTH 8

KERNEL(GLOBAL const Token *RESTRICT tokens, int window, GLOBAL const float *RESTRICT partials, GLOBAL float *out) {
    SHARED float slices[NUM_SLICES][PARTIAL_FLOATS];
    const int slot = BLOCK_INDEX / NUM_HEADS, head = BLOCK_INDEX % NUM_HEADS;
    const Token token = tokens[slot];
    const int split_count = token.position / KV_SPLIT_SIZE - window_start(token.position, window) / KV_SPLIT_SIZE + 1;
    launch_dependents_and_wait();
    if (token.sequence < 0 || split_count == 1) return;

    const int slice = THREAD_INDEX / SLICE_THREADS, dimension = THREAD_INDEX % SLICE_THREADS * 4;
    float running_max = INITIAL_MAX, weight_sum = 0.0f, sums[4] = {0.0f};
    for (int first = slice; slice < NUM_SLICES && first < split_count; first += PREFETCH_DEPTH * NUM_SLICES) {
        float values[PREFETCH_DEPTH][4];
        float2 statistics[PREFETCH_DEPTH]; // the sum of the weights, and the maximum score
        UNROLL for (int d = 0; d < PREFETCH_DEPTH; d++) {
            GLOBAL const float *partial = partials + partial_index(token, min(first + d * NUM_SLICES, split_count - 1), head);
            unpack_float4(*(GLOBAL const float4 *)(partial + dimension), values[d]);
            statistics[d] = *(GLOBAL const float2 *)(partial + PARTIAL_SUM);
        }
        UNROLL for (int d = 0; d < PREFETCH_DEPTH; d++) {
            if (first + d * NUM_SLICES >= split_count) continue;
            const float maximum = fmaxf(running_max, statistics[d].y);
            const float rescale = expf(running_max - maximum), weight = expf(statistics[d].y - maximum);
            UNROLL for (int i = 0; i < 4; i++) sums[i] = fmaf(weight, values[d][i], sums[i] * rescale);
            weight_sum = fmaf(weight, statistics[d].x, weight_sum * rescale);
            running_max = maximum;
        }
    }
    if (slice < NUM_SLICES) {
        UNROLL for (int i = 0; i < 4; i++) slices[slice][dimension + i] = sums[i];
        if (dimension == 0) {
            slices[slice][PARTIAL_SUM] = weight_sum;
            slices[slice][PARTIAL_MAX] = running_max;
        }
    }
    BARRIER();
    for (int i = THREAD_INDEX; i < HEAD_DIM; i += BLOCK_SIZE) {
        float maximum = INITIAL_MAX, value = 0.0f, total = 0.0f;
        UNROLL for (int s = 0; s < NUM_SLICES; s++) maximum = fmaxf(maximum, slices[s][PARTIAL_MAX]);
        UNROLL for (int s = 0; s < NUM_SLICES; s++) {
            const float weight = expf(slices[s][PARTIAL_MAX] - maximum);
            value = fmaf(weight, slices[s][i], value);
            total = fmaf(weight, slices[s][PARTIAL_SUM], total);
        }
        store_output(out, slot, head, i, value / total);
    }
    RECONVERGE();
}
