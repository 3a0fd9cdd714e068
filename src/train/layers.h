// The layers that models are made of. They only describe; a Backend computes.
#pragma once

#include <cstddef>
#include <span>
#include <variant>

#include "headrace/rng.h"

namespace headrace::train {

// The shape of a batch of float32 activations, which are stored in this order (NHWC).
struct Dims {
  int batch;
  int height;
  int width;
  int channels;

  int features() const { return height * width * channels; }
  std::size_t count() const { return static_cast<std::size_t>(batch) * features(); }
};

// Looks up each value of its input, a whole number below `tokens`. Weights are [tokens][channels].
// Token 0 is padding, and gives zeros. It must be the first layer.
struct Embedding {
  int tokens;
  int channels;
};

// Weights are [filters][height][size][channels]. There is no bias, as batch norm would cancel it.
struct Convolution {
  int filters;
  int size = 3;
  int stride = 1;
  bool one_row = false;  // Whether the window is one row high, as for text, rather than square.

  int height() const { return one_row ? 1 : size; }
};

// Weights are every channel's scale, then every channel's shift. Statistics are the running means,
// then the running unbiased variances.
struct BatchNorm {
  float momentum = 0.9F;  // The share of a running statistic that each step keeps.
  float epsilon = 1e-5F;
};

struct Relu {};

// Over squares that do not overlap. Rows and columns left over are dropped.
struct MaxPool {
  int size = 2;
};

struct GlobalAveragePool {};
struct GlobalMaxPool {};

// Flattens its input. Weights are [units][features], then a bias for each unit.
struct Dense {
  int units;
};

using Layer = std::variant<Embedding, Convolution, BatchNorm, Relu, MaxPool, GlobalAveragePool,
                           GlobalMaxPool, Dense>;

struct LayerSizes {
  Dims output;
  std::size_t weights = 0;     // Learned by gradient descent.
  std::size_t statistics = 0;  // Gathered in training, and used in inference.
};

// Throws if the input is too small for the layer.
LayerSizes sizes_of(const Layer& layer, const Dims& input);

// Sets starting values in spans of the sizes above, which must hold zeros.
void initialize(const Layer& layer, const Dims& input, Rng& rng, std::span<float> weights,
                std::span<float> statistics);

}  // namespace headrace::train
