// What the trainer needs of a CPU or a GPU.
#pragma once

#include <cstddef>
#include <functional>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "headrace/device.h"
#include "tools/train/backend/jobs.h"
#include "tools/train/models/layers.h"

namespace headrace::train {

// Some of a backend's memory.
using Array = std::shared_ptr<void>;

inline float* floats(const Array& array) { return static_cast<float*>(array.get()); }

enum class Mode : std::uint8_t { kTraining, kInference };

// One layer's arrays. Gradients are overwritten, not added to, and are null if they are not wanted.
struct Buffers {
  const void* x = nullptr;
  void* y = nullptr;
  void* dx = nullptr;
  const void* dy = nullptr;
  const void* weights = nullptr;  // See multiplies_matrices() for the type of these two.
  void* gradients = nullptr;
  float* statistics = nullptr;
};

// A layer, prepared for one shape of input.
class Kernel {
 public:
  virtual ~Kernel() = default;

  virtual void forward(const Buffers& buffers, Mode mode) = 0;

  // Unless it multiplies matrices, the last forward() must have been in training, on these buffers.
  virtual void backward(const Buffers& buffers) = 0;
};

// The layers that a backend has a library for. Its batch norm needs both kinds of gradient.
using LibraryLayer = std::variant<Convolution, Dense, BatchNorm, Pooling>;

// Makes whichever of `Kernels`, which are in the order of LibraryLayer's kinds, is for `layer`.
template <typename... Kernels>
std::unique_ptr<Kernel> make_one_of(auto& device, const LibraryLayer& layer, const Dims& input) {
  const auto make = [&]<typename Kind>(const Kind& kind) -> std::unique_ptr<Kernel> {
    using Made = std::tuple_element_t<LibraryLayer(Kind{}).index(), std::tuple<Kernels...>>;
    return std::make_unique<Made>(device, kind, input);
  };
  return std::visit(make, layer);
}

inline constexpr std::size_t kNoMemoryLimit = std::numeric_limits<std::size_t>::max();

struct BackendOptions {
  Format format{};
  std::size_t memory_limit = kNoMemoryLimit;
  bool winograd_nonfused = true;  // Whether cuDNN may choose those algorithms.
  bool repeatable = false;    // Whether it must keep to those that give the same bits every time.
  bool pad_channels = false;  // Whether images in NHWC get the channels that tensor cores need.
};

// Computes on one device, in the order of the calls. Only finish(), read() and write() wait for the
// device. For one thread at a time, and it must outlive its arrays and kernels.
class Backend {
 public:
  explicit Backend(const BackendOptions& options) : options_(options) {}
  virtual ~Backend() = default;

  const BackendOptions& options() const { return options_; }
  const Format& format() const { return options_.format; }
  Grid grid(const Dims& dims) const {
    return {dims.height * dims.width, dims.channels, format().planar};
  }

  virtual std::string description() const = 0;
  virtual Device device() const = 0;
  virtual Stream stream() const = 0;

  // Zeros. Throws if that would pass the memory limit.
  Array allocate(std::size_t bytes);
  Array allocate_floats(std::size_t count) { return allocate(count * sizeof(float)); }

  // What the arrays take now, and the most that they could take on this device, limit or none.
  std::size_t allocated() const { return allocated_; }
  virtual std::size_t capacity() const = 0;

  // Lets the libraries take up to `bytes` more for their workspace, if that makes them faster.
  virtual void offer_workspace(std::size_t /*bytes*/) {}

  // Either side may be on the host, or on any device of this kind.
  virtual void copy(const void* source, void* target, std::size_t bytes) = 0;
  virtual void finish() = 0;

  // Lets copies from `other` come directly, if the hardware can.
  virtual void connect(Device /*other*/) {}

  void write(std::span<const float> values, float* target);
  std::vector<float> read(const float* source, std::size_t count);

  virtual std::unique_ptr<Kernel> compile(const LibraryLayer& layer, const Dims& input) = 0;
  virtual void run(const Job& job) = 0;

  // Something with the same effect as `work`, which may be quicker to start: on a GPU, a CUDA
  // graph. `work` must make the same calls every time, and after the first must neither allocate
  // nor wait.
  virtual std::function<void()> record(std::function<void()> work) { return work; }

 protected:
  // Counts memory against the limit, and throws if that would pass it.
  void charge(std::size_t bytes);

 private:
  virtual Array zeros(std::size_t bytes) = 0;

  BackendOptions options_;
  std::size_t allocated_ = 0;
};

// oneDNN for the CPU, and cuDNN with cuBLAS for a GPU.
std::unique_ptr<Backend> make_backend(Device device, const BackendOptions& options = {});

// Replaces an array on each of some backends with the sum of them all.
using AllReduce = std::function<void(std::span<float* const> arrays, std::size_t count)>;

// Through NCCL, for backends that are each on a GPU of their own. Null if it was not built in.
AllReduce make_nccl(std::span<const std::unique_ptr<Backend>> backends);

}  // namespace headrace::train
