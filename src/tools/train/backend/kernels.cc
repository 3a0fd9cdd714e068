#include "tools/train/backend/kernels.h"

#include <algorithm>
#include <limits>

#include "core/arithmetic.h"
#include "core/errors.h"

namespace headrace::train {
namespace {

int count_of(const Dims& dims) { return static_cast<int>(dims.count()); }
int places_of(const Dims& dims) { return dims.batch * dims.height * dims.width; }

class EmbeddingKernel final : public Kernel {
 public:
  EmbeddingKernel(Backend& backend, const Embedding& layer, const Dims& in)
      : backend_(backend), sizes_(sizes_of(layer, in)), grid_(backend.grid(sizes_.output)) {}

  void forward(const Buffers& b, Mode /*mode*/) override {
    backend_.run(LookUp{count_of(sizes_.output), static_cast<const float*>(b.x),
                        static_cast<const float*>(b.weights), b.y, grid_});
  }

  void backward(const Buffers& b) override {
    auto* gradients = static_cast<float*>(b.gradients);
    const int lanes = backend_.device().is_cpu() ? 1 : 256;
    backend_.run(Fill{static_cast<int>(sizes_.weights), gradients, 0});
    backend_.run(LookUpBackward{lanes * grid_.channels, places_of(sizes_.output),
                                static_cast<const float*>(b.x), b.dy, gradients, grid_});
  }

 private:
  Backend& backend_;
  LayerSizes sizes_;
  Grid grid_;
};

// A convolution of images that are given more channels, of zeros, as are its filters. The results
// are the same, and the weights keep their shape outside.
class PaddedKernel final : public Kernel {
 public:
  PaddedKernel(Backend& backend, const Convolution& layer, const Dims& in, const Dims& padded)
      : backend_(backend),
        channels_(in.channels),
        padded_channels_(padded.channels),
        images_(scratch_for(places_of(in))),
        filters_(scratch_for(layer.filters * layer.window.height * layer.window.width)),
        convolution_(backend.compile(layer, padded)) {}

  void forward(const Buffers& b, Mode mode) override {
    convolution_->forward({.x = pad(b.x, images_), .y = b.y, .weights = pad(b.weights, filters_)},
                          mode);
  }

  void backward(const Buffers& b) override {
    if (b.gradients != nullptr) {
      convolution_->backward(
          {.x = pad(b.x, images_), .dy = b.dy, .gradients = filters_.values.get()});
      unpad(filters_, b.gradients);
    }
    if (b.dx != nullptr) {
      convolution_->backward(
          {.dx = images_.values.get(), .dy = b.dy, .weights = pad(b.weights, filters_)});
      unpad(images_, b.dx);
    }
  }

 private:
  // Room for padded values, or for their gradients.
  struct Scratch {
    int pixels;
    Array values;
  };

  Scratch scratch_for(int pixels) const {
    const std::size_t count = static_cast<std::size_t>(pixels) * padded_channels_;
    return {pixels, backend_.allocate(backend_.format().bytes(count))};
  }

  const void* pad(const void* values, const Scratch& to) const {
    backend_.run(ResizePixels{to.pixels * padded_channels_, values, channels_, to.values.get(),
                              padded_channels_});
    return to.values.get();
  }

  void unpad(const Scratch& from, void* values) const {
    backend_.run(ResizePixels{from.pixels * channels_, from.values.get(), padded_channels_, values,
                              channels_});
  }

  Backend& backend_;
  int channels_;
  int padded_channels_;
  Scratch images_;
  Scratch filters_;
  std::unique_ptr<Kernel> convolution_;
};

// Tensor cores take channels in eights in float16, and in fours in float32. cuDNN also has kernels
// for four channels of float16 at a stride of 2, which is how most models start.
std::unique_ptr<Kernel> make_convolution(Backend& backend, const Convolution& layer,
                                         const Dims& in) {
  Dims padded = in;
  const bool in_eights = backend.format().half && (layer.window.stride != 2 || in.channels > 4);
  padded.channels = std::max(in.channels, in_eights ? 8 : 4);
  if (!backend.options().pad_channels || backend.format().planar ||
      padded.channels == in.channels || padded.count() > std::numeric_limits<int>::max()) {
    return backend.compile(layer, in);
  }
  return std::make_unique<PaddedKernel>(backend, layer, in, padded);
}

// Going forward is the convolution's way back, and the reverse.
class TransposedKernel final : public Kernel {
 public:
  TransposedKernel(Backend& backend, const TransposedConvolution& layer, const Dims& in)
      : convolution_(
            backend.compile(Convolution{in.channels, layer.window}, sizes_of(layer, in).output)) {}

  void forward(const Buffers& b, Mode /*mode*/) override {
    convolution_->backward({.dx = b.y, .dy = b.x, .weights = b.weights});
  }

  void backward(const Buffers& b) override {
    if (b.gradients != nullptr)
      convolution_->backward({.x = b.dy, .dy = b.x, .gradients = b.gradients});
    if (b.dx != nullptr)
      convolution_->forward({.x = b.dy, .y = b.dx, .weights = b.weights}, Mode::kTraining);
  }

 private:
  std::unique_ptr<Kernel> convolution_;
};

// It writes no dx, which is just dy.
class BiasKernel final : public Kernel {
 public:
  BiasKernel(Backend& backend, const Dims& in)
      : backend_(backend),
        in_(in),
        chunks_(internal::divide_up(places_of(in), kChunk)),
        sums_(backend.allocate_floats(static_cast<std::size_t>(chunks_) * in.channels)) {}

  void forward(const Buffers& b, Mode /*mode*/) override {
    backend_.run(
        AddBias{count_of(in_), b.x, static_cast<const float*>(b.weights), b.y, backend_.grid(in_)});
  }

  void backward(const Buffers& b) override {
    if (b.gradients == nullptr) return;
    backend_.run(SumChunks{chunks_ * in_.channels, places_of(in_), kChunk, b.dy, floats(sums_),
                           backend_.grid(in_)});
    backend_.run(
        SumRows{in_.channels, chunks_, floats(sums_), static_cast<float*>(b.gradients), false});
  }

 private:
  static constexpr int kChunk = 1024;

  Backend& backend_;
  Dims in_;
  int chunks_;
  Array sums_;
};

class BatchNormKernel final : public Kernel {
 public:
  BatchNormKernel(Backend& backend, const BatchNorm& layer, const Dims& in)
      : backend_(backend),
        layer_(layer),
        channels_(in.channels),
        kernel_(backend.compile(layer, in)),
        unwanted_(backend.allocate_floats(sizes_of(layer, in).weights)) {}

  void forward(const Buffers& b, Mode mode) override { kernel_->forward(b, mode); }

  void backward(const Buffers& given) override {
    Buffers b = given;
    if (b.gradients == nullptr) b.gradients = unwanted_.get();
    kernel_->backward(b);
    auto* gradients = static_cast<float*>(b.gradients);
    if (!layer_.scale) backend_.run(Fill{channels_, gradients, 0});
    if (!layer_.center) backend_.run(Fill{channels_, gradients + channels_, 0});
  }

 private:
  Backend& backend_;
  BatchNorm layer_;
  int channels_;
  std::unique_ptr<Kernel> kernel_;
  Array unwanted_;
};

class ActivationKernel final : public Kernel {
 public:
  ActivationKernel(Backend& backend, bool tanh, float slope, const Dims& in)
      : backend_(backend), tanh_(tanh), slope_(slope), count_(count_of(in)) {}

  void forward(const Buffers& b, Mode /*mode*/) override {
    backend_.run(Activate{count_, tanh_, slope_, b.x, b.y});
  }

  void backward(const Buffers& b) override {
    backend_.run(ActivateBackward{count_, tanh_, slope_, b.y, b.dy, b.dx});
  }

 private:
  Backend& backend_;
  bool tanh_;
  float slope_;
  int count_;
};

}  // namespace

std::unique_ptr<Kernel> make_kernel(Backend& backend, const Layer& layer, const Dims& input) {
  const auto make = [&]<typename Kind>(const Kind& kind) -> std::unique_ptr<Kernel> {
    if constexpr (std::is_same_v<Kind, Embedding>) {
      return std::make_unique<EmbeddingKernel>(backend, kind, input);
    } else if constexpr (std::is_same_v<Kind, Convolution>) {
      return make_convolution(backend, kind, input);
    } else if constexpr (std::is_same_v<Kind, TransposedConvolution>) {
      return std::make_unique<TransposedKernel>(backend, kind, input);
    } else if constexpr (std::is_same_v<Kind, Bias>) {
      return std::make_unique<BiasKernel>(backend, input);
    } else if constexpr (std::is_same_v<Kind, BatchNorm>) {
      return std::make_unique<BatchNormKernel>(backend, kind, input);
    } else if constexpr (std::is_same_v<Kind, Relu>) {
      return std::make_unique<ActivationKernel>(backend, false, kind.slope, input);
    } else if constexpr (std::is_same_v<Kind, Tanh>) {
      return std::make_unique<ActivationKernel>(backend, true, 0, input);
    } else if constexpr (std::is_constructible_v<LibraryLayer, Kind>) {
      return backend.compile(kind, input);
    } else {
      internal::fail(Code::kFailedPrecondition, "this layer has no kernel");
    }
  };
  return std::visit(make, layer);
}

}  // namespace headrace::train
