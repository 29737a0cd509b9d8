// Initializes each token's residual stream. With HAS_PROJECTION the embedding goes to a buffer of
// its own, and a matmul adds it to the residual stream.

#include "weights.h"
#include "operand.h"

KERNEL(GLOBAL const Token *RESTRICT tokens, GLOBAL const uint4 *RESTRICT token_embedding,
       GLOBAL const float *RESTRICT position_embedding, GLOBAL float *residual, GLOBAL float *unprojected) {
    const Token token = tokens[BLOCK_INDEX];
    launch_dependents_and_wait();
    if (token.sequence < 0) return;
    for (int vector = THREAD_INDEX; vector < max(NUM_VECTORS, HIDDEN_VECTORS); vector += BLOCK_SIZE) {
        float values[VECTOR_WIDTH] = {0.0f}, sums[VECTOR_WIDTH] = {0.0f};
        if (vector < NUM_VECTORS) load_row_vector(token_embedding, token.id, vector, values);
        if (HAS_POSITION_EMBEDDING && vector < HIDDEN_VECTORS)
            load_vector(position_embedding, (long)token.position * HIDDEN_VECTORS + vector, sums);
        UNROLL for (int i = 0; i < VECTOR_WIDTH; i++) {
            values[i] *= SCALE;
            if (!HAS_PROJECTION) sums[i] += values[i];
        }
        if (HAS_PROJECTION && vector < NUM_VECTORS)
            store_operand_vector(F32, unprojected, (long)BLOCK_INDEX * NUM_VECTORS + vector, values);
        if (vector < HIDDEN_VECTORS) store_operand_vector(F32, residual, (long)BLOCK_INDEX * HIDDEN_VECTORS + vector, sums);
    }
}
