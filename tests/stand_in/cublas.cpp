#include "cublas_v2.h"

#include <climits>
#include <cstdlib>

struct Blas {
    cudaStream_t stream;
    void *workspace;
};

const char *cublasGetStatusString(cublasStatus_t status) {
    return status == CUBLAS_STATUS_SUCCESS ? "success" : "resource allocation failed";
}

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
    void *workspace = nullptr;
    if (cudaMalloc(&workspace, 256) != cudaSuccess)
        return CUBLAS_STATUS_ALLOC_FAILED;
    *handle = new Blas{nullptr, workspace};
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
    cudaFree(handle->workspace);
    delete handle;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
    handle->stream = stream;
    return CUBLAS_STATUS_SUCCESS;
}

static void require_matrix(const float *start, size_t rows, size_t columns, size_t stride) {
    size_t elements = (columns - 1) * stride + rows;
    stand_in_require(stride >= rows, "a leading dimension of at least the rows");
    stand_in_require(elements <= INT_MAX, "fewer than 2^31 elements in a matrix");
    stand_in_require_device(start, elements * sizeof(float));
}

// STAND_IN_ERROR makes every product wrong by that share.
cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t, cublasOperation_t, int m,
                           int n, int k, const float *alpha, const float *a, int lda,
                           const float *b, int ldb, const float *beta, float *c, int ldc) {
    stand_in_require(m > 0 && n > 0 && k > 0 && *beta == 0, "a product that is not empty");
    stand_in_require(n <= 65535 * 8, "no more columns than a grid of small tiles covers");
    require_matrix(a, m, k, lda);
    require_matrix(b, k, n, ldb);
    require_matrix(c, m, n, ldc);
    const char *error = getenv("STAND_IN_ERROR");
    float scale = *alpha * (1 + (error ? strtof(error, nullptr) : 0));
    stand_in_queue(handle->stream, [=] {
        for (size_t column = 0; column < (size_t)n; column++)
            for (size_t row = 0; row < (size_t)m; row++) {
                float sum = 0;
                for (size_t inner = 0; inner < (size_t)k; inner++)
                    sum += a[inner * lda + row] * b[column * ldb + inner];
                c[column * ldc + row] = scale * sum;
            }
    });
    return CUBLAS_STATUS_SUCCESS;
}
