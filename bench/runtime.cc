// What the runtime costs, and how it shares the cores.
#include <thread>

#include "bench/turns.h"
#include "core/system/clocks.h"
#include "core/system/process.h"
#include "headrace/headrace.h"
#include "plan/iterator_impl.h"

namespace headrace::bench {
namespace {

using namespace internal;

void compute_for(Seconds time) {
  for (const Seconds start = thread_cpu_time(); thread_cpu_time() < start + time;) {
  }
}

// The slices workload, with the stopwatch and the counters on and off.
void cost_of_statistics(benchmark::State& state) {
  const auto zeros = [](const Shape& shape) {
    return Tensor::build<std::uint8_t>(shape, [](auto out) { std::ranges::fill(out, 0); });
  };
  const Dataset slices =
      Dataset::from_tensor_slices(Element::tuple({zeros({60'000, 28, 28}), zeros({60'000, 8})}))
          .shuffle(10'000)
          .repeat()
          .batch(32)
          .prefetch();
  const auto read = [&](bool timed) {
    constexpr int kBatches = 20'000;
    IteratorImpl run(Node::of(slices), 0, Activity::kReading, timed);
    Element batch;
    for (int i = 0; i < kBatches; ++i) run.next(batch);
    return 32.0 * kBatches;
  };
  auto rates =
      take_turns(state, {{"off", [&] { return read(false); }}, {"on", [&] { return read(true); }}});
  state.counters["cost_percent"] = 100 * (1 - rates["on"] / rates["off"]);
}

BENCHMARK(cost_of_statistics)->Iterations(151)->UseRealTime()->Unit(benchmark::kMillisecond);

// A pipeline with every kind of thread, whose loop has stopped asking.
void idle_pipeline(benchmark::State& state) {
  const auto same = [](const Element& element) { return element; };
  const auto numbers = [](const Element& /*element*/) { return Dataset::range(INT64_MAX); };
  Iterator iterator = Dataset::range(8)
                          .interleave(numbers, {.num_parallel_calls = kAutotune})
                          .map(same, {.num_parallel_calls = 16, .blocking = true})
                          .map(ops::cast(DType::kFloat32))
                          .batch(32)
                          .prefetch()
                          .iterator();
  for (int i = 0; i < 1000; ++i) iterator.next();
  std::this_thread::sleep_for(std::chrono::seconds(1));
  const Seconds start = now();
  const Seconds cpu = process_cpu_time();
  while (state.KeepRunning()) std::this_thread::sleep_for(std::chrono::milliseconds(300));
  state.counters["percent_of_a_core"] = 100 * (process_cpu_time() - cpu) / (now() - start);
}

BENCHMARK(idle_pipeline)->Apply(seven_turns);

// One element in 50 costs 20 times the rest, beside elements that all cost the mean.
void slow_elements(benchmark::State& state) {
  const auto read = [](Seconds usual, Seconds rare) {
    const auto work = [=](std::int64_t index) {
      compute_for(index % 50 == 0 ? rare : usual);
      return index;
    };
    const std::int64_t count = std::int64_t{2500} * allowance().cores;
    for (const Element& element : Dataset::from_indexable(count, work, {kAutotune})) {
      benchmark::DoNotOptimize(element.tensors().data());
    }
    return static_cast<double>(count);
  };
  auto rates = take_turns(state, {{"even", [&] { return read(690e-6, 690e-6); }},
                                  {"uneven", [&] { return read(500e-6, 10e-3); }}});
  state.counters["share_of_even"] = rates["uneven"] / rates["even"];
}

BENCHMARK(slow_elements)->Apply(seven_turns);

// Two pipelines that could each use every core. One's elements cost 25 times the other's.
void fair_shares(benchmark::State& state) {
  std::atomic<Seconds> light = 0;
  std::atomic<Seconds> heavy = 0;
  const auto read = [](const std::stop_token& stop, Seconds cost, std::atomic<Seconds>* total) {
    const auto work = [=](std::int64_t index) {
      compute_for(cost);
      *total += cost;
      return index;
    };
    Iterator iterator = Dataset::from_indexable(INT64_MAX, work, {kAutotune}).batch(32).iterator();
    while (!stop.stop_requested()) iterator.next();
  };
  const std::jthread first(read, 200e-6, &light);
  const std::jthread second(read, 5e-3, &heavy);
  while (state.KeepRunning()) std::this_thread::sleep_for(std::chrono::milliseconds(500));
  state.counters["share_of_the_light_one"] = light / (light + heavy);
}

BENCHMARK(fair_shares)->Apply(seven_turns);

}  // namespace
}  // namespace headrace::bench
