#include <nccl.h>

#include <mutex>

#include "core/errors.h"
#include "cuda/runtime.h"
#include "tools/train/backend/backend.h"

namespace headrace::train {
namespace {

void check(ncclResult_t status, std::string_view action) {
  if (status == ncclSuccess) return;
  internal::fail(Code::kUnavailable, "cannot ", action, ": ", ncclGetErrorString(status),
                 "; NCCL_DEBUG=WARN says more");
}

struct Rank {
  std::unique_ptr<ncclComm, cuda::Destroy<ncclCommDestroy>> communicator;
  cudaStream_t stream;
};

}  // namespace

AllReduce make_nccl(std::span<const std::unique_ptr<Backend>> backends) {
  std::vector<int> devices;
  for (const auto& backend : backends) devices.push_back(backend->device().index());
  std::vector<ncclComm_t> communicators(devices.size());
  check(ncclCommInitAll(communicators.data(), static_cast<int>(devices.size()), devices.data()),
        "start NCCL");
  const auto ranks = std::make_shared<std::vector<Rank>>(devices.size());
  for (std::size_t i = 0; i < devices.size(); ++i) {
    (*ranks)[i].communicator.reset(communicators[i]);
    (*ranks)[i].stream = static_cast<cudaStream_t>(backends[i]->stream().handle());
  }
  // Outside a group, the first rank's call could wait for ever for the others'.
  return [ranks](std::span<float* const> arrays, std::size_t count) {
    const std::scoped_lock no_allocations(cuda::allocation_gate());
    check(ncclGroupStart(), "sum the gradients");
    ncclResult_t status = ncclSuccess;
    for (std::size_t i = 0; i < ranks->size() && status == ncclSuccess; ++i) {
      const Rank& rank = (*ranks)[i];
      status = ncclAllReduce(arrays[i], arrays[i], count, ncclFloat32, ncclSum,
                             rank.communicator.get(), rank.stream);
    }
    const ncclResult_t ended = ncclGroupEnd();
    check(status != ncclSuccess ? status : ended, "sum the gradients");
  };
}

}  // namespace headrace::train
