// A convolution through cuDNN, which finds the fastest algorithm for each of its three passes.
#pragma once

#include <optional>

#include "cuda/tools/train/gpu.h"

namespace headrace::train::cudnn {

// The first run of a pass times the candidate algorithms, so it waits for the GPU and may enlarge
// the workspace. Later runs only queue work.
class Convolver final : public Kernel {
 public:
  Convolver(Gpu& gpu, const Convolution& layer, const Dims& in);

  void forward(const Buffers& buffers, Mode mode) override;
  void backward(const Buffers& buffers) override;

 private:
  // Each pass has a descriptor of its own, since that holds its algorithm's math type.
  struct Direction {
    ConvolutionDescriptor descriptor;
    std::optional<Algorithm> algorithm{};
  };

  template <typename Calls, typename Operands>
  void run(Direction& direction, const Operands& operands);

  Gpu& gpu_;
  const Convolution layer_;
  const Dims in_;
  TensorDescriptor x_;
  TensorDescriptor y_;
  FilterDescriptor filter_;
  Direction forward_;
  Direction to_data_;
  Direction to_weights_;
};

}  // namespace headrace::train::cudnn
