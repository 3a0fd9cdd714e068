#include "train/kernels.h"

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
