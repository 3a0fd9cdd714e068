#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "headrace/device.h"
#include "train/arithmetic.h"
#include "train/layers.h"

namespace headrace::train {

// Floats in a backend's memory.
using Array = std::shared_ptr<float>;

enum class Mode : std::uint8_t { kTraining, kInference };

// One layer's arrays. Gradients are overwritten, not added to.
struct Buffers {
  const float* x;
  float* y;
  float* dx;  // Null for the first layer, as nothing needs it.
  const float* dy;
  const float* weights;
  float* gradients;
  float* statistics;
};

// A layer, prepared for one shape of input.
class Kernel {
 public:
  virtual ~Kernel() = default;

  virtual void forward(const Buffers& buffers, Mode mode) = 0;

  // Requires that the last forward() was in training, on the same buffers.
  virtual void backward(const Buffers& buffers) = 0;
};

// Computes on one device, in the order of the calls. Only read() and write() wait for the device.
// For one thread, and it must outlive its kernels.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string description() const = 0;
  virtual Device device() const = 0;
  virtual Stream stream() const = 0;

  // `count` zeros.
  virtual Array allocate(std::size_t count) = 0;
  virtual void write(std::span<const float> values, float* target) = 0;
  virtual std::vector<float> read(const float* source, std::size_t count) = 0;

  virtual std::unique_ptr<Kernel> compile(const Layer& layer, const Dims& input) = 0;
  virtual void run(const CrossEntropy& batch) = 0;
  virtual void run(const Update& update) = 0;
};

// oneDNN for the CPU, and cuDNN with cuBLAS for a GPU.
std::unique_ptr<Backend> make_backend(Device device);

}  // namespace headrace::train
