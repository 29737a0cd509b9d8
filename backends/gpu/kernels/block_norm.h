// A block normalizes one token's NUM_VECTORS vectors, if there is a NORM. A thread takes every
// BLOCK_SIZE-th vector, so the order of the sums depends on BLOCK_SIZE alone.

#include "norm.h"

#define VECTORS_PER_THREAD CEIL_DIV(NUM_VECTORS, BLOCK_SIZE)
#define NORM_REDUCTION_FLOATS REDUCTION_FLOATS(2)

typedef struct {
    float weight[VECTORS_PER_THREAD][VECTOR_WIDTH], bias[VECTORS_PER_THREAD][VECTOR_WIDTH];
} NormWeights;

INLINE int thread_vector(int index) { return index * BLOCK_SIZE + THREAD_INDEX; }

INLINE void load_norm_weights(GLOBAL const float *norm, NormWeights *weights) {
    UNROLL for (int i = 0; i < VECTORS_PER_THREAD; i++) {
        const int vector = min(thread_vector(i), NUM_VECTORS - 1);
        if (NORM) load_vector(norm, vector, weights->weight[i]);
        if (NORM == LAYER_NORM) load_vector(norm, NUM_VECTORS + vector, weights->bias[i]);
    }
}

INLINE void load_normalized(GLOBAL const float *in, const NormWeights *weights, LOCAL float *reduction,
                            float x[VECTORS_PER_THREAD][VECTOR_WIDTH]) {
    UNROLL for (int i = 0; i < VECTORS_PER_THREAD; i++) {
        UNROLL for (int j = 0; j < VECTOR_WIDTH; j++) x[i][j] = 0.0f;
        if (thread_vector(i) < NUM_VECTORS) load_vector(in, thread_vector(i), x[i]);
    }
#if NORM
    float sums[NORM] = {0.0f}; // of the squares, and for LayerNorm then of the values
    UNROLL for (int i = 0; i < VECTORS_PER_THREAD; i++)
        UNROLL for (int j = 0; j < VECTOR_WIDTH; j++) {
            sums[0] = fmaf(x[i][j], x[i][j], sums[0]);
            if (NORM == LAYER_NORM) sums[NORM - 1] += x[i][j];
        }
    BLOCK_REDUCE_SUM(sums, reduction);
    const Moments moments = compute_moments(reduction[NORM - 1], reduction[0]);
    UNROLL for (int i = 0; i < VECTORS_PER_THREAD; i++)
        UNROLL for (int j = 0; j < VECTOR_WIDTH; j++) {
            const float bias = NORM == LAYER_NORM ? weights->bias[i][j] : 0.0f;
            x[i][j] = apply_norm(x[i][j], moments, weights->weight[i][j], bias);
        }
#endif
}
