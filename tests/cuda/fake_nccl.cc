// See fake_libraries.h. A group's sum is made when the group ends, after all that its streams hold.
#include <nccl.h>

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "tests/cuda/fake_runtime.h"

namespace {

struct Part {
  std::span<const float> given;
  float* result;
  cudaStream_t stream;
};

thread_local std::vector<Part> group;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
struct ncclComm {};

ncclResult_t ncclCommInitAll(ncclComm_t* communicators, int count, const int* /*devices*/) {
  std::generate_n(communicators, count, [] { return new ncclComm; });
  return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t communicator) {
  delete communicator;
  return ncclSuccess;
}

ncclResult_t ncclGroupStart() { return ncclSuccess; }

ncclResult_t ncclAllReduce(const void* given, void* result, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t /*communicator*/, cudaStream_t stream) {
  if (type != ncclFloat32 || op != ncclSum) return ncclInvalidArgument;
  headrace::testing::fake::expect_on_device(given, count * sizeof(float), "a part of a sum");
  group.push_back({{static_cast<const float*>(given), count}, static_cast<float*>(result), stream});
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  const std::vector<Part> parts = std::exchange(group, {});
  std::vector<float> sum(parts.front().given.size());
  for (const Part& part : parts) {
    cudaStreamSynchronize(part.stream);
    std::ranges::transform(sum, part.given, sum.begin(), std::plus());
  }
  for (const Part& part : parts) std::ranges::copy(sum, part.result);
  return ncclSuccess;
}
// NOLINTEND(readability-identifier-naming)
