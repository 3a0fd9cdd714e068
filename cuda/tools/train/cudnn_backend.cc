#include "cuda/tools/train/cudnn_backend.h"

#include "core/errors.h"
#include "cuda/tools/train/gpu.h"
#include "cuda/tools/train/kernels.h"

namespace headrace::train {
namespace {

using cuda::check;

// Runs `work` itself once, so that the libraries load what they need and the convolutions choose
// their algorithms, and from then on as a graph.
class Recording {
 public:
  Recording(const Gpu& gpu, std::function<void()> work) : gpu_(gpu), work_(std::move(work)) {}

  void run() {
    if (!std::exchange(has_run_, true)) return work_();
    if (graph_ == nullptr || workspace_size_ != gpu_.workspace_size()) capture();
    check(cudaGraphLaunch(graph_.get(), gpu_.stream()), "launch a CUDA graph");
  }

 private:
  using OwnedGraph = std::unique_ptr<CUgraph_st, cuda::Destroy<cudaGraphDestroy>>;

  // The mode leaves the pipeline's threads free to allocate meanwhile.
  void capture() {
    check(cudaStreamBeginCapture(gpu_.stream(), cudaStreamCaptureModeThreadLocal),
          "capture the step");
    cudaGraph_t captured = nullptr;
    try {
      work_();
    } catch (...) {
      cudaStreamEndCapture(gpu_.stream(), &captured);
      const OwnedGraph discarded(captured);
      throw;
    }
    check(cudaStreamEndCapture(gpu_.stream(), &captured), "capture the step");
    const OwnedGraph owned(captured);
    cudaGraphExec_t executable = nullptr;
    check(cudaGraphInstantiateWithFlags(&executable, captured, 0), "make a CUDA graph");
    graph_.reset(executable);
    workspace_size_ = gpu_.workspace_size();
  }

  const Gpu& gpu_;
  std::function<void()> work_;
  bool has_run_ = false;
  std::size_t workspace_size_ = 0;  // At the capture. If it has grown since, it has moved.
  std::unique_ptr<CUgraphExec_st, cuda::Destroy<cudaGraphExecDestroy>> graph_;
};

class CudnnBackend final : public Backend {
 public:
  CudnnBackend(Device device, const BackendOptions& options)
      : Backend(options), device_(device), gpu_(device, options) {
    charge(gpu_.workspace_size());
  }

  std::string description() const override {
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, device_.index()), "identify the GPU");
    return absl::StrCat(device_.name(), " (", properties.name, "), with cuDNN ",
                        cudnnGetVersion() / 10000, ".", cudnnGetVersion() / 100 % 100);
  }
  Device device() const override { return device_; }
  Stream stream() const override { return gpu_.stream(); }

  std::size_t capacity() const override {
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaSetDevice(device_.index()), "select the GPU");
    check(cudaMemGetInfo(&free, &total), "measure the GPU's memory");
    return free + allocated();
  }

  void offer_workspace(std::size_t bytes) override { gpu_.offer_workspace(bytes); }

  void copy(const void* source, void* target, std::size_t bytes) override {
    if (bytes == 0) return;
    check(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDefault, gpu_.stream()),
          "copy to or from the GPU");
  }

  void finish() override { check(cudaStreamSynchronize(gpu_.stream()), "run on the GPU"); }

  // If it fails, or has been done before, copies work all the same.
  void connect(Device other) override {
    check(cudaSetDevice(device_.index()), "select the GPU");
    if (cudaDeviceEnablePeerAccess(other.index(), 0) != cudaSuccess) cudaGetLastError();
  }

  std::unique_ptr<Kernel> compile(const LibraryLayer& layer, const Dims& input) override {
    return make_library_kernel(gpu_, layer, input);
  }

  void run(const Job& job) override {
    check(launch(job, format().half, gpu_.stream()), "launch a kernel");
  }

  std::function<void()> record(std::function<void()> work) override {
    return [recording = std::make_shared<Recording>(gpu_, std::move(work))] { recording->run(); };
  }

 private:
  Array zeros(std::size_t bytes) override { return gpu_.zeros(bytes); }

  Device device_;
  Gpu gpu_;
};

}  // namespace

std::unique_ptr<Backend> make_cudnn_backend(Device device, const BackendOptions& options) {
  return std::make_unique<CudnnBackend>(device, options);
}

}  // namespace headrace::train
