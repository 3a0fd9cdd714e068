#include "cuda/tools/train/convolution.h"

#include <algorithm>
#include <array>

#include "core/errors.h"

namespace headrace::train::cudnn {
namespace {

// cuDNN's names for each direction. The functions of the three take their arguments in the same
// order.

struct ForwardCalls {
  using Result = cudnnConvolutionFwdAlgoPerf_t;
  static constexpr const char* kAction = "run a convolution";
  static constexpr int kAlgorithms = CUDNN_CONVOLUTION_FWD_ALGO_COUNT;
  static constexpr auto kWinogradNonfused = CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD_NONFUSED;
  static constexpr auto kGuess = cudnnGetConvolutionForwardAlgorithm_v7;
  static constexpr auto kTime = cudnnFindConvolutionForwardAlgorithmEx;
  static constexpr auto kWorkspace = cudnnGetConvolutionForwardWorkspaceSize;
  static constexpr auto kRun = cudnnConvolutionForward;
};

struct ToDataCalls {
  using Result = cudnnConvolutionBwdDataAlgoPerf_t;
  static constexpr const char* kAction = "find a convolution's input gradients";
  static constexpr int kAlgorithms = CUDNN_CONVOLUTION_BWD_DATA_ALGO_COUNT;
  static constexpr auto kWinogradNonfused = CUDNN_CONVOLUTION_BWD_DATA_ALGO_WINOGRAD_NONFUSED;
  static constexpr auto kGuess = cudnnGetConvolutionBackwardDataAlgorithm_v7;
  static constexpr auto kTime = cudnnFindConvolutionBackwardDataAlgorithmEx;
  static constexpr auto kWorkspace = cudnnGetConvolutionBackwardDataWorkspaceSize;
  static constexpr auto kRun = cudnnConvolutionBackwardData;
};

struct ToWeightsCalls {
  using Result = cudnnConvolutionBwdFilterAlgoPerf_t;
  static constexpr const char* kAction = "find a convolution's weight gradients";
  static constexpr int kAlgorithms = CUDNN_CONVOLUTION_BWD_FILTER_ALGO_COUNT;
  static constexpr auto kWinogradNonfused = CUDNN_CONVOLUTION_BWD_FILTER_ALGO_WINOGRAD_NONFUSED;
  static constexpr auto kGuess = cudnnGetConvolutionBackwardFilterAlgorithm_v7;
  static constexpr auto kTime = cudnnFindConvolutionBackwardFilterAlgorithmEx;
  static constexpr auto kWorkspace = cudnnGetConvolutionBackwardFilterWorkspaceSize;
  static constexpr auto kRun = cudnnConvolutionBackwardFilter;
};

// What a pass reads and writes, each with its descriptor.
template <typename First, typename Second, typename Output>
struct PassOperands {
  First first;
  const void* first_data;
  Second second;
  const void* second_data;
  Output output;
  void* output_data;
};

template <typename First, typename Second, typename Output>
PassOperands(First, const void*, Second, const void*, Output, void*)
    -> PassOperands<First, Second, Output>;

// Chooses the algorithm of one direction. It leaves rubbish in the pass's output.
template <typename Calls, typename Operands>
class AlgorithmSearch {
 public:
  AlgorithmSearch(Gpu& gpu, cudnnConvolutionDescriptor_t convolution, const Operands& operands)
      : gpu_(gpu), convolution_(convolution), operands_(operands) {}

  // Timings differ from run to run, so a run that must repeat goes by cuDNN's guess.
  Algorithm best() {
    for (const Result& result : gpu_.options().repeatable ? guessed() : timed()) {
      if (result.status != CUDNN_STATUS_SUCCESS || !allowed(result.algo)) continue;
      if (gpu_.options().repeatable && result.determinism != CUDNN_DETERMINISTIC) continue;
      check(cudnnSetConvolutionMathType(convolution_, result.mathType), "choose a convolution");
      const std::size_t workspace = std::max(workspace_of(result.algo).value_or(0), result.memory);
      if (gpu_.grow_workspace(workspace)) return {result.algo, result.mathType, workspace};
    }
    internal::fail(Code::kUnavailable, "cuDNN has no algorithm for a convolution within ",
                   gpu_.workspace_size() >> 20, " MiB; lower --batch_size");
  }

 private:
  using Result = Calls::Result;
  using Id = decltype(Result::algo);

  bool allowed(Id algorithm) const {
    return algorithm != Calls::kWinogradNonfused || gpu_.options().winograd_nonfused;
  }

  // Nothing if the algorithm cannot do this convolution.
  std::optional<std::size_t> workspace_of(Id algorithm) const {
    std::size_t size = 0;
    const cudnnStatus_t status =
        Calls::kWorkspace(gpu_.dnn(), operands_.first, operands_.second, convolution_,
                          operands_.output, algorithm, &size);
    return status == CUDNN_STATUS_SUCCESS ? std::optional(size) : std::nullopt;
  }

  // These two list the algorithms, best first.

  std::span<const Result> guessed() {
    int count = 0;
    check(Calls::kGuess(gpu_.dnn(), operands_.first, operands_.second, convolution_,
                        operands_.output, kMostResults, &count, results_.data()),
          "list convolution algorithms");
    return std::span(results_).first(count);
  }

  std::span<const Result> timed() {
    // cuDNN passes over the algorithms that the workspace is too small for.
    for (int number = 0; number < Calls::kAlgorithms; ++number) {
      const auto algorithm = static_cast<Id>(number);
      if (allowed(algorithm)) gpu_.grow_workspace(workspace_of(algorithm).value_or(0));
    }
    int count = 0;
    check(Calls::kTime(gpu_.dnn(), operands_.first, operands_.first_data, operands_.second,
                       operands_.second_data, convolution_, operands_.output, operands_.output_data,
                       kMostResults, &count, results_.data(), gpu_.workspace(),
                       gpu_.workspace_size()),
          "time convolution algorithms");
    return std::span(results_).first(count);
  }

  // An algorithm may be listed with and without tensor cores.
  static constexpr int kMostResults = 2 * Calls::kAlgorithms;

  Gpu& gpu_;
  cudnnConvolutionDescriptor_t convolution_;
  const Operands& operands_;
  std::array<Result, kMostResults> results_{};
};

}  // namespace

Convolver::Convolver(Gpu& gpu, const Convolution& layer, const Dims& in)
    : gpu_(gpu),
      layer_(layer),
      in_(in),
      x_(describe(in, gpu.format())),
      y_(describe(sizes_of(layer, in).output, gpu.format())),
      filter_(describe_filter(layer, in, gpu.format())),
      forward_{describe(layer, gpu.format())},
      to_data_{describe(layer, gpu.format())},
      to_weights_{describe(layer, gpu.format())} {}

template <typename Calls, typename Operands>
void Convolver::run(Direction& direction, const Operands& operands) {
  if (!direction.algorithm) {
    std::optional<Algorithm>& known = gpu_.algorithm_for(Calls::kAction, layer_, in_);
    if (!known)
      known = AlgorithmSearch<Calls, Operands>(gpu_, direction.descriptor.get(), operands).best();
    check(cudnnSetConvolutionMathType(direction.descriptor.get(), known->math),
          "choose a convolution");
    direction.algorithm = known;
  }
  check(Calls::kRun(gpu_.dnn(), &kOne, operands.first, operands.first_data, operands.second,
                    operands.second_data, direction.descriptor.get(),
                    static_cast<decltype(Calls::Result::algo)>(direction.algorithm->id),
                    gpu_.workspace(), direction.algorithm->workspace, &kZero, operands.output,
                    operands.output_data),
        Calls::kAction);
}

void Convolver::forward(const Buffers& b, Mode /*mode*/) {
  run<ForwardCalls>(forward_, PassOperands{x_.get(), b.x, filter_.get(), b.weights, y_.get(), b.y});
}

void Convolver::backward(const Buffers& b) {
  if (b.gradients != nullptr) {
    run<ToWeightsCalls>(to_weights_,
                        PassOperands{x_.get(), b.x, y_.get(), b.dy, filter_.get(), b.gradients});
  }
  if (b.dx != nullptr) {
    run<ToDataCalls>(to_data_,
                     PassOperands{filter_.get(), b.weights, y_.get(), b.dy, x_.get(), b.dx});
  }
}

}  // namespace headrace::train::cudnn
