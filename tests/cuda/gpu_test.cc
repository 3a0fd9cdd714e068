#include <chrono>
#include <thread>

#include "cuda/runtime.h"
#include "tests/cuda/normalize_cases.h"
#include "tests/support/helpers.h"

namespace headrace::testing {
namespace {

// Holds a stream up, so that the host and the copy stream run far ahead of it.
void delay(cudaStream_t stream) {
  const auto sleep = [](void* /*data*/) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  };
  cuda::check(cudaLaunchHostFunc(stream, sleep, nullptr), "delay a stream");
}

TEST(GpuStaging, DeliversEveryValueToADelayedStream) {
  SKIP_WITHOUT_GPU();
  constexpr std::int64_t kCount = 4'000'000;
  const cuda::OwnedStream own = cuda::make_stream();
  const cuda::PinnedMemory result = cuda::allocate_pinned(kCount * sizeof(std::int64_t));
  const std::span values(static_cast<std::int64_t*>(result.get()), kCount);
  const Dataset batches = Dataset::range(kCount).batch(65'000);
  for (cudaStream_t stream : {own.get(), cudaStream_t{}, cudaStreamPerThread}) {
    for (const ToDeviceOptions& options :
         {ToDeviceOptions{.stream = stream},
          {.stream = stream, .buffer_size = 8, .memory_limit = 1 << 20}}) {
      std::ranges::fill(values, -1);
      std::vector<Element> held;
      std::int64_t* out = values.data();
      for (const Element& batch : batches.with_options({.optimize = !options.memory_limit})
                                      .to_device(Device::best(), options)) {
        const Tensor& tensor = batch.tensor();
        delay(stream);
        cuda::check(cudaMemcpyAsync(out, tensor.raw_data(), tensor.nbytes(), cudaMemcpyDeviceToHost,
                                    stream),
                    "copy back");
        out += tensor.shape()[0];
        if (!options.memory_limit && held.size() < 5) held.push_back(batch);
      }
      cuda::check(cudaStreamSynchronize(stream), "finish");
      EXPECT_TRUE(std::ranges::equal(values, ints(batches)));
    }
  }
}

TEST(GpuStaging, NormalizesAsTheHostDoes) {
  SKIP_WITHOUT_GPU();
  for (const auto& [batches, op] : normalize_cases()) {
    std::string seen;
    for (const Element& batch : batches.to_device(Device::best()).map(op.on(0)).map(op.on(2))) {
      for (const Tensor& tensor : batch.tensors()) {
        std::string bytes(tensor.nbytes(), '\0');
        cuda::check(
            cudaMemcpy(bytes.data(), tensor.raw_data(), bytes.size(), cudaMemcpyDeviceToHost),
            "copy back");
        seen += bytes;
      }
    }
    EXPECT_TRUE(seen == bytes_of(batches.map(op.on(0)).map(op.on(2)))) << op.operation()->name();
  }
}

TEST(GpuStaging, RunsBesideAGraphCapture) {
  SKIP_WITHOUT_GPU();
  std::atomic<std::int64_t> calls = 0;
  std::atomic<std::int64_t> capturing = 0;
  const auto growing = [&](const Element& element) {
    if (value_of(element) > 0) await(capturing, 1);
    return Tensor(Ints(std::size_t{1000} << value_of(element)));
  };
  Iterator iterator = counting_stream(6, &calls)
                          .map(growing)
                          .to_device(Device::best(), {.buffer_size = 8})
                          .iterator();
  const Element first = next_of(iterator);
  const cuda::OwnedStream stream = cuda::make_stream();
  ASSERT_EQ(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal), cudaSuccess);
  ++capturing;
  capturing.notify_all();
  await(calls, 7);
  cudaGraph_t graph = nullptr;
  EXPECT_EQ(cudaStreamEndCapture(stream.get(), &graph), cudaSuccess);
  cudaGraphDestroy(graph);
  EXPECT_EQ(std::ranges::distance(iterator.begin(), iterator.end()), 5);
}

}  // namespace
}  // namespace headrace::testing
