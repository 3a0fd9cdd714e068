// See fake_libraries.h.
#include <cublas_v2.h>
#include <cuda_fp16.h>

#include "tests/cuda/fake_runtime.h"

namespace fake = headrace::testing::fake;

// NOLINTBEGIN(readability-identifier-naming)
struct cublasContext {
  cudaStream_t stream = nullptr;
  void* workspace = nullptr;
  std::size_t workspace_size = 0;
};

namespace {

// A column-major matrix, as a product sees it.
struct Factor {
  template <typename T>
  float at(int row, int column) const {
    return static_cast<const T*>(
        data)[op == CUBLAS_OP_N ? row + column * pitch : column + row * pitch];
  }

  const void* data;
  cublasOperation_t op;
  int pitch;
};

template <typename T>
void multiply(const Factor& a, const Factor& b, int m, int n, int k, void* c, int pitch) {
  for (int column = 0; column < n; ++column) {
    for (int row = 0; row < m; ++row) {
      float sum = 0;
      for (int i = 0; i < k; ++i) sum += a.at<T>(row, i) * b.at<T>(i, column);
      static_cast<T*>(c)[row + column * pitch] = sum;
    }
  }
}

}  // namespace

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) {
  *handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
  *handle = {.stream = stream};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void* workspace, size_t size) {
  handle->workspace = workspace;
  handle->workspace_size = size;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                            int m, int n, int k, const void* /*alpha*/, const void* a,
                            cudaDataType type, int a_pitch, const void* b, cudaDataType /*b_type*/,
                            int b_pitch, const void* /*beta*/, void* c, cudaDataType /*c_type*/,
                            int c_pitch, cublasComputeType_t /*sums*/,
                            cublasGemmAlgo_t /*algorithm*/) {
  fake::queue(handle->stream, [=, context = *handle] {
    const std::size_t size = type == CUDA_R_16F ? 2 : 4;
    fake::expect_on_device(context.workspace, context.workspace_size, "cuBLAS's workspace");
    fake::expect_on_device(a, size * m * k, "a factor");
    fake::expect_on_device(b, size * k * n, "a factor");
    fake::expect_on_device(c, size * m * n, "a product");
    const auto run = type == CUDA_R_16F ? multiply<__half> : multiply<float>;
    run({a, op_a, a_pitch}, {b, op_b, b_pitch}, m, n, k, c, c_pitch);
  });
  return CUBLAS_STATUS_SUCCESS;
}
// NOLINTEND(readability-identifier-naming)
