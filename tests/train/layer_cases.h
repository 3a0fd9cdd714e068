#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "train/backend.h"

namespace headrace::testing {

struct LayerCase {
  std::string name;
  train::Layer layer;
  train::Dims input;
};

inline void PrintTo(const LayerCase& layer, std::ostream* out) { *out << layer.name; }

inline std::vector<LayerCase> layer_cases() {
  using namespace train;
  return {{"convolution", Convolution{4}, {2, 5, 6, 3}},
          {"convolution_of_grey", Convolution{16}, {2, 6, 6, 1}},
          {"convolution_strided", Convolution{3, 5, 2}, {1, 7, 8, 2}},
          {"convolution_of_text", Convolution{.filters = 4, .one_row = true}, {2, 1, 6, 3}},
          {"batch_norm", BatchNorm{0.75F}, {3, 2, 3, 4}},
          {"relu", Relu{}, {2, 3, 3, 4}},
          {"max_pool", MaxPool{}, {2, 5, 4, 3}},
          {"global_average_pool", GlobalAveragePool{}, {2, 3, 4, 5}},
          {"global_max_pool", GlobalMaxPool{}, {2, 1, 7, 5}},
          {"dense", Dense{5}, {3, 2, 2, 3}}};
}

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
    std::vector<train::Array> arrays;
    const auto put = [&](const std::vector<float>& values) {
      backend.write(values, arrays.emplace_back(backend.allocate(values.size())).get());
      return arrays.back().get();
    };
    // Outputs start as rubbish, which must be overwritten.
    const train::Buffers b{put(x),
                           put(dy),
                           put(x),
                           put(dy),
                           put(weights),
                           put(weights),
                           put(std::vector<float>(sizes.statistics, 1))};
    const auto kernel = backend.compile(layer.layer, layer.input);
    kernel->forward(b, train::Mode::kTraining);
    kernel->backward(b);
    LayerResults results{backend.read(b.y, dy.size()), backend.read(b.dx, x.size()),
                         backend.read(b.gradients, weights.size()),
                         backend.read(b.statistics, sizes.statistics)};
    kernel->forward(b, train::Mode::kInference);
    results.inference_y = backend.read(b.y, dy.size());
    return results;
  }

  LayerCase layer;
  train::LayerSizes sizes;
  std::vector<float> x, weights, dy;
};

}  // namespace headrace::testing
