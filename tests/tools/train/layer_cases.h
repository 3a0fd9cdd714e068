#pragma once

#include <gmock/gmock.h>

#include <ostream>
#include <string>
#include <vector>

#include "tools/train/backend/kernels.h"

namespace headrace::testing {

struct LayerCase {
  std::string name;
  train::Layer layer;
  train::Dims input;
};

inline void PrintTo(const LayerCase& layer, std::ostream* out) { *out << layer.name; }

inline std::vector<LayerCase> layer_cases() {
  using namespace train;
  using enum Pooling::Kind;
  return {{"convolution", Convolution{4}, {2, 5, 6, 3}},
          {"convolution_of_grey", Convolution{16}, {2, 6, 6, 1}},
          {"convolution_strided", Convolution{3, Window::same(5, 5, 2)}, {1, 7, 8, 2}},
          {"convolution_unpadded", Convolution{3, Window::valid(3, 2)}, {2, 6, 5, 2}},
          {"convolution_of_text", Convolution{4, Window::same(1, 3)}, {2, 1, 6, 3}},
          {"transposed_convolution", TransposedConvolution{3, {4, 4, 2, 1, 1}}, {2, 3, 2, 2}},
          {"batch_norm", BatchNorm{0.75F}, {3, 2, 3, 4}},
          {"batch_norm_of_odd_channels", BatchNorm{0.75F}, {3, 2, 3, 3}},
          {"relu", Relu{}, {2, 3, 3, 4}},
          {"leaky_relu", Relu{0.2F}, {2, 3, 3, 4}},
          {"tanh", Tanh{}, {2, 3, 3, 4}},
          {"max_pool", Pooling{kMax, Window::valid(2, 2)}, {2, 5, 4, 3}},
          {"max_pool_overlapping", Pooling{kMax, Window::same(3, 3, 2)}, {2, 5, 4, 3}},
          {"average_pool_padded", Pooling{kAverage, Window::same(3, 3)}, {2, 3, 4, 2}},
          {"global_average_pool", Pooling{kAverage}, {2, 3, 4, 5}},
          {"global_max_pool", Pooling{kMax}, {2, 1, 7, 5}},
          {"dense", Dense{5}, {3, 2, 2, 3}}};
}

inline constexpr train::Format kFormats[] = {
    {false, false}, {false, true}, {true, false}, {true, true}};

// Values in (-1, 1) that are all well apart from each other and from 0, so that a small nudge
// changes no maximum and no sign.
inline std::vector<float> spread_values(std::size_t count, std::uint64_t seed) {
  Rng rng(seed);
  std::vector<float> values;
  for (std::size_t i = 0; i < count; ++i) {
    values.push_back(static_cast<float>(i + 1) / static_cast<float>(count + 1) *
                     (i % 2 == 0 ? 1.0F : -1.0F));
    std::swap(values.back(), values[rng.integer(0, std::ssize(values))]);
  }
  return values;
}

struct LayerResults {
  std::vector<float> y, dx, gradients, statistics, inference_y;
};

inline void expect_near(const LayerResults& actual, const LayerResults& expected, float tolerance) {
  using ::testing::Pointwise;
  const auto near = ::testing::FloatNear(tolerance);
  EXPECT_THAT(actual.y, Pointwise(near, expected.y));
  EXPECT_THAT(actual.dx, Pointwise(near, expected.dx));
  EXPECT_THAT(actual.gradients, Pointwise(near, expected.gradients));
  EXPECT_THAT(actual.statistics, Pointwise(near, expected.statistics));
  EXPECT_THAT(actual.inference_y, Pointwise(near, expected.inference_y));
}

// One layer with fixed inputs, on any backend.
struct LayerTrial {
  explicit LayerTrial(const LayerCase& what)
      : layer(what),
        sizes(train::sizes_of(what.layer, what.input)),
        x(spread_values(what.input.count(), 1)),
        weights(spread_values(sizes.weights, 2)),
        dy(spread_values(sizes.output.count(), 3)) {}

  // A training step from statistics that are all 1, and then inference.
  LayerResults run(train::Backend& backend) const {
    using train::floats;
    std::vector<train::Array> arrays;
    // With `typed`, an array is in the backend's precision.
    const auto put = [&](const std::vector<float>& values, bool typed) {
      float* given = floats(arrays.emplace_back(backend.allocate_floats(values.size())));
      backend.write(values, given);
      if (!typed) return static_cast<void*>(given);
      void* narrowed = arrays.emplace_back(backend.allocate_floats(values.size())).get();
      backend.run(train::Narrow{static_cast<int>(values.size()), given, narrowed, {}});
      return narrowed;
    };
    const auto take = [&](const void* values, std::size_t count, bool typed) {
      if (!typed) return backend.read(static_cast<const float*>(values), count);
      const train::Array widened = backend.allocate_floats(count);
      backend.run(train::Widen{static_cast<int>(count), values, floats(widened), {}});
      return backend.read(floats(widened), count);
    };
    const bool matrices = train::multiplies_matrices(layer.layer);
    // Outputs start as rubbish, which must be overwritten.
    const train::Buffers b{
        put(x, !std::holds_alternative<train::Embedding>(layer.layer)),
        put(dy, true),
        put(x, true),
        put(dy, true),
        put(weights, matrices),
        put(weights, matrices),
        static_cast<float*>(put(std::vector<float>(sizes.statistics, 1), false))};
    const auto kernel = train::make_kernel(backend, layer.layer, layer.input);
    kernel->forward(b, train::Mode::kTraining);
    kernel->backward(b);
    LayerResults results{take(b.y, dy.size(), true), take(b.dx, x.size(), true),
                         take(b.gradients, weights.size(), matrices),
                         backend.read(b.statistics, sizes.statistics)};
    kernel->forward(b, train::Mode::kInference);
    results.inference_y = take(b.y, dy.size(), true);
    return results;
  }

  LayerCase layer;
  train::LayerSizes sizes;
  std::vector<float> x, weights, dy;
};

}  // namespace headrace::testing
