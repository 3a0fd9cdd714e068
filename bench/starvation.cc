// The cases of `headrace starve`, and how well and how soon the tuner does on them.
#include <benchmark/benchmark.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "headrace/ops.h"
#include "tools/starve/report.h"

namespace headrace::bench {
namespace {

using namespace starve;

void once(benchmark::internal::Benchmark* benchmark) {
  benchmark->Iterations(1)->UseRealTime()->Unit(benchmark::kSecond);
}

void starvation(benchmark::State& state, const std::string& name) {
  const std::unique_ptr<Consumer> consumer = make_consumer(Device::best());
  const Case work = make_case(name);
  state.SetLabel(consumer->description());
  while (state.KeepRunning()) {
    for (const std::string& feeder : feeder_names(consumer->device())) {
      const auto make = [&] { return make_feeder(feeder, work, *consumer); };
      const Measurement measured = measure(make, *consumer, {work.step, 1, 2});
      for (const Column& column : columns()) {
        state.counters[absl::StrCat(feeder, ".", column.key)] = column.of(measured);
      }
    }
  }
}

BENCHMARK_CAPTURE(starvation, classic, "classic")->Apply(once);
BENCHMARK_CAPTURE(starvation, latency, "latency")->Apply(once);
BENCHMARK_CAPTURE(starvation, bursts, "bursts")->Apply(once);
BENCHMARK_CAPTURE(starvation, large, "large")->Apply(once);

// Hands on another feeder's batches, so that it outlasts a measurement.
class Borrowed final : public Feeder {
 public:
  explicit Borrowed(Feeder& feeder) : feeder_(feeder) {}
  Tensor next() override { return feeder_.next(); }

 private:
  Feeder& feeder_;
};

// The step is at first 20 times as long, for long enough that the tuner takes nearly all away.
void change_of_pace(benchmark::State& state, const std::string& name) {
  const std::unique_ptr<Consumer> consumer = make_consumer(Device::best());
  const Case work = make_case(name);
  while (state.KeepRunning()) {
    const std::unique_ptr<Feeder> feeder = make_feeder("headrace", work, *consumer);
    const auto same = [&] { return std::make_unique<Borrowed>(*feeder); };
    measure(same, *consumer, {20 * work.step, 0, 5});
    state.counters["idle_percent_in_first_2_s"] =
        100 * measure(same, *consumer, {work.step, 0, 2}).idle_share;
    state.counters["idle_percent_after"] =
        100 * measure(same, *consumer, {work.step, 0, 2}).idle_share;
  }
}

BENCHMARK_CAPTURE(change_of_pace, classic, "classic")->Apply(once);
BENCHMARK_CAPTURE(change_of_pace, latency, "latency")->Apply(once);
BENCHMARK_CAPTURE(change_of_pace, bursts, "bursts")->Apply(once);

// A step that takes half or twice as long as its batch's copy should hide the shorter of the two.
void overlap(benchmark::State& state) {
  if (Device::best().is_cpu()) return state.SkipWithError("there is no GPU");
  const std::unique_ptr<Consumer> consumer = make_consumer(Device::best());
  Case work = make_case("large");
  const auto pinned = [&] { return make_feeder("pinned", work, *consumer); };
  const Seconds copy = measure(pinned, *consumer, {1e-3, 0.2, 1}).median_wait;

  // The cast changes nothing, but has the pool fill each batch in pinned memory.
  const Dataset filled =
      Dataset::from_tensor_slices(work.make(0)).repeat().map(ops::cast(DType::kFloat32)).batch(32);
  const Dataset batches = filled.to_device(consumer->device(), {.stream = consumer->stream()});
  while (state.KeepRunning()) {
    // Above 1, the host cannot fill batches as fast as they are copied, and that bounds the rest.
    const Seconds start = internal::now();
    for (const Element& batch : filled.take(500)) benchmark::DoNotOptimize(batch.tensors().data());
    state.counters["fill_over_copy"] = (internal::now() - start) / (500 * copy);
    for (const auto& [label, factor] : {std::pair("copy_bound", 0.5), {"compute_bound", 2.0}}) {
      const Measurement measured =
          measure([&] { return make_feeder(batches); }, *consumer, {factor * copy, 1, 2});
      state.counters[absl::StrCat(label, "_step_over_longer")] =
          1 / (measured.steps_per_second * copy * std::max(factor, 1.0));
    }
  }
}

BENCHMARK(overlap)->Apply(once);

}  // namespace
}  // namespace headrace::bench
