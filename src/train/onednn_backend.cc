#include "train/onednn_backend.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/memory.h"
#include "train/onednn.h"

namespace headrace::train {
namespace {

using namespace onednn;
using dnnl::algorithm;
using dnnl::prop_kind;

Array zeros(std::size_t count) {
  const std::shared_ptr<std::byte[]> memory = internal::allocate_host(count * sizeof(float));
  Array array(memory, reinterpret_cast<float*>(memory.get()));
  std::fill_n(array.get(), count, 0.0F);
  return array;
}

// Weights in the blocked layout that one primitive is fastest with.
class BlockedWeights {
 public:
  BlockedWeights(Cpu& cpu, const Layout& plain, const Layout& blocked)
      : cpu_(cpu),
        plain_(plain),
        blocked_(blocked),
        data_(zeros(blocked.get_size() / sizeof(float))) {}

  Argument as(int role) const { return {role, blocked_, data_.get()}; }
  void load(const float* weights) { reorder(plain_, weights, blocked_, data_.get()); }
  void store(float* weights) { reorder(blocked_, data_.get(), plain_, weights); }

 private:
  void reorder(const Layout& from, const float* source, const Layout& to, float* target) {
    if (!reorder_) reorder_ = dnnl::reorder({cpu_.engine, from, cpu_.engine, to});
    cpu_.run(reorder_, {{DNNL_ARG_FROM, from, source}, {DNNL_ARG_TO, to, target}});
  }

  Cpu& cpu_;
  Layout plain_;
  Layout blocked_;
  Array data_;
  dnnl::reorder reorder_;  // Each instance only ever loads, or only ever stores.
};

class EmbeddingKernel final : public Kernel {
 public:
  EmbeddingKernel(const Embedding& layer, const Dims& in) : layer_(layer), in_(in) {}

  void forward(const Buffers& b, Mode /*mode*/) override {
    const Lookup batch = lookup(b);
    for (std::size_t i = 0; i < batch.count * batch.channels; ++i) look_up(batch, i);
  }

  void backward(const Buffers& b) override {
    const Lookup batch = lookup(b);
    std::fill_n(b.gradients, sizes_of(layer_, in_).weights, 0.0F);
    for (int i = 0; i < batch.lanes * batch.channels; ++i) add_to_rows(batch, i);
  }

 private:
  Lookup lookup(const Buffers& b) const {
    return {1, b.x, in_.count(), layer_.channels, b.weights, b.y, b.dy, b.gradients};
  }

  Embedding layer_;
  Dims in_;
};

class ConvolutionKernel final : public Kernel {
 public:
  ConvolutionKernel(Cpu& cpu, const Convolution& layer, const Dims& in)
      : cpu_(cpu), x_(activations(in)), y_(activations(sizes_of(layer, in).output)) {
    const Sizes filter = {layer.filters, in.channels, layer.height(), layer.size};
    const Sizes stride(2, layer.stride);
    const Sizes pad = {layer.height() / 2, layer.size / 2};
    const Layout any = floats(filter, Tag::any);
    const auto direct = algorithm::convolution_direct;
    const auto forward = describe<dnnl::convolution_forward>(cpu.engine)(
        prop_kind::forward_training, direct, x_, any, y_, stride, pad, pad);
    const auto to_data = describe<dnnl::convolution_backward_data>(cpu.engine, forward)(
        direct, x_, any, y_, stride, pad, pad);
    const auto to_weights = describe<dnnl::convolution_backward_weights>(cpu.engine, forward)(
        direct, x_, any, y_, stride, pad, pad);
    const Layout plain = floats(filter, Tag::ohwi);
    passes_.push_back({dnnl::primitive(forward), {cpu, plain, forward.weights_desc()}});
    passes_.push_back({dnnl::primitive(to_data), {cpu, plain, to_data.weights_desc()}});
    passes_.push_back({dnnl::primitive(to_weights), {cpu, plain, to_weights.diff_weights_desc()}});
  }

  void forward(const Buffers& b, Mode /*mode*/) override {
    auto& [primitive, weights] = passes_[kForward];
    weights.load(b.weights);
    cpu_.run(primitive,
             {{DNNL_ARG_SRC, x_, b.x}, weights.as(DNNL_ARG_WEIGHTS), {DNNL_ARG_DST, y_, b.y}});
  }

  void backward(const Buffers& b) override {
    const Argument dy{DNNL_ARG_DIFF_DST, y_, b.dy};
    auto& [to_weights, gradients] = passes_[kToWeights];
    cpu_.run(to_weights, {{DNNL_ARG_SRC, x_, b.x}, dy, gradients.as(DNNL_ARG_DIFF_WEIGHTS)});
    gradients.store(b.gradients);
    if (b.dx == nullptr) return;
    auto& [to_data, weights] = passes_[kToData];
    weights.load(b.weights);
    cpu_.run(to_data, {dy, weights.as(DNNL_ARG_WEIGHTS), {DNNL_ARG_DIFF_SRC, x_, b.dx}});
  }

 private:
  enum : std::uint8_t { kForward, kToData, kToWeights };
  struct Pass {
    dnnl::primitive primitive;
    BlockedWeights weights;
  };

  Cpu& cpu_;
  Layout x_;
  Layout y_;
  std::vector<Pass> passes_;
};

class BatchNormKernel final : public Kernel {
 public:
  BatchNormKernel(Cpu& cpu, const BatchNorm& layer, const Dims& in)
      : cpu_(cpu),
        layer_(layer),
        in_(in),
        x_(activations(in)),
        vector_(floats({in.channels}, Tag::x)),
        batch_statistics_(sizes_of(layer, in).statistics) {
    using dnnl::normalization_flags;
    const auto flags = normalization_flags::use_scale | normalization_flags::use_shift;
    const auto forward = describe<dnnl::batch_normalization_forward>(cpu.engine);
    const auto training =
        forward(prop_kind::forward_training, x_, HEADRACE_SINCE_ONEDNN_3(x_) layer.epsilon, flags);
    training_ = dnnl::primitive(training);
    inference_ = dnnl::primitive(forward(prop_kind::forward_inference, x_,
                                         HEADRACE_SINCE_ONEDNN_3(x_) layer.epsilon,
                                         flags | normalization_flags::use_global_stats));
    backward_ = dnnl::primitive(describe<dnnl::batch_normalization_backward>(cpu.engine, training)(
        prop_kind::backward, x_, x_, HEADRACE_SINCE_ONEDNN_3(x_) layer.epsilon, flags));
  }

  void forward(const Buffers& b, Mode mode) override {
    const bool training = mode == Mode::kTraining;
    const float* statistics = training ? batch_statistics_.data() : b.statistics;
    cpu_.run(training ? training_ : inference_,
             {{DNNL_ARG_SRC, x_, b.x},
              {DNNL_ARG_DST, x_, b.y},
              {DNNL_ARG_SCALE, vector_, b.weights},
              {DNNL_ARG_SHIFT, vector_, b.weights + in_.channels},
              {DNNL_ARG_MEAN, vector_, statistics},
              {DNNL_ARG_VARIANCE, vector_, statistics + in_.channels}});
    if (!training) return;
    // oneDNN's variance is biased, and cuDNN's running one is not.
    const auto samples = static_cast<float>(in_.batch * in_.height * in_.width);
    const float unbias = samples / std::max(samples - 1, 1.0F);
    for (int i = 0; i < 2 * in_.channels; ++i) {
      const float value = statistics[i] * (i < in_.channels ? 1 : unbias);
      b.statistics[i] += (1 - layer_.momentum) * (value - b.statistics[i]);
    }
  }

  void backward(const Buffers& b) override {
    cpu_.run(backward_, {{DNNL_ARG_SRC, x_, b.x},
                         {DNNL_ARG_DIFF_DST, x_, b.dy},
                         {DNNL_ARG_DIFF_SRC, x_, b.dx},
                         {DNNL_ARG_SCALE, vector_, b.weights},
                         {DNNL_ARG_SHIFT, vector_, b.weights + in_.channels},
                         {DNNL_ARG_MEAN, vector_, batch_statistics_.data()},
                         {DNNL_ARG_VARIANCE, vector_, &batch_statistics_[in_.channels]},
                         {DNNL_ARG_DIFF_SCALE, vector_, b.gradients},
                         {DNNL_ARG_DIFF_SHIFT, vector_, b.gradients + in_.channels}});
  }

 private:
  Cpu& cpu_;
  BatchNorm layer_;
  Dims in_;
  Layout x_;
  Layout vector_;
  std::vector<float> batch_statistics_;
  dnnl::primitive training_;
  dnnl::primitive inference_;
  dnnl::primitive backward_;
};

class ReluKernel final : public Kernel {
 public:
  ReluKernel(Cpu& cpu, const Dims& in) : cpu_(cpu), x_(activations(in)) {
    const auto forward = describe<dnnl::eltwise_forward>(cpu.engine)(
        prop_kind::forward_training, algorithm::eltwise_relu, x_, HEADRACE_SINCE_ONEDNN_3(x_) 0.0F,
        0.0F);
    forward_ = dnnl::primitive(forward);
    backward_ = dnnl::primitive(describe<dnnl::eltwise_backward>(cpu.engine, forward)(
        algorithm::eltwise_relu, x_, x_, HEADRACE_SINCE_ONEDNN_3(x_) 0.0F, 0.0F));
  }

  void forward(const Buffers& b, Mode /*mode*/) override {
    cpu_.run(forward_, {{DNNL_ARG_SRC, x_, b.x}, {DNNL_ARG_DST, x_, b.y}});
  }

  void backward(const Buffers& b) override {
    cpu_.run(
        backward_,
        {{DNNL_ARG_SRC, x_, b.x}, {DNNL_ARG_DIFF_DST, x_, b.dy}, {DNNL_ARG_DIFF_SRC, x_, b.dx}});
  }

 private:
  Cpu& cpu_;
  Layout x_;
  dnnl::primitive forward_;
  dnnl::primitive backward_;
};

class PoolingKernel final : public Kernel {
 public:
  PoolingKernel(Cpu& cpu, algorithm kind, const Sizes& window, const Dims& in, const Dims& out)
      : cpu_(cpu), x_(activations(in)), y_(activations(out)) {
    const Sizes none = {0, 0};
    const auto forward = describe<PoolingForward>(cpu.engine)(prop_kind::forward_training, kind, x_,
                                                              y_, window, window, none, none, none);
    forward_ = dnnl::primitive(forward);
    backward_ = dnnl::primitive(describe<PoolingBackward>(cpu.engine, forward)(
        kind, x_, y_, window, window, none, none, none));
    winners_layout_ = forward.workspace_desc();
    winners_.resize(winners_layout_.get_size());
  }

  void forward(const Buffers& b, Mode /*mode*/) override {
    cpu_.run(forward_, {{DNNL_ARG_SRC, x_, b.x}, {DNNL_ARG_DST, y_, b.y}, winners()});
  }

  void backward(const Buffers& b) override {
    cpu_.run(backward_, {{DNNL_ARG_DIFF_DST, y_, b.dy}, {DNNL_ARG_DIFF_SRC, x_, b.dx}, winners()});
  }

 private:
  Argument winners() { return {DNNL_ARG_WORKSPACE, winners_layout_, winners_.data()}; }

  Cpu& cpu_;
  Layout x_;
  Layout y_;
  Layout winners_layout_;
  std::vector<std::byte> winners_;  // Where each maximum was.
  dnnl::primitive forward_;
  dnnl::primitive backward_;
};

class DenseKernel final : public Kernel {
 public:
  DenseKernel(const Dense& layer, const Dims& in)
      : rows_(in.batch), features_(in.features()), units_(layer.units) {}

  void forward(const Buffers& b, Mode /*mode*/) override {
    for (std::int64_t row = 0; row < rows_; ++row)
      std::copy_n(b.weights + units_ * features_, units_, b.y + row * units_);
    check(dnnl_sgemm('N', 'T', rows_, units_, features_, 1, b.x, features_, b.weights, features_, 1,
                     b.y, units_));
  }

  void backward(const Buffers& b) override {
    check(dnnl_sgemm('T', 'N', units_, features_, rows_, 1, b.dy, units_, b.x, features_, 0,
                     b.gradients, features_));
    float* bias = b.gradients + units_ * features_;
    std::fill_n(bias, units_, 0.0F);
    for (std::int64_t i = 0; i < rows_ * units_; ++i) bias[i % units_] += b.dy[i];
    if (b.dx == nullptr) return;
    check(dnnl_sgemm('N', 'N', rows_, features_, units_, 1, b.dy, units_, b.weights, features_, 0,
                     b.dx, features_));
  }

 private:
  static void check(dnnl_status_t status) {
    dnnl::error::wrap_c_api(status, "a matrix product failed");
  }

  std::int64_t rows_;
  std::int64_t features_;
  std::int64_t units_;
};

class OneDnnBackend final : public Backend {
 public:
  std::string description() const override {
    return absl::StrCat("the CPU, with oneDNN ", dnnl_version()->major, ".", dnnl_version()->minor);
  }
  Device device() const override { return Device::cpu(); }
  Stream stream() const override { return {}; }

  Array allocate(std::size_t count) override { return zeros(count); }
  void write(std::span<const float> values, float* target) override {
    std::ranges::copy(values, target);
  }
  std::vector<float> read(const float* source, std::size_t count) override {
    return {source, source + count};
  }

  std::unique_ptr<Kernel> compile(const Layer& layer, const Dims& input) override {
    return std::visit([&](const auto& kind) { return make(kind, input); }, layer);
  }

  void run(const CrossEntropy& batch) override {
    for (int row = 0; row < batch.rows; ++row) score_row(batch, row);
  }

  void run(const Update& update) override {
    for (std::size_t i = 0; i < update.count; ++i) update_weight(update, i);
  }

 private:
  static std::unique_ptr<Kernel> make(const Embedding& layer, const Dims& in) {
    return std::make_unique<EmbeddingKernel>(layer, in);
  }
  std::unique_ptr<Kernel> make(const Convolution& layer, const Dims& in) {
    return std::make_unique<ConvolutionKernel>(cpu_, layer, in);
  }
  std::unique_ptr<Kernel> make(const BatchNorm& layer, const Dims& in) {
    return std::make_unique<BatchNormKernel>(cpu_, layer, in);
  }
  std::unique_ptr<Kernel> make(const Relu& /*layer*/, const Dims& in) {
    return std::make_unique<ReluKernel>(cpu_, in);
  }
  std::unique_ptr<Kernel> make(const MaxPool& layer, const Dims& in) {
    return std::make_unique<PoolingKernel>(cpu_, algorithm::pooling_max, Sizes(2, layer.size), in,
                                           sizes_of(layer, in).output);
  }
  std::unique_ptr<Kernel> make(const GlobalAveragePool& layer, const Dims& in) {
    return std::make_unique<PoolingKernel>(cpu_, algorithm::pooling_avg_exclude_padding,
                                           Sizes{in.height, in.width}, in,
                                           sizes_of(layer, in).output);
  }
  std::unique_ptr<Kernel> make(const GlobalMaxPool& layer, const Dims& in) {
    return std::make_unique<PoolingKernel>(cpu_, algorithm::pooling_max, Sizes{in.height, in.width},
                                           in, sizes_of(layer, in).output);
  }
  static std::unique_ptr<Kernel> make(const Dense& layer, const Dims& in) {
    return std::make_unique<DenseKernel>(layer, in);
  }

  Cpu cpu_;
};

}  // namespace

std::unique_ptr<Backend> make_onednn_backend() { return std::make_unique<OneDnnBackend>(); }

}  // namespace headrace::train
