#include <cudnn.h>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <utility>
#include <vector>

#include "tests/cuda/fake_libraries.h"
#include "tests/cuda/fake_runtime.h"
#include "tools/train/backend/backend.h"

struct cudnnContext {  // NOLINT(readability-identifier-naming)
  cudaStream_t stream = nullptr;
};

namespace headrace::testing::fake {
namespace {

using train::Buffers;
using train::Dims;
using train::Mode;

constexpr std::size_t kBatchNormWorkspace = 1 << 20;
constexpr std::size_t kBatchNormReserve = 64;

std::mutex use_mutex;
LibraryUse use;

void note(const auto& change) {
  const std::scoped_lock lock(use_mutex);
  change(use);
}

void expect(bool holds, const char* breach) {
  if (!holds) report(breach);
}

void expect_overwriting(const void* alpha, const void* beta) {
  expect(*static_cast<const float*>(alpha) == 1 && *static_cast<const float*>(beta) == 0,
         "a result is scaled or added to");
}

struct Shaped {
  explicit Shaped(cudnnTensorDescriptor_t tensor) {
    cudnnDataType_t type{};
    int unused = 0;
    int column_stride = 0;
    cudnnGetTensor4dDescriptor(tensor, &type, &dims.batch, &dims.channels, &dims.height,
                               &dims.width, &unused, &unused, &unused, &column_stride);
    format = {type == CUDNN_DATA_HALF, column_stride != dims.channels};
  }

  std::size_t bytes() const { return format.bytes(dims.count()); }

  Dims dims{};
  train::Format format;
};

// A layer as cuDNN was told of it, which oneDNN computes.
struct Described {
  void run(const Buffers& b, Mode mode, bool backward) const {
    const train::Layer whole =
        std::visit([](const auto& kind) { return train::Layer(kind); }, layer);
    const train::LayerSizes sizes = train::sizes_of(whole, x.dims);
    const std::size_t weights =
        multiplies_matrices(whole) ? x.format.bytes(sizes.weights) : sizeof(float) * sizes.weights;
    const auto check = [](const void* data, std::size_t size) {
      if (data != nullptr) expect_on_device(data, size, "an argument of cuDNN's");
    };
    check(b.x, x.bytes());
    check(b.dx, x.bytes());
    check(b.y, x.format.bytes(sizes.output.count()));
    check(b.dy, x.format.bytes(sizes.output.count()));
    check(b.weights, weights);
    check(b.gradients, weights);

    const auto cpu = train::make_backend(Device::cpu(), {x.format});
    const auto kernel = cpu->compile(layer, x.dims);
    if (!backward) return kernel->forward(b, mode);
    if (!multiplies_matrices(whole)) {  // Those need their own forward pass first.
      const train::Array y = cpu->allocate_floats(sizes.output.count());
      const train::Array statistics = cpu->allocate_floats(sizes.statistics);
      kernel->forward(
          {.x = b.x, .y = y.get(), .weights = b.weights, .statistics = train::floats(statistics)},
          mode);
    }
    kernel->backward(b);
  }

  cudnnStatus_t queue_on(cudnnHandle_t handle, const Buffers& b,
                         Mode mode = Mode::kTraining) const {
    queue(handle->stream, [*this, b, mode] { run(b, mode, b.dy != nullptr); });
    return CUDNN_STATUS_SUCCESS;
  }

  train::LibraryLayer layer;
  Shaped x;
};

// The check runs with the queued work, so it also finds a graph that has an old address.
void use_workspace(cudnnHandle_t handle, void* workspace, std::size_t size, std::size_t needed) {
  expect(size >= needed, "a workspace is too small");
  queue(handle->stream, [=] { expect_on_device(workspace, size, "a workspace"); });
}

// The algorithms of one pass, given cuDNN's number for its non-fused Winograd.
template <typename Result, int kWinograd>
struct Algorithms {
  using Id = decltype(Result::algo);

  // By Algorithm.
  static constexpr int kIds[] = {2, kWinograd, 0, 1};
  static constexpr std::size_t kNeeds[] = {kGreedyWorkspace, 4096, 0, 1024};

  static Result result(Algorithm algorithm, std::size_t workspace) {
    const auto i = static_cast<int>(algorithm);
    return {.algo = static_cast<Id>(kIds[i]),
            .status = kNeeds[i] <= workspace ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_ALLOC_FAILED,
            .memory = kNeeds[i],
            .determinism = algorithm == Algorithm::kNondeterministic ? CUDNN_NON_DETERMINISTIC
                                                                     : CUDNN_DETERMINISTIC,
            .mathType = math_of(algorithm)};
  }

  static cudnnMathType_t math_of(Algorithm algorithm) {
    return algorithm == Algorithm::kGuessed ? CUDNN_FMA_MATH : CUDNN_TENSOR_OP_MATH;
  }

  static cudnnStatus_t guess(int* count, Result* results) {
    *count = 0;
    for (const Algorithm each :
         {Algorithm::kGreedy, Algorithm::kNondeterministic, Algorithm::kGuessed})
      results[(*count)++] = result(each, kGreedyWorkspace);
    return CUDNN_STATUS_SUCCESS;
  }

  static cudnnStatus_t time(cudnnHandle_t handle, int* count, Result* results, void* workspace,
                            std::size_t size) {
    note([](LibraryUse& all) { ++all.timings; });
    use_workspace(handle, workspace, size, 0);
    cudaStreamSynchronize(handle->stream);
    for (*count = 0; *count < std::ssize(kIds); ++*count)
      results[*count] = result(static_cast<Algorithm>(*count), size);
    return CUDNN_STATUS_SUCCESS;
  }

  static cudnnStatus_t workspace_size(Id id, std::size_t* size) {
    const int* found = std::ranges::find(kIds, id);
    if (found == std::end(kIds)) return CUDNN_STATUS_NOT_SUPPORTED;
    *size = kNeeds[found - kIds];
    return CUDNN_STATUS_SUCCESS;
  }

  static cudnnStatus_t run(cudnnHandle_t handle, cudnnConvolutionDescriptor_t convolution, Id id,
                           cudnnTensorDescriptor_t x, cudnnFilterDescriptor_t filter,
                           const Buffers& b, void* workspace, std::size_t size) {
    std::size_t needed = 0;
    if (workspace_size(id, &needed) != CUDNN_STATUS_SUCCESS) return CUDNN_STATUS_NOT_SUPPORTED;
    use_workspace(handle, workspace, size, needed);
    const auto algorithm = static_cast<Algorithm>(std::ranges::find(kIds, id) - kIds);
    cudnnMathType_t math{};
    cudnnGetConvolutionMathType(convolution, &math);
    expect(math == math_of(algorithm),
           "an algorithm runs with another math type than it was listed with");

    train::Convolution layer{};
    train::Window& window = layer.window;
    cudnnDataType_t type{};
    cudnnTensorFormat_t layout{};
    cudnnConvolutionMode_t mode{};
    int channels = 0;
    int unused = 0;
    cudnnGetFilter4dDescriptor(filter, &type, &layout, &layer.filters, &channels, &window.height,
                               &window.width);
    cudnnGetConvolution2dDescriptor(convolution, &window.pad_height, &window.pad_width,
                                    &window.stride, &unused, &unused, &unused, &mode, &type);
    Described described{layer, Shaped(x)};
    described.x.format.planar = layout == CUDNN_TENSOR_NCHW;  // One channel leaves x's unclear.
    note([&](LibraryUse& all) {
      all.algorithms.insert(algorithm);
      all.input_channels.insert(channels);
    });
    return described.queue_on(handle, b);
  }
};

using Forward =
    Algorithms<cudnnConvolutionFwdAlgoPerf_t, CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD_NONFUSED>;
using ToData = Algorithms<cudnnConvolutionBwdDataAlgoPerf_t,
                          CUDNN_CONVOLUTION_BWD_DATA_ALGO_WINOGRAD_NONFUSED>;
using ToWeights = Algorithms<cudnnConvolutionBwdFilterAlgoPerf_t,
                             CUDNN_CONVOLUTION_BWD_FILTER_ALGO_WINOGRAD_NONFUSED>;

Described pooling_of(cudnnPoolingDescriptor_t pooling, cudnnTensorDescriptor_t x) {
  train::Window window;
  cudnnPoolingMode_t mode{};
  cudnnNanPropagation_t nan{};
  cudnnGetPooling2dDescriptor(pooling, &mode, &nan, &window.height, &window.width,
                              &window.pad_height, &window.pad_width, &window.stride,
                              &window.stride);
  using enum train::Pooling::Kind;
  const bool average = mode == CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING;
  return {train::Pooling{average ? kAverage : kMax, window}, Shaped(x)};
}

// oneDNN's kernel takes each pair of vectors as one array.
Described batch_norm_of(cudnnTensorDescriptor_t x, double new_share, double epsilon,
                        std::initializer_list<std::pair<const void*, const void*>> pairs) {
  const Shaped shaped(x);
  for (const auto& [first, second] : pairs) {
    expect(static_cast<const float*>(first) + shaped.dims.channels == second,
           "batch norm's vectors are out of order");
  }
  return {train::BatchNorm{static_cast<float>(1 - new_share), static_cast<float>(epsilon)}, shaped};
}

// What the forward pass leaves for the backward one is a mark of its mode, its input and its place.
std::uintptr_t mark_of(cudnnBatchNormMode_t mode, const void* x, int place) {
  return (reinterpret_cast<std::uintptr_t>(x) + 4 * mode + place) & 0xFFFFFFFF;
}

void leave_marks(cudnnHandle_t handle, cudnnBatchNormMode_t mode, const void* x,
                 const std::vector<void*>& arrays) {
  note([&](LibraryUse& all) {
    ++(mode == CUDNN_BATCHNORM_SPATIAL ? all.plain_batch_norms : all.persistent_batch_norms);
  });
  queue(handle->stream, [=] {
    for (int i = 0; i < std::ssize(arrays); ++i)
      *static_cast<std::uint32_t*>(arrays[i]) = mark_of(mode, x, i);
  });
}

void expect_marks(cudnnHandle_t handle, cudnnBatchNormMode_t mode, const void* x,
                  const std::vector<const void*>& arrays) {
  queue(handle->stream, [=] {
    for (int i = 0; i < std::ssize(arrays); ++i) {
      expect(*static_cast<const std::uint32_t*>(arrays[i]) == mark_of(mode, x, i),
             "batch norm's backward pass lacks what its forward pass saved");
    }
  });
}

void use_batch_norm_memory(cudnnHandle_t handle, void* workspace, std::size_t workspace_size,
                           void* reserve, std::size_t reserve_size) {
  use_workspace(handle, workspace, workspace_size, kBatchNormWorkspace);
  use_workspace(handle, reserve, reserve_size, kBatchNormReserve);
}

cudnnStatus_t give(std::size_t value, std::size_t* size) {
  *size = value;
  return CUDNN_STATUS_SUCCESS;
}

}  // namespace

LibraryUse take_library_use() {
  const std::scoped_lock lock(use_mutex);
  return std::exchange(use, {});
}

// These have C linkage, so they are cuDNN's own names, whatever the namespace.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

using TensorAt = cudnnTensorDescriptor_t;
using FilterAt = cudnnFilterDescriptor_t;
using ConvolutionAt = cudnnConvolutionDescriptor_t;

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  *handle = new cudnnContext;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  delete handle;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(cudnnHandle_t, TensorAt, FilterAt,
                                                     ConvolutionAt, TensorAt, int, int* count,
                                                     cudnnConvolutionFwdAlgoPerf_t* results) {
  return Forward::guess(count, results);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm_v7(
    cudnnHandle_t, FilterAt, TensorAt, ConvolutionAt, TensorAt, int, int* count,
    cudnnConvolutionBwdDataAlgoPerf_t* results) {
  return ToData::guess(count, results);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithm_v7(
    cudnnHandle_t, TensorAt, TensorAt, ConvolutionAt, FilterAt, int, int* count,
    cudnnConvolutionBwdFilterAlgoPerf_t* results) {
  return ToWeights::guess(count, results);
}

cudnnStatus_t cudnnFindConvolutionForwardAlgorithmEx(cudnnHandle_t handle, TensorAt, const void*,
                                                     FilterAt, const void*, ConvolutionAt, TensorAt,
                                                     void*, int, int* count,
                                                     cudnnConvolutionFwdAlgoPerf_t* results,
                                                     void* workspace, size_t size) {
  return Forward::time(handle, count, results, workspace, size);
}

cudnnStatus_t cudnnFindConvolutionBackwardDataAlgorithmEx(
    cudnnHandle_t handle, FilterAt, const void*, TensorAt, const void*, ConvolutionAt, TensorAt,
    void*, int, int* count, cudnnConvolutionBwdDataAlgoPerf_t* results, void* workspace,
    size_t size) {
  return ToData::time(handle, count, results, workspace, size);
}

cudnnStatus_t cudnnFindConvolutionBackwardFilterAlgorithmEx(
    cudnnHandle_t handle, TensorAt, const void*, TensorAt, const void*, ConvolutionAt, FilterAt,
    void*, int, int* count, cudnnConvolutionBwdFilterAlgoPerf_t* results, void* workspace,
    size_t size) {
  return ToWeights::time(handle, count, results, workspace, size);
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(cudnnHandle_t, TensorAt, FilterAt,
                                                      ConvolutionAt, TensorAt, Forward::Id id,
                                                      size_t* size) {
  return Forward::workspace_size(id, size);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(cudnnHandle_t, FilterAt, TensorAt,
                                                           ConvolutionAt, TensorAt, ToData::Id id,
                                                           size_t* size) {
  return ToData::workspace_size(id, size);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(cudnnHandle_t, TensorAt, TensorAt,
                                                             ConvolutionAt, FilterAt,
                                                             ToWeights::Id id, size_t* size) {
  return ToWeights::workspace_size(id, size);
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void* alpha, TensorAt x_at,
                                      const void* x, FilterAt filter, const void* weights,
                                      ConvolutionAt convolution, Forward::Id id, void* workspace,
                                      size_t size, const void* beta, TensorAt, void* y) {
  expect_overwriting(alpha, beta);
  return Forward::run(handle, convolution, id, x_at, filter, {.x = x, .y = y, .weights = weights},
                      workspace, size);
}

cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void* alpha, FilterAt filter,
                                           const void* weights, TensorAt, const void* dy,
                                           ConvolutionAt convolution, ToData::Id id,
                                           void* workspace, size_t size, const void* beta,
                                           TensorAt x_at, void* dx) {
  expect_overwriting(alpha, beta);
  return ToData::run(handle, convolution, id, x_at, filter,
                     {.dx = dx, .dy = dy, .weights = weights}, workspace, size);
}

cudnnStatus_t cudnnConvolutionBackwardFilter(cudnnHandle_t handle, const void* alpha, TensorAt x_at,
                                             const void* x, TensorAt, const void* dy,
                                             ConvolutionAt convolution, ToWeights::Id id,
                                             void* workspace, size_t size, const void* beta,
                                             FilterAt filter, void* gradients) {
  expect_overwriting(alpha, beta);
  return ToWeights::run(handle, convolution, id, x_at, filter,
                        {.x = x, .dy = dy, .gradients = gradients}, workspace, size);
}

cudnnStatus_t cudnnPoolingForward(cudnnHandle_t handle, cudnnPoolingDescriptor_t pooling,
                                  const void* alpha, TensorAt x_at, const void* x, const void* beta,
                                  TensorAt, void* y) {
  expect_overwriting(alpha, beta);
  return pooling_of(pooling, x_at).queue_on(handle, {.x = x, .y = y});
}

cudnnStatus_t cudnnPoolingBackward(cudnnHandle_t handle, cudnnPoolingDescriptor_t pooling,
                                   const void* alpha, TensorAt, const void*, TensorAt,
                                   const void* dy, TensorAt x_at, const void* x, const void* beta,
                                   TensorAt, void* dx) {
  expect_overwriting(alpha, beta);
  return pooling_of(pooling, x_at).queue_on(handle, {.x = x, .dx = dx, .dy = dy});
}

cudnnStatus_t cudnnBatchNormalizationForwardInference(cudnnHandle_t handle, cudnnBatchNormMode_t,
                                                      const void* alpha, const void* beta,
                                                      TensorAt x_at, const void* x, TensorAt,
                                                      void* y, TensorAt, const void* scales,
                                                      const void* shifts, const void* means,
                                                      const void* variances, double epsilon) {
  expect_overwriting(alpha, beta);
  auto* statistics = static_cast<float*>(const_cast<void*>(means));
  return batch_norm_of(x_at, 0, epsilon, {{scales, shifts}, {means, variances}})
      .queue_on(handle, {.x = x, .y = y, .weights = scales, .statistics = statistics},
                Mode::kInference);
}

cudnnStatus_t cudnnBatchNormalizationForwardTraining(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, const void* alpha, const void* beta,
    TensorAt x_at, const void* x, TensorAt, void* y, TensorAt, const void* scales,
    const void* shifts, double new_share, void* means, void* variances, double epsilon,
    void* saved_means, void* saved_deviations) {
  expect_overwriting(alpha, beta);
  expect(mode == CUDNN_BATCHNORM_SPATIAL || !Shaped(x_at).format.planar,
         "persistent batch norm may overflow in NCHW");
  leave_marks(handle, mode, x, {saved_means, saved_deviations});
  return batch_norm_of(x_at, new_share, epsilon, {{scales, shifts}, {means, variances}})
      .queue_on(handle,
                {.x = x, .y = y, .weights = scales, .statistics = static_cast<float*>(means)});
}

cudnnStatus_t cudnnBatchNormalizationBackward(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, const void* alpha, const void* beta,
    const void* weights_alpha, const void* weights_beta, TensorAt x_at, const void* x, TensorAt,
    const void* dy, TensorAt, void* dx, TensorAt, const void* scales, void* scale_gradients,
    void* shift_gradients, double epsilon, const void* saved_means, const void* saved_deviations) {
  expect_overwriting(alpha, beta);
  expect_overwriting(weights_alpha, weights_beta);
  expect_marks(handle, mode, x, {saved_means, saved_deviations});
  return batch_norm_of(x_at, 0, epsilon, {{scale_gradients, shift_gradients}})
      .queue_on(handle,
                {.x = x, .dx = dx, .dy = dy, .weights = scales, .gradients = scale_gradients});
}

cudnnStatus_t cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(
    cudnnHandle_t, cudnnBatchNormMode_t, cudnnBatchNormOps_t, TensorAt, TensorAt, TensorAt,
    TensorAt, cudnnActivationDescriptor_t, size_t* size) {
  return give(kBatchNormWorkspace / 2, size);
}

cudnnStatus_t cudnnGetBatchNormalizationBackwardExWorkspaceSize(
    cudnnHandle_t, cudnnBatchNormMode_t, cudnnBatchNormOps_t, TensorAt, TensorAt, TensorAt,
    TensorAt, TensorAt, TensorAt, cudnnActivationDescriptor_t, size_t* size) {
  return give(kBatchNormWorkspace, size);
}

cudnnStatus_t cudnnGetBatchNormalizationTrainingExReserveSpaceSize(cudnnHandle_t,
                                                                   cudnnBatchNormMode_t,
                                                                   cudnnBatchNormOps_t,
                                                                   cudnnActivationDescriptor_t,
                                                                   TensorAt, size_t* size) {
  return give(kBatchNormReserve, size);
}

cudnnStatus_t cudnnBatchNormalizationForwardTrainingEx(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t fused, const void* alpha,
    const void* beta, TensorAt x_at, const void* x, TensorAt, const void*, TensorAt y_at, void* y,
    TensorAt vector, const void* scales, const void* shifts, double new_share, void* means,
    void* variances, double epsilon, void* saved_means, void* saved_deviations,
    cudnnActivationDescriptor_t, void* workspace, size_t workspace_size, void* reserve,
    size_t reserve_size) {
  if (fused != CUDNN_BATCHNORM_OPS_BN) return CUDNN_STATUS_NOT_SUPPORTED;
  use_batch_norm_memory(handle, workspace, workspace_size, reserve, reserve_size);
  queue(handle->stream, [=] { std::memcpy(reserve, &x, sizeof(x)); });
  return cudnnBatchNormalizationForwardTraining(handle, mode, alpha, beta, x_at, x, y_at, y, vector,
                                                scales, shifts, new_share, means, variances,
                                                epsilon, saved_means, saved_deviations);
}

cudnnStatus_t cudnnBatchNormalizationBackwardEx(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t fused, const void* alpha,
    const void* beta, const void* weights_alpha, const void* weights_beta, TensorAt x_at,
    const void* x, TensorAt, const void*, TensorAt dy_at, const void* dy, TensorAt, void*,
    TensorAt dx_at, void* dx, TensorAt vector, const void* scales, const void*,
    void* scale_gradients, void* shift_gradients, double epsilon, const void* saved_means,
    const void* saved_deviations, cudnnActivationDescriptor_t, void* workspace,
    size_t workspace_size, void* reserve, size_t reserve_size) {
  if (fused != CUDNN_BATCHNORM_OPS_BN) return CUDNN_STATUS_NOT_SUPPORTED;
  use_batch_norm_memory(handle, workspace, workspace_size, reserve, reserve_size);
  queue(handle->stream, [=] {
    expect(std::memcmp(reserve, &x, sizeof(x)) == 0, "batch norm's reserve was overwritten");
  });
  return cudnnBatchNormalizationBackward(
      handle, mode, alpha, beta, weights_alpha, weights_beta, x_at, x, dy_at, dy, dx_at, dx, vector,
      scales, scale_gradients, shift_gradients, epsilon, saved_means, saved_deviations);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace headrace::testing::fake
