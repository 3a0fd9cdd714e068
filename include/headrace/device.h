// Where tensors live, and the CUDA streams that use them.
#pragma once

#include <string>
#include <string_view>

namespace headrace::internal {
class Accelerator;
}

#pragma GCC visibility push(default)
namespace headrace {

// A CUDA stream, held without CUDA's headers. It does not own the stream.
class Stream {
 public:
  // The legacy default stream.
  Stream() = default;

  // Wraps a cudaStream_t.
  Stream(void* handle) : handle_(handle) {}

  void* handle() const { return handle_; }
  bool operator==(const Stream&) const = default;

 private:
  void* handle_ = nullptr;
};

// Where a tensor's values live: the host, or one GPU. Cheap to copy, and safe on any thread.
class Device {
 public:
  // The host.
  Device() = default;
  static Device cpu() { return {}; }

  // These three need the target headrace::headrace, which knows what was built.

  // The calling thread's current GPU, or the host if there is no usable GPU. Under torchrun, Open
  // MPI or Slurm, the ranks of a host take its GPUs in turn, unless they have left the first, and
  // this makes that GPU the thread's current one.
  static Device best();

  // GPU `index`, or by default the calling thread's current one. Throws if it cannot be used.
  static Device cuda(int index = -1);

  // Reads "cpu", "cuda" or "cuda:1". Throws on anything else, or if the GPU cannot be used.
  static Device parse(std::string_view name);

  bool is_cpu() const { return accelerator_ == nullptr; }

  // The GPU's number, or 0 for the host.
  int index() const;

  // "cpu" or, for instance, "cuda:0".
  std::string name() const;

  bool operator==(const Device&) const = default;

 private:
  friend class internal::Accelerator;

  const internal::Accelerator* accelerator_ = nullptr;  // Lives as long as the process.
};

}  // namespace headrace
#pragma GCC visibility pop
