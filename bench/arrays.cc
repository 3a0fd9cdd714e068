// Arrays in memory: shuffle(10000), repeat, batch and prefetch, beside a bare one-thread loop that
// copies rows in a ready-made random order into one batch.
#include <cstring>
#include <numeric>
#include <random>

#include "bench/turns.h"
#include "headrace/headrace.h"
#include "tests/support/allocations.h"

namespace headrace::bench {
namespace {

// Copying takes the same time whatever the values, so only the shapes are those of real data.
template <typename T>
Tensor column(const Shape& shape) {
  return Tensor::build<T>(shape, [](std::span<T> out) { std::iota(out.begin(), out.end(), T{}); });
}

Element fashion_mnist() {
  return Element::dict({{"image", column<std::uint8_t>({60'000, 28, 28})},
                        {"label", column<std::int64_t>({60'000})}});
}

Element five_fields() {
  const auto floats = [](std::int64_t width) { return column<float>({10'000, width}); };
  return Element::tuple(
      {Element::dict(
           {{"text", floats(768)}, {"transaction", floats(12)}, {"structured", floats(8)}}),
       Element::dict({{"regression", floats(3)}, {"prob", floats(2)}})});
}

void bare_gather(const Element& data, const std::vector<std::int64_t>& order,
                 std::int64_t batch_size, std::int64_t batches, bool rescale) {
  std::vector<std::vector<float>> batch;
  for (const Tensor& tensor : data.tensors())
    batch.emplace_back(batch_size * tensor.row(0).nbytes());
  const std::int64_t per_pass = std::ssize(order) / batch_size;
  std::vector<std::size_t> sizes;
  for (const Tensor& tensor : data.tensors()) sizes.push_back(tensor.row(0).nbytes());
  for (std::int64_t step = 0; step < batches; ++step) {
    const std::int64_t* rows = &order[step % per_pass * batch_size];
    for (std::size_t field = 0; field < batch.size(); ++field) {
      const std::size_t size = sizes[field];
      const auto* in = static_cast<const std::uint8_t*>(data.tensors()[field].raw_data());
      float* out = batch[field].data();
      for (std::int64_t i = 0; i < batch_size; ++i) {
        const std::uint8_t* row = in + rows[i] * size;
        if (rescale && field == 0) {
          std::transform(row, row + size, out + i * size,
                         [](float value) { return value * (1 / 255.0F); });
        } else {
          std::memcpy(reinterpret_cast<char*>(out) + i * size, row, size);
        }
      }
    }
    benchmark::ClobberMemory();
  }
}

void compare(benchmark::State& state, const Element& data, std::int64_t batch_size, bool rescale) {
  const std::int64_t batches = 4'000'000 / batch_size;
  const auto elements = static_cast<double>(batches * batch_size);
  std::vector<std::int64_t> order(data.tensors()[0].shape()[0]);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, std::mt19937_64());

  Dataset rows = Dataset::from_tensor_slices(data).shuffle(10'000).repeat();
  if (rescale) rows = rows.map(ops::rescale(1.0 / 255).on("image"));
  const Dataset pipeline = rows.batch(batch_size).prefetch();
  std::int64_t allocations = 0;
  const auto run_pipeline = [&] {
    Iterator iterator = pipeline.iterator();
    Element batch;
    for (std::int64_t step = 0; step < batches / 2; ++step) iterator.next(batch);
    const std::int64_t before = testing::allocations();
    for (std::int64_t step = batches / 2; step < batches; ++step) iterator.next(batch);
    allocations += testing::allocations() - before;
    return elements;
  };
  const auto run_bare = [&] {
    bare_gather(data, order, batch_size, batches, rescale);
    return elements;
  };
  auto rates = take_turns(state, {{"bare", run_bare}, {"headrace", run_pipeline}});
  state.counters["share_of_bare"] = rates["headrace"] / rates["bare"];
  state.counters["allocations_per_million"] =
      1e6 * static_cast<double>(allocations) /
      (static_cast<double>(state.iterations()) * elements / 2);
}

void slices(benchmark::State& state) { compare(state, fashion_mnist(), 32, false); }
void multimodal(benchmark::State& state) { compare(state, five_fields(), 32, false); }
void map(benchmark::State& state) { compare(state, fashion_mnist(), 256, true); }

BENCHMARK(slices)->Apply(seven_turns);
BENCHMARK(multimodal)->Apply(seven_turns);
BENCHMARK(map)->Apply(seven_turns);

}  // namespace
}  // namespace headrace::bench
