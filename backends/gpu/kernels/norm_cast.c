// Normalizes each token's vector, if there is a NORM, and stores it in OUTPUT_FORMAT. In F32 it may
// work in place.

#include "operand.h"
#include "block_norm.h"

KERNEL(GLOBAL const Token *RESTRICT tokens, GLOBAL const float *in, GLOBAL const float *norm, GLOBAL float *out) {
    SHARED float reduction[NORM_REDUCTION_FLOATS];
    const bool is_padding = tokens[BLOCK_INDEX].sequence < 0;
    const long first_vector = (long)BLOCK_INDEX * NUM_VECTORS;
    launch_dependents();
    NormWeights weights;
    load_norm_weights(norm, &weights);
    wait_for_previous_grid();
    if (is_padding) return;
    float x[VECTORS_PER_THREAD][VECTOR_WIDTH];
    load_normalized(in + first_vector * VECTOR_WIDTH, &weights, reduction, x);
    UNROLL for (int i = 0; i < VECTORS_PER_THREAD; i++)
        if (thread_vector(i) < NUM_VECTORS) store_operand_vector(OUTPUT_FORMAT, out, first_vector + thread_vector(i), x[i]);
    RECONVERGE();
}
