// Batches of 64 uint8 photos through to_device, beside bare copies from one pinned buffer.
#include "bench/turns.h"
#include "cuda/runtime.h"
#include "headrace/headrace.h"

namespace headrace::bench {
namespace {

void staging(benchmark::State& state) {
  const Device device = Device::best();
  if (device.is_cpu()) return state.SkipWithError("there is no GPU");

  constexpr std::int64_t kBatches = 1000;
  constexpr std::size_t kBatchBytes = std::size_t{64} * 224 * 224 * 3;
  const cuda::OwnedStream stream = cuda::make_stream();
  const auto bytes_once_done = [&] {
    cuda::check(cudaStreamSynchronize(stream.get()), "wait for the copies");
    return static_cast<double>(kBatches * kBatchBytes);
  };

  const cuda::PinnedMemory source = cuda::allocate_pinned(kBatchBytes);
  const cuda::DeviceMemory target = cuda::allocate_device(kBatchBytes);
  const auto run_bare = [&] {
    for (std::int64_t i = 0; i < kBatches; ++i) {
      cuda::check(cudaMemcpyAsync(target.get(), source.get(), kBatchBytes, cudaMemcpyHostToDevice,
                                  stream.get()),
                  "copy");
    }
    return bytes_once_done();
  };

  // The cast changes nothing, but has the pool fill each batch, as it would after decoding.
  const Tensor photos = Tensor::build<std::uint8_t>(
      {256, 224, 224, 3}, [](std::span<std::uint8_t> out) { std::ranges::fill(out, 1); });
  const Dataset pipeline = Dataset::from_tensor_slices(photos)
                               .repeat()
                               .map(ops::cast(DType::kUInt8))
                               .batch(64)
                               .take(kBatches)
                               .to_device(device, {.stream = stream.get()});
  const auto run_pipeline = [&] {
    for (const Element& batch : pipeline) benchmark::DoNotOptimize(batch);
    return bytes_once_done();
  };
  auto rates = take_turns(state, {{"bare_bytes", run_bare}, {"headrace_bytes", run_pipeline}});
  state.counters["share_of_bare"] = rates["headrace_bytes"] / rates["bare_bytes"];
}

BENCHMARK(staging)->Apply(seven_turns);

}  // namespace
}  // namespace headrace::bench
