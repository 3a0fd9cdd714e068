#include "tools/train/backend/onednn_backend.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "core/memory/aligned.h"
#include "core/system/process.h"
#include "tools/train/backend/cpu_jobs.h"
#include "tools/train/backend/onednn.h"

namespace headrace::train {
namespace {

using namespace onednn;
using dnnl::algorithm;
using dnnl::prop_kind;

Array host_zeros(std::size_t bytes) {
  const std::shared_ptr<std::byte[]> memory = internal::allocate_host(bytes);
  std::memset(memory.get(), 0, bytes);
  return memory;
}

const float* as_floats(const void* values) { return static_cast<const float*>(values); }
float* as_floats(void* values) { return static_cast<float*>(values); }

// One of a convolution's three passes, and the blocked layout of weights that it is fastest with.
// The passes of all layers take turns with the Cpu's one buffer for those.
struct ConvolutionPass {
  ConvolutionPass(Cpu& cpu, const dnnl::primitive_desc& description, const Layout& layout)
      : primitive(description), blocked(layout) {
    cpu.reserve_scratch(blocked.get_size());
  }

  dnnl::primitive primitive;
  Layout blocked;
  dnnl::reorder reorder;  // Each pass only ever loads its weights, or only ever stores.
};

class ConvolutionKernel final : public Kernel {
 public:
  ConvolutionKernel(Cpu& cpu, const Convolution& layer, const Dims& in)
      : cpu_(cpu), x_(cpu.activations(in)), y_(cpu.activations(sizes_of(layer, in).output)) {
    const Window& window = layer.window;
    const Sizes filter = {layer.filters, in.channels, window.height, window.width};
    const Sizes stride(2, window.stride);
    const Sizes pad = {window.pad_height, window.pad_width};
    const Layout any = layout_of(filter, Tag::any);
    const auto direct = algorithm::convolution_direct;
    const auto forward = describe<dnnl::convolution_forward>(cpu.engine)(
        prop_kind::forward_training, direct, x_, any, y_, stride, pad, pad);
    const auto to_data = describe<dnnl::convolution_backward_data>(cpu.engine, forward)(
        direct, x_, any, y_, stride, pad, pad);
    const auto to_weights = describe<dnnl::convolution_backward_weights>(cpu.engine, forward)(
        direct, x_, any, y_, stride, pad, pad);
    plain_ = layout_of(filter, cpu.planar ? Tag::oihw : Tag::ohwi);
    passes_.emplace_back(cpu, forward, forward.weights_desc());
    passes_.emplace_back(cpu, to_data, to_data.weights_desc());
    passes_.emplace_back(cpu, to_weights, to_weights.diff_weights_desc());
  }

  void forward(const Buffers& b, Mode /*mode*/) override {
    ConvolutionPass& pass = passes_[kForward];
    cpu_.run(pass.primitive,
             {{DNNL_ARG_SRC, x_, b.x}, load(pass, b.weights), {DNNL_ARG_DST, y_, b.y}});
  }

  void backward(const Buffers& b) override {
    const Argument dy{DNNL_ARG_DIFF_DST, y_, b.dy};
    if (b.gradients != nullptr) {
      ConvolutionPass& pass = passes_[kToWeights];
      cpu_.run(
          pass.primitive,
          {{DNNL_ARG_SRC, x_, b.x}, dy, {DNNL_ARG_DIFF_WEIGHTS, pass.blocked, cpu_.scratch.get()}});
      reorder(pass, pass.blocked, cpu_.scratch.get(), plain_, b.gradients);
    }
    if (b.dx == nullptr) return;
    ConvolutionPass& pass = passes_[kToData];
    cpu_.run(pass.primitive, {dy, load(pass, b.weights), {DNNL_ARG_DIFF_SRC, x_, b.dx}});
  }

 private:
  enum : std::uint8_t { kForward, kToData, kToWeights };

  Argument load(ConvolutionPass& pass, const void* weights) {
    reorder(pass, plain_, weights, pass.blocked, cpu_.scratch.get());
    return {DNNL_ARG_WEIGHTS, pass.blocked, cpu_.scratch.get()};
  }

  void reorder(ConvolutionPass& pass, const Layout& from, const void* source, const Layout& to,
               void* target) {
    if (!pass.reorder) pass.reorder = dnnl::reorder({cpu_.engine, from, cpu_.engine, to});
    cpu_.run(pass.reorder, {{DNNL_ARG_FROM, from, source}, {DNNL_ARG_TO, to, target}});
  }

  Cpu& cpu_;
  Layout x_;
  Layout y_;
  Layout plain_;
  std::vector<ConvolutionPass> passes_;
};

class BatchNormKernel final : public Kernel {
 public:
  BatchNormKernel(Cpu& cpu, const BatchNorm& layer, const Dims& in)
      : cpu_(cpu),
        layer_(layer),
        in_(in),
        x_(cpu.activations(in)),
        vector_(layout_of({in.channels}, Tag::x)),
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
              {DNNL_ARG_SHIFT, vector_, as_floats(b.weights) + in_.channels},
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
    // oneDNN 2 demands the shift here and oneDNN 3 refuses it. An empty layout leaves it out.
    const Layout shift = DNNL_VERSION_MAJOR >= 3 ? Layout() : vector_;
    cpu_.run(backward_, {{DNNL_ARG_SRC, x_, b.x},
                         {DNNL_ARG_DIFF_DST, x_, b.dy},
                         {DNNL_ARG_DIFF_SRC, x_, b.dx},
                         {DNNL_ARG_SCALE, vector_, b.weights},
                         {DNNL_ARG_SHIFT, shift, as_floats(b.weights) + in_.channels},
                         {DNNL_ARG_MEAN, vector_, batch_statistics_.data()},
                         {DNNL_ARG_VARIANCE, vector_, &batch_statistics_[in_.channels]},
                         {DNNL_ARG_DIFF_SCALE, vector_, b.gradients},
                         {DNNL_ARG_DIFF_SHIFT, vector_, as_floats(b.gradients) + in_.channels}});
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

class PoolingKernel final : public Kernel {
 public:
  PoolingKernel(Cpu& cpu, const Pooling& layer, const Dims& in)
      : cpu_(cpu), x_(cpu.activations(in)), y_(cpu.activations(sizes_of(layer, in).output)) {
    const auto kind = layer.kind == Pooling::Kind::kMax ? algorithm::pooling_max
                                                        : algorithm::pooling_avg_exclude_padding;
    const Window window = layer.window.over(in);
    const Sizes size = {window.height, window.width};
    const Sizes stride(2, window.stride);
    const Sizes dilation = {0, 0};
    const Sizes pad = {window.pad_height, window.pad_width};
    const auto forward = describe<PoolingForward>(cpu.engine)(prop_kind::forward_training, kind, x_,
                                                              y_, stride, size, dilation, pad, pad);
    forward_ = dnnl::primitive(forward);
    backward_ = dnnl::primitive(describe<PoolingBackward>(cpu.engine, forward)(
        kind, x_, y_, stride, size, dilation, pad, pad));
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
  DenseKernel(Cpu& /*cpu*/, const Dense& layer, const Dims& in)
      : rows_(in.batch), features_(in.features()), units_(layer.units) {}

  void forward(const Buffers& b, Mode /*mode*/) override {
    multiply('N', 'T', rows_, units_, features_, b.x, b.weights, b.y);
  }

  void backward(const Buffers& b) override {
    if (b.gradients != nullptr)
      multiply('T', 'N', units_, features_, rows_, b.dy, b.x, b.gradients);
    if (b.dx != nullptr) multiply('N', 'N', rows_, features_, units_, b.dy, b.weights, b.dx);
  }

 private:
  // c[m, n] = op_a(a)[m, k] * op_b(b)[k, n], for densely packed matrices.
  static void multiply(char op_a, char op_b, int m, int n, int k, const void* a, const void* b,
                       void* c) {
    dnnl::error::wrap_c_api(dnnl_sgemm(op_a, op_b, m, n, k, 1, as_floats(a), op_a == 'N' ? k : m,
                                       as_floats(b), op_b == 'N' ? n : k, 0, as_floats(c), n),
                            "a matrix product failed");
  }

  int rows_;
  int features_;
  int units_;
};

// oneDNN has no float16 on most processors. This stores float16 and computes in float32, as tensor
// cores do, so that mixed precision behaves as on a GPU. It is slower than float32.
class HalfKernel final : public Kernel {
 public:
  HalfKernel(std::unique_ptr<Kernel> kernel, const Layer& layer, const Dims& in)
      : kernel_(std::move(kernel)),
        inputs_(in.count()),
        outputs_(sizes_of(layer, in).output.count()),
        weights_(multiplies_matrices(layer) ? sizes_of(layer, in).weights : 0) {}

  void forward(const Buffers& b, Mode mode) override {
    const Wide x(b.x, inputs_);
    const Wide weights(b.weights, weights_);
    const Wide y(b.y, outputs_);
    kernel_->forward(
        {.x = x.get(), .y = y.get(), .weights = weights.get(), .statistics = b.statistics}, mode);
    y.store();
  }

  void backward(const Buffers& b) override {
    const Wide x(b.x, inputs_);
    const Wide dy(b.dy, outputs_);
    const Wide weights(b.weights, weights_);
    const Wide dx(b.dx, inputs_);
    const Wide gradients(b.gradients, weights_);
    kernel_->backward(
        {x.get(), nullptr, dx.get(), dy.get(), weights.get(), gradients.get(), b.statistics});
    dx.store();
    gradients.store();
  }

 private:
  // A float32 copy of `count` float16 values. With none, it stands for the array as it is.
  class Wide {
   public:
    Wide(const void* halves, std::size_t count)
        : halves_(const_cast<void*>(halves)),
          count_(halves != nullptr ? static_cast<int>(count) : 0),
          copy_(internal::allocate_host(count_ * sizeof(float))) {
      run_on_cpu(Widen{count_, halves_, as_floats(copy_.get()), {}}, true);
    }

    void* get() const { return count_ > 0 ? copy_.get() : halves_; }
    void store() const { run_on_cpu(Narrow{count_, as_floats(copy_.get()), halves_, {}}, true); }

   private:
    void* halves_;
    int count_;
    internal::HostMemory copy_;
  };

  std::unique_ptr<Kernel> kernel_;
  std::size_t inputs_;
  std::size_t outputs_;
  std::size_t weights_;
};

class OneDnnBackend final : public Backend {
 public:
  explicit OneDnnBackend(const BackendOptions& options)
      : Backend(options), cpu_{options.format.planar} {}

  std::string description() const override {
    return absl::StrCat("the CPU, with oneDNN ", dnnl_version()->major, ".", dnnl_version()->minor);
  }
  Device device() const override { return Device::cpu(); }
  Stream stream() const override { return {}; }
  std::size_t capacity() const override { return internal::allowance().memory; }

  void copy(const void* source, void* target, std::size_t bytes) override {
    if (bytes > 0) std::memcpy(target, source, bytes);
  }
  void finish() override {}

  std::unique_ptr<Kernel> compile(const LibraryLayer& layer, const Dims& input) override {
    auto kernel = make_one_of<ConvolutionKernel, DenseKernel, BatchNormKernel, PoolingKernel>(
        cpu_, layer, input);
    if (!format().half) return kernel;
    return std::make_unique<HalfKernel>(
        std::move(kernel), std::visit([](const auto& kind) { return Layer(kind); }, layer), input);
  }

  void run(const Job& job) override { run_on_cpu(job, format().half); }

 private:
  Array zeros(std::size_t bytes) override { return host_zeros(bytes); }

  Cpu cpu_;
};

}  // namespace

std::unique_ptr<Backend> make_onednn_backend(const BackendOptions& options) {
  return std::make_unique<OneDnnBackend>(options);
}

}  // namespace headrace::train
