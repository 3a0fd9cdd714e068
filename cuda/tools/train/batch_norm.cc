#include "cuda/tools/train/batch_norm.h"

#include <algorithm>

namespace headrace::train::cudnn {
namespace {

constexpr cudnnBatchNormMode_t kPlain = CUDNN_BATCHNORM_SPATIAL;
constexpr cudnnBatchNormMode_t kPersistent = CUDNN_BATCHNORM_SPATIAL_PERSISTENT;

// With no sum or activation fused in. The null arguments below are those that they would need.
constexpr cudnnBatchNormOps_t kAlone = CUDNN_BATCHNORM_OPS_BN;

}  // namespace

Normalizer::Normalizer(Gpu& gpu, const BatchNorm& layer, const Dims& in)
    : gpu_(gpu),
      layer_(layer),
      channels_(in.channels),
      x_(describe(in, gpu.format())),
      vector_(describe_channels(x_)),
      mean_(gpu.zeros(in.channels * sizeof(float))),
      inverse_deviation_(gpu.zeros(in.channels * sizeof(float))) {
  persistent_ = !gpu.format().planar && prepare_persistent();
}

bool Normalizer::prepare_persistent() {
  constexpr const char* kAction = "size batch norm's workspace";
  std::size_t forward = 0;
  check(cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(gpu_.dnn(), kPersistent, kAlone,
                                                                 x_.get(), x_.get(), x_.get(),
                                                                 vector_.get(), nullptr, &forward),
        kAction);
  std::size_t backward = 0;
  check(cudnnGetBatchNormalizationBackwardExWorkspaceSize(gpu_.dnn(), kPersistent, kAlone, x_.get(),
                                                          x_.get(), x_.get(), nullptr, x_.get(),
                                                          vector_.get(), nullptr, &backward),
        kAction);
  workspace_size_ = std::max(forward, backward);
  if (!gpu_.grow_workspace(workspace_size_)) return false;
  check(cudnnGetBatchNormalizationTrainingExReserveSpaceSize(gpu_.dnn(), kPersistent, kAlone,
                                                             nullptr, x_.get(), &reserve_size_),
        kAction);
  reserve_ = gpu_.zeros(reserve_size_);
  return true;
}

void Normalizer::forward(const Buffers& b, Mode mode) {
  const float* shifts = static_cast<const float*>(b.weights) + channels_;
  float* variances = b.statistics + channels_;
  const double new_share = 1 - layer_.momentum;
  cudnnStatus_t status{};
  if (mode == Mode::kInference) {
    status = cudnnBatchNormalizationForwardInference(
        gpu_.dnn(), kPlain, &kOne, &kZero, x_.get(), b.x, x_.get(), b.y, vector_.get(), b.weights,
        shifts, b.statistics, variances, layer_.epsilon);
  } else if (persistent_) {
    status = cudnnBatchNormalizationForwardTrainingEx(
        gpu_.dnn(), kPersistent, kAlone, &kOne, &kZero, x_.get(), b.x, nullptr, nullptr, x_.get(),
        b.y, vector_.get(), b.weights, shifts, new_share, b.statistics, variances, layer_.epsilon,
        mean_.get(), inverse_deviation_.get(), nullptr, gpu_.workspace(), workspace_size_,
        reserve_.get(), reserve_size_);
  } else {
    status = cudnnBatchNormalizationForwardTraining(
        gpu_.dnn(), kPlain, &kOne, &kZero, x_.get(), b.x, x_.get(), b.y, vector_.get(), b.weights,
        shifts, new_share, b.statistics, variances, layer_.epsilon, mean_.get(),
        inverse_deviation_.get());
  }
  check(status, "run batch norm");
}

void Normalizer::backward(const Buffers& b) {
  float* shift_gradients = static_cast<float*>(b.gradients) + channels_;
  cudnnStatus_t status{};
  if (persistent_) {
    status = cudnnBatchNormalizationBackwardEx(
        gpu_.dnn(), kPersistent, kAlone, &kOne, &kZero, &kOne, &kZero, x_.get(), b.x, nullptr,
        nullptr, x_.get(), b.dy, nullptr, nullptr, x_.get(), b.dx, vector_.get(), b.weights,
        nullptr, b.gradients, shift_gradients, layer_.epsilon, mean_.get(),
        inverse_deviation_.get(), nullptr, gpu_.workspace(), workspace_size_, reserve_.get(),
        reserve_size_);
  } else {
    status = cudnnBatchNormalizationBackward(gpu_.dnn(), kPlain, &kOne, &kZero, &kOne, &kZero,
                                             x_.get(), b.x, x_.get(), b.dy, x_.get(), b.dx,
                                             vector_.get(), b.weights, b.gradients, shift_gradients,
                                             layer_.epsilon, mean_.get(), inverse_deviation_.get());
  }
  check(status, "find batch norm's gradients");
}

}  // namespace headrace::train::cudnn
