#include "tools/train/models/layers.h"

#include <algorithm>
#include <cmath>

#include "core/errors.h"

namespace headrace::train {
namespace {

LayerSizes sizes(const Embedding& layer, const Dims& in) {
  constexpr int kLargestVocabulary = 1 << 21;
  if (layer.tokens > kLargestVocabulary)
    internal::fail(Code::kResourceExhausted, "the vocabulary has over ", kLargestVocabulary,
                   " tokens");
  return {{in.batch, in.height, in.width, in.channels * layer.channels},
          static_cast<std::size_t>(layer.tokens) * layer.channels};
}

Dims slide(const Window& window, const Dims& in, int channels) {
  const auto side = [&](int length, int reach, int padding) {
    if (length + 2 * padding < reach) {
      internal::fail(Code::kInvalidArgument,
                     "the images are too small for this model; for photos, raise --image_size");
    }
    return (length + 2 * padding - reach) / window.stride + 1;
  };
  return {in.batch, side(in.height, window.height, window.pad_height),
          side(in.width, window.width, window.pad_width), channels};
}

std::size_t filter_weights(int filters, const Window& window, const Dims& in) {
  return static_cast<std::size_t>(filters) * window.height * window.width * in.channels;
}

LayerSizes sizes(const Convolution& layer, const Dims& in) {
  return {slide(layer.window, in, layer.filters), filter_weights(layer.filters, layer.window, in)};
}

LayerSizes sizes(const TransposedConvolution& layer, const Dims& in) {
  const auto& [height, width, stride, pad_height, pad_width] = layer.window;
  return {{in.batch, (in.height - 1) * stride + height - 2 * pad_height,
           (in.width - 1) * stride + width - 2 * pad_width, layer.filters},
          filter_weights(layer.filters, layer.window, in)};
}

LayerSizes sizes(const Dense& layer, const Dims& in) {
  return {{in.batch, 1, 1, layer.units}, static_cast<std::size_t>(layer.units) * in.features()};
}

LayerSizes sizes(const Bias& /*layer*/, const Dims& in) {
  return {in, static_cast<std::size_t>(in.channels)};
}

LayerSizes sizes(const BatchNorm& layer, const Dims& in) {
  const std::size_t channels = in.channels;
  return {in, 2 * channels, 2 * channels,
          (layer.scale ? channels : 0) + (layer.center ? channels : 0)};
}

LayerSizes sizes(const Pooling& layer, const Dims& in) {
  return {slide(layer.window.over(in), in, in.channels)};
}

LayerSizes sizes(const Reshape& layer, const Dims& in) {
  return {{in.batch, layer.height, layer.width, layer.channels}};
}

// The rest have no weights, and keep the shape.
LayerSizes sizes(const auto& /*layer*/, const Dims& in) { return {in}; }

void draw_weights(std::span<float> weights, std::size_t fan_in, float gain, Rng& rng) {
  const double bound = gain / std::sqrt(static_cast<double>(fan_in));
  for (float& weight : weights) weight = static_cast<float>(rng.uniform(-bound, bound));
}

}  // namespace

LayerSizes sizes_of(const Layer& layer, const Dims& input) {
  return std::visit([&](const auto& kind) { return sizes(kind, input); }, layer);
}

bool multiplies_matrices(const Layer& layer) {
  return std::holds_alternative<Convolution>(layer) || std::holds_alternative<Dense>(layer) ||
         std::holds_alternative<TransposedConvolution>(layer);
}

void initialize(const Layer& layer, const Dims& input, Rng& rng, std::span<float> weights,
                std::span<float> statistics) {
  if (const auto* embedding = std::get_if<Embedding>(&layer)) {
    draw_weights(weights, embedding->channels, 1, rng);
  } else if (const auto* convolution = std::get_if<Convolution>(&layer)) {
    draw_weights(weights, weights.size() / convolution->filters, convolution->gain, rng);
  } else if (const auto* transposed = std::get_if<TransposedConvolution>(&layer)) {
    const int stride = transposed->window.stride;
    draw_weights(weights, weights.size() / transposed->filters / stride / stride, transposed->gain,
                 rng);
  } else if (const auto* dense = std::get_if<Dense>(&layer)) {
    draw_weights(weights, input.features(), dense->gain, rng);
  } else if (std::holds_alternative<BatchNorm>(layer)) {
    std::ranges::fill(weights.first(input.channels), 1.0F);
    std::ranges::fill(statistics.last(input.channels), 1.0F);
  }
}

}  // namespace headrace::train
