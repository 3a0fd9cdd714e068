// Batch norm through cuDNN.
#pragma once

#include "cuda/tools/train/gpu.h"

namespace headrace::train::cudnn {

// In NHWC it trains with cuDNN's persistent kernels, which are the fast ones. In NCHW those can
// overflow on large values, so it uses the plain ones, as it does if the workspace is too small.
class Normalizer final : public Kernel {
 public:
  Normalizer(Gpu& gpu, const BatchNorm& layer, const Dims& in);

  void forward(const Buffers& buffers, Mode mode) override;
  void backward(const Buffers& buffers) override;

 private:
  // Sets aside what the persistent kernels need, and returns whether there was room.
  bool prepare_persistent();

  Gpu& gpu_;
  const BatchNorm layer_;
  const int channels_;
  TensorDescriptor x_;
  TensorDescriptor vector_;

  // The forward pass leaves these three for the backward one.
  Array mean_;
  Array inverse_deviation_;
  Array reserve_;

  std::size_t reserve_size_ = 0;
  std::size_t workspace_size_ = 0;
  bool persistent_ = false;
};

}  // namespace headrace::train::cudnn
