// RMSNorm or LayerNorm over NORM_SIZE values. Its buffer holds the padded weights, then the biases.

#define NO_NORM 0
#define RMS_NORM 1
#define LAYER_NORM 2

typedef struct {
    float mean, inverse_deviation;
} Moments;

INLINE Moments compute_moments(float sum, float sum_of_squares) {
    Moments moments = {0.0f, 1.0f};
#if NORM
    if (NORM == LAYER_NORM) moments.mean = sum / NORM_SIZE;
    const float variance = fmaxf(sum_of_squares / NORM_SIZE - moments.mean * moments.mean, 0.0f);
    moments.inverse_deviation = 1.0f / sqrtf(variance + EPSILON);
#endif
    return moments;
}

INLINE float apply_norm(float value, Moments moments, float weight, float bias) {
    return fmaf((value - moments.mean) * moments.inverse_deviation, weight, bias);
}
