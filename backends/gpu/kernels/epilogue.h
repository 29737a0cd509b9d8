// Matmul epilogue: adds the bias, then applies the residual add, the activation, or RoPE and the
// KV-cache store. It takes the NUM_OUTPUTS outputs in pairs: matrix rows are ordered so that a gate
// is next to its up projection, and the two dimensions of a rotation are adjacent.

#include "operand.h"

#define STORE 0
#define RESIDUAL_ADD 1
#define ACTIVATE 2
#define GATED_ACTIVATE 3
#define ROPE_KV_STORE 4

#define TANH_GELU 0
#define GELU 1
#define SILU 2
#define RELU 3

#if EPILOGUE == ROPE_KV_STORE
#include "kv_cache.h"
#define EPILOGUE_PARAMETERS                                                                  \
    GLOBAL const float *bias, GLOBAL float *out, GLOBAL CacheElement *cache, int kv_capacity, \
        GLOBAL const ulong *rope_frequencies
#define EPILOGUE_ARGUMENTS bias, out, cache, kv_capacity, rope_frequencies
#else
#define EPILOGUE_PARAMETERS GLOBAL const float *bias, GLOBAL float *out
#define EPILOGUE_ARGUMENTS bias, out
#endif

#if EPILOGUE == ACTIVATE || EPILOGUE == GATED_ACTIVATE
INLINE float activate(float x) {
    if (ACTIVATION == TANH_GELU) return 0.5f * x * (1.0f + tanhf(0.7978845608f * (x + 0.044715f * x * x * x)));
    if (ACTIVATION == GELU) return 0.5f * x * (1.0f + erff(0.7071067812f * x));
    if (ACTIVATION == SILU) return x / (1.0f + expf(-x));
    return x < 0.0f ? 0.0f : x;
}
#endif

// Everything that the epilogue of one pair reads. A kernel loads it early to hide the latency.
typedef struct {
    Token token;
    int slot, output;
    float bias[2], residual[2];
    ulong rope_frequency;
} EpilogueOperands;

// May be called before wait_for_previous_grid.
INLINE EpilogueOperands prefetch_epilogue(EPILOGUE_PARAMETERS, GLOBAL const Token *tokens, int slot, int output) {
    EpilogueOperands operands = {tokens[slot], slot, output, {0.0f, 0.0f}, {0.0f, 0.0f}, 0};
    if (HAS_BIAS) {
        operands.bias[0] = bias[output];
        operands.bias[1] = bias[output + 1];
    }
#if EPILOGUE == ROPE_KV_STORE
    if (HAS_ROPE) operands.rope_frequency = rope_frequencies[output % HEAD_STRIDE / 2];
#endif
    return operands;
}

// Must be called after wait_for_previous_grid.
INLINE void load_residual(EPILOGUE_PARAMETERS, EpilogueOperands *operands) {
#if EPILOGUE == RESIDUAL_ADD
    const float2 residual = *(GLOBAL const float2 *)(out + (long)operands->slot * NUM_OUTPUTS + operands->output);
    operands->residual[0] = residual.x;
    operands->residual[1] = residual.y;
#endif
}

INLINE void apply_epilogue(EPILOGUE_PARAMETERS, EpilogueOperands operands, float first, float second) {
    const Token token = operands.token;
    const long slot = operands.slot;
    const int output = operands.output;
    if (token.sequence < 0) return;
    first = first + operands.bias[0] + operands.residual[0];
    second = second + operands.bias[1] + operands.residual[1];
#if EPILOGUE == GATED_ACTIVATE
    store_operand(OUTPUT_FORMAT, out, slot * (NUM_OUTPUTS / 2) + output / 2, activate(first) * second);
#elif EPILOGUE == ACTIVATE
    store_operand_pair(OUTPUT_FORMAT, out, slot * NUM_OUTPUTS + output, activate(first), activate(second));
#elif EPILOGUE == ROPE_KV_STORE
    const int head = output / HEAD_STRIDE;
    if (HAS_ROPE && head < NUM_HEADS + NUM_KV_HEADS) {
        // The frequency is a 64-bit fraction of 2 pi. Whole rotations overflow out of the product,
        // so a late position is as exact as an early one.
        const float angle = (int)(operands.rope_frequency * (ulong)token.position >> 32) * 0x1p-31f;
        const float sine = sinpif(angle), cosine = cospif(angle);
        const float rotated = first * cosine - second * sine;
        second = second * cosine + first * sine;
        first = rotated;
    }
    if (head < NUM_HEADS) {
        store_float_pair(out + slot * (NUM_HEADS * HEAD_STRIDE) + output, first, second);
        return;
    }
    const int position = token.kv_offset + token.position;
    const int vector = output % HEAD_STRIDE / VECTOR_WIDTH;
    const long index = head < NUM_HEADS + NUM_KV_HEADS
                           ? key_index(kv_capacity, head - NUM_HEADS, position, vector)
                           : value_index(kv_capacity, head - NUM_HEADS - NUM_KV_HEADS, position, vector);
    store_cache_pair(cache + index * VECTOR_WIDTH + output % VECTOR_WIDTH, first, second);
#else
    store_float_pair(out + slot * NUM_OUTPUTS + output, first, second);
#endif
}

INLINE void run_epilogue(EPILOGUE_PARAMETERS, GLOBAL const Token *tokens, int slot, int output, float first,
                         float second) {
    EpilogueOperands operands = prefetch_epilogue(EPILOGUE_ARGUMENTS, tokens, slot, output);
    load_residual(EPILOGUE_ARGUMENTS, &operands);
    apply_epilogue(EPILOGUE_ARGUMENTS, operands, first, second);
}
