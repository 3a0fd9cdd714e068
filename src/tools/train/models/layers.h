// The layers that models are made of. They only describe; a Kernel computes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <variant>

#include "headrace/rng.h"

namespace headrace::train {

// The shape of a batch of activations.
struct Dims {
  int batch;
  int height;
  int width;
  int channels;

  int features() const { return height * width * channels; }
  std::size_t count() const { return static_cast<std::size_t>(batch) * features(); }
};

// How activations and their gradients are stored.
struct Format {
  bool half = false;    // float16, rather than float32.
  bool planar = false;  // NCHW, rather than NHWC.

  std::size_t bytes(std::size_t count) const { return count * (half ? 2 : 4); }
};

// What a convolution or a pooling slides over its input. Rows and columns left over are dropped.
struct Window {
  // With half a window of padding all round, and with none.
  static constexpr Window same(int height, int width, int stride = 1) {
    return {height, width, stride, height / 2, width / 2};
  }
  static constexpr Window valid(int side, int stride = 1) { return {side, side, stride}; }

  int height = 0;  // 0 for the whole input.
  int width = 0;
  int stride = 1;
  int pad_height = 0;
  int pad_width = 0;

  Window over(const Dims& input) const {
    return height > 0 ? *this : Window{input.height, input.width};
  }
};

// A field of the batch. Only values are converted to the Format; the rest stay float32.
struct Input {
  enum class Kind : std::uint8_t { kValues, kTokens, kTarget };

  std::string field;
  Kind kind = Kind::kValues;
};

// Looks up tokens, which are whole numbers below `tokens`. Weights are [tokens][channels]. Token 0
// is padding, and gives zeros.
struct Embedding {
  int tokens;
  int channels;
};

// Weights are [filters], then a window of the input in the Format. They start uniform within
// gain / sqrt(the inputs of each output).
struct Convolution {
  int filters;
  Window window = Window::same(3, 3);
  float gain = 1;
};

// The transpose of the convolution that would take its output, of `filters` channels, to its input.
struct TransposedConvolution {
  int filters;
  Window window;
  float gain = 1;
};

// Flattens its input. Weights are [units][features].
struct Dense {
  int units;
  float gain = 1;
};

// One for each channel.
struct Bias {};

// Weights are every channel's scale, then every channel's shift; those that are turned off stay at
// 1 or 0. Statistics are the running means, then the running unbiased variances.
struct BatchNorm {
  float momentum = 0.9F;  // The share of a running statistic that each step keeps.
  float epsilon = 1e-5F;
  bool scale = true;
  bool center = true;
};

struct Relu {
  float slope = 0;  // Below 0.
};

struct Tanh {};

// Padding counts for nothing.
struct Pooling {
  enum class Kind : std::uint8_t { kMax, kAverage };

  Kind kind;
  Window window{};
};

// Takes the values in the order that they are stored.
struct Reshape {
  int height;
  int width;
  int channels;
};

// Of two inputs of one shape.
struct Add {};

// Joins the channels of several inputs. Its input's Dims are those of the whole.
struct Concat {};

using Layer = std::variant<Input, Embedding, Convolution, TransposedConvolution, Dense, Bias,
                           BatchNorm, Relu, Tanh, Pooling, Reshape, Add, Concat>;

struct LayerSizes {
  Dims output;
  std::size_t weights = 0;
  std::size_t statistics = 0;        // Gathered in training, and used in inference.
  std::size_t parameters = weights;  // The weights that are learned.
};

// Throws if the input is too small for the layer.
LayerSizes sizes_of(const Layer& layer, const Dims& input);

// Whether it computes with weights in the Format's precision. The others' stay float32.
bool multiplies_matrices(const Layer& layer);

// Sets starting values in spans of the sizes above, which must hold zeros.
void initialize(const Layer& layer, const Dims& input, Rng& rng, std::span<float> weights,
                std::span<float> statistics);

}  // namespace headrace::train
