// What saving, restoring and a global shuffle cost.
#include <benchmark/benchmark.h>
#include <malloc.h>

#include <chrono>

#include "headrace/headrace.h"
#include "plan/checkpoint.h"

namespace headrace::bench {
namespace {

constexpr std::int64_t kBillion = 1'000'000'000;

// After every step, with the pipeline reading ahead.
void save(benchmark::State& state) {
  const auto images = Tensor(std::vector<std::uint8_t>(60'000 * 28 * 28)).reshape({-1, 28, 28});
  const Element data = Element::tuple({images, std::vector<std::int64_t>(60'000)});
  Iterator iterator =
      Dataset::from_tensor_slices(data).shuffle(10'000).repeat().batch(32).prefetch().iterator();
  while (state.KeepRunning()) {
    iterator.next();
    const auto start = std::chrono::steady_clock::now();
    const std::string checkpoint = iterator.save();
    state.SetIterationTime(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    state.counters["bytes"] = static_cast<double>(checkpoint.size());
  }
}

// Up to the end of the first batch.
void restore(benchmark::State& state) {
  double calls = 0;
  const auto count = [&](const Element& element) {
    ++calls;
    return element;
  };
  const Dataset batches = Dataset::range(kBillion).shuffle().map(count).batch(256);
  // Reading that far would take minutes. A prefetch saves such a position in just this form.
  internal::Checkpoint far = internal::decode(batches.iterator().save());
  far.position.skip = 900'000'000;
  const std::string checkpoint = internal::encode(far);
  while (state.KeepRunning()) batches.iterator(checkpoint).next();
  state.counters["calls"] = benchmark::Counter(calls, benchmark::Counter::kAvgIterations);
}

void global_shuffle(benchmark::State& state) {
  const auto heap_bytes = [] {
    return static_cast<double>(mallinfo2().uordblks + mallinfo2().hblkhd);
  };
  const double before = heap_bytes();
  Iterator iterator = Dataset::range(kBillion).shuffle().repeat().batch(256).iterator();
  for (Element batch; state.KeepRunning();) iterator.next(batch);
  state.counters["heap_bytes"] = heap_bytes() - before;
  state.SetItemsProcessed(256 * state.iterations());
}

BENCHMARK(save)->Iterations(100'000)->UseManualTime()->Unit(benchmark::kMicrosecond);
BENCHMARK(restore)->Unit(benchmark::kMicrosecond);
BENCHMARK(global_shuffle)->Unit(benchmark::kMicrosecond);

}  // namespace
}  // namespace headrace::bench
