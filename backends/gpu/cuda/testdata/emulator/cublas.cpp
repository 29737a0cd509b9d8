// The one cuBLAS GEMM that is used, by its documented column-major semantics. The
// real header comes only with the whole library, so these are declared here.
#include <library_types.h>

#include <bit>
#include <cstdint>

#include "emulator.h"

struct Handle {
    void *stream, *workspace;
    bool is_initialized;
};

static float convert_to_float(uint16_t bits, int type) {
    return type == CUDA_R_16F ? float(std::bit_cast<_Float16>(bits)) : std::bit_cast<float>(uint32_t(bits) << 16);
}

extern "C" {

int cublasGetProperty(int property, int *value) { return *value = property == MAJOR_VERSION ? 12 : 9, 0; }

int cublasCreate_v2(Handle **handle) {
    require_context(), REQUIRE(!is_capturing());
    if (int code = get_planted_failure(__func__)) return code;
    return *handle = new Handle{}, 0;
}

int cublasSetStream_v2(Handle *handle, void *stream) { return handle->stream = stream, handle->workspace = nullptr, 0; }
int cublasSetWorkspace_v2(Handle *handle, void *workspace, size_t bytes) { return require_device_memory(handle->workspace = workspace, bytes), 0; }

int cublasGemmEx(Handle *handle, int transpose_a, int transpose_b, int m, int n, int k, const float *alpha, const uint16_t *a, int type_a,
                 int lda, const uint16_t *b, int type_b, int ldb, const float *beta, void *c, int type_c, int ldc, int compute, int algorithm) {
    require_context();
    REQUIRE(handle->workspace && (handle->is_initialized || !is_capturing()));
    REQUIRE(transpose_a == 1 && transpose_b == 0 && lda >= k && ldb >= k && ldc >= m && compute == 68 && algorithm == -1);
    REQUIRE(type_a == type_b && (type_a == CUDA_R_16F || type_a == CUDA_R_16BF) && (type_c == CUDA_R_32F || (type_c == CUDA_R_16BF && type_a == type_c && *beta == 0)));
    if (int code = get_planted_failure(__func__)) return code;
    handle->is_initialized = true;
    enqueue(handle->stream, [=, beta = *beta, scale = has_defect("cublas") ? -*alpha : *alpha] {
        require_device_memory(a, 2l * lda * m), require_device_memory(b, 2l * ldb * n), require_device_memory(c, (type_c == CUDA_R_32F ? 4l : 2l) * ldc * n);
        for (long column = 0; column < n; column++)
            for (long row = 0; row < m; row++) {
                float sum = 0;
                for (int i = 0; i < k; i++) sum += convert_to_float(a[i + row * lda], type_a) * convert_to_float(b[i + column * ldb], type_b);
                const long index = row + column * ldc;
                const uint32_t bits = std::bit_cast<uint32_t>(scale * sum);
                if (type_c == CUDA_R_16BF) ((uint16_t *)c)[index] = sum != sum ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
                else ((float *)c)[index] = scale * sum + (beta ? beta * ((float *)c)[index] : 0);
            }
    });
    return 0;
}
}
