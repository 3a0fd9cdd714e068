#include "train/layers.h"

#include <algorithm>
#include <cmath>

#include "core/errors.h"

namespace headrace::train {
namespace {

LayerSizes sizes(const Embedding& layer, const Dims& in) {
  constexpr int kMostTokens = 1 << 21;
  if (layer.tokens > kMostTokens)
    internal::fail(Code::kResourceExhausted, "the vocabulary has over ", kMostTokens, " tokens");
  return {{in.batch, in.height, in.width, in.channels * layer.channels},
          static_cast<std::size_t>(layer.tokens) * layer.channels};
}

// Half a window of zeros surrounds the input.
LayerSizes sizes(const Convolution& layer, const Dims& in) {
  const auto side = [&](int length, int window) {
    return (length + window / 2 * 2 - window) / layer.stride + 1;
  };
  return {{in.batch, side(in.height, layer.height()), side(in.width, layer.size), layer.filters},
          static_cast<std::size_t>(layer.filters) * layer.height() * layer.size * in.channels};
}

LayerSizes sizes(const BatchNorm& /*layer*/, const Dims& in) {
  return {in, std::size_t{2} * in.channels, std::size_t{2} * in.channels};
}

LayerSizes sizes(const Relu& /*layer*/, const Dims& in) { return {in}; }

LayerSizes sizes(const MaxPool& layer, const Dims& in) {
  if (std::min(in.height, in.width) < layer.size) {
    internal::fail(Code::kInvalidArgument,
                   "the images are too small for this model; for photos, raise --image_size");
  }
  return {{in.batch, in.height / layer.size, in.width / layer.size, in.channels}};
}

LayerSizes sizes(const GlobalAveragePool& /*layer*/, const Dims& in) {
  return {{in.batch, 1, 1, in.channels}};
}

LayerSizes sizes(const GlobalMaxPool& /*layer*/, const Dims& in) {
  return sizes(GlobalAveragePool{}, in);
}

LayerSizes sizes(const Dense& layer, const Dims& in) {
  return {{in.batch, 1, 1, layer.units},
          static_cast<std::size_t>(layer.units) * (in.features() + 1)};
}

void draw_weights(std::span<float> weights, std::size_t fan_in, Rng& rng) {
  const double bound = 1 / std::sqrt(static_cast<double>(fan_in));
  for (float& weight : weights) weight = static_cast<float>(rng.uniform(-bound, bound));
}

}  // namespace

LayerSizes sizes_of(const Layer& layer, const Dims& input) {
  return std::visit([&](const auto& kind) { return sizes(kind, input); }, layer);
}

void initialize(const Layer& layer, const Dims& input, Rng& rng, std::span<float> weights,
                std::span<float> statistics) {
  if (const auto* embedding = std::get_if<Embedding>(&layer)) {
    draw_weights(weights, embedding->channels, rng);
  } else if (const auto* convolution = std::get_if<Convolution>(&layer)) {
    draw_weights(weights, weights.size() / convolution->filters, rng);
  } else if (const auto* dense = std::get_if<Dense>(&layer)) {
    draw_weights(weights.first(weights.size() - dense->units), input.features(), rng);
  } else if (std::holds_alternative<BatchNorm>(layer)) {
    std::ranges::fill(weights.first(input.channels), 1.0F);
    std::ranges::fill(statistics.last(input.channels), 1.0F);
  }
}

}  // namespace headrace::train
