// The arithmetic that no library does for us, written once for both backends. A job is `count`
// independent items: a GPU gives each a thread, and the CPU loops over them. T is the type of
// activations and their gradients, to which the `void` pointers point. nvcc compiles this as C++17.
//
// An elementwise job can also do N consecutive items at once, as run<T, N>(i), if `i` is a multiple
// of N and fits_packs(N) is true. That is how a GPU thread moves 16 bytes at a time.
#pragma once

#include <cmath>
#include <cstdint>
#include <variant>

#include "tools/train/backend/values.h"

namespace headrace::train {

struct Fill {
  int count;
  float* out;
  float value;

  bool fits_packs(int /*n*/) const { return start_at_packs(out); }

  template <typename T, int N = 1>
  HEADRACE_HOST_DEVICE void run(int i) const {
    store<float, N>(out, i, [&](int /*k*/) { return value; });
  }
};

// From floats in NHWC.
struct Narrow {
  int count;
  const float* in;
  void* out;
  Grid grid;

  bool fits_packs(int /*n*/) const { return !grid.planar && start_at_packs(in, out); }

  template <typename T, int N = 1>
  HEADRACE_HOST_DEVICE void run(int i) const {
    const auto values = load<float, N>(in, i);
    store<T, N>(out, grid.from_nhwc(i), [&](int k) { return values[k]; });
  }
};

// The reverse.
struct Widen {
  int count;
  const void* in;
  float* out;
  Grid grid;

  bool fits_packs(int /*n*/) const { return !grid.planar && start_at_packs(in, out); }

  template <typename T, int N = 1>
  HEADRACE_HOST_DEVICE void run(int i) const {
    const auto values = load<T, N>(in, grid.from_nhwc(i));
    store<float, N>(out, i, [&](int k) { return values[k]; });
  }
};

// In this and the next three, the result may take the place of an argument.
struct Sum {
  int count;
  const void* a;
  const void* b;
  void* out;

  bool fits_packs(int /*n*/) const { return start_at_packs(a, b, out); }

  template <typename T, int N = 1>
  HEADRACE_HOST_DEVICE void run(int i) const {
    const auto first = load<T, N>(a, i);
    const auto second = load<T, N>(b, i);
    store<T, N>(out, i, [&](int k) { return first[k] + second[k]; });
  }
};

struct AddBias {
  int count;
  const void* x;
  const float* bias;
  void* y;
  Grid grid;

  // A pack must lie within one plane, or within one pixel.
  bool fits_packs(int n) const {
    return (grid.planar ? grid.pixels : grid.channels) % n == 0 && start_at_packs(x, y);
  }

  template <typename T, int N = 1>
  HEADRACE_HOST_DEVICE void run(int i) const {
    const auto values = load<T, N>(x, i);
    const int channel = grid.channel_of(i);
    store<T, N>(y, i, [&](int k) { return values[k] + bias[grid.planar ? channel : channel + k]; });
  }
};

// Tanh, or else a rectifier with `slope` below 0.
struct Activate {
  int count;
  bool tanh;
  float slope;
  const void* x;
  void* y;

  bool fits_packs(int /*n*/) const { return start_at_packs(x, y); }

  template <typename T, int N = 1>
  HEADRACE_HOST_DEVICE void run(int i) const {
    const auto values = load<T, N>(x, i);
    store<T, N>(y, i, [&](int k) {
      return tanh ? tanhf(values[k]) : values[k] * (values[k] > 0 ? 1 : slope);
    });
  }
};

struct ActivateBackward {
  int count;
  bool tanh;
  float slope;
  const void* y;
  const void* dy;
  void* dx;

  bool fits_packs(int /*n*/) const { return start_at_packs(y, dy, dx); }

  template <typename T, int N = 1>
  HEADRACE_HOST_DEVICE void run(int i) const {
    const auto values = load<T, N>(y, i);
    const auto gradients = load<T, N>(dy, i);
    store<T, N>(dx, i, [&](int k) {
      return gradients[k] * (tanh ? 1 - values[k] * values[k] : values[k] > 0 ? 1 : slope);
    });
  }
};

// Copies runs of `length` values, which start a pitch apart.
struct CopyRuns {
  int count;
  int length;
  const void* in;
  int in_pitch;
  void* out;
  int out_pitch;

  bool fits_packs(int n) const {
    return length % n == 0 && in_pitch % n == 0 && out_pitch % n == 0 && start_at_packs(in, out);
  }

  template <typename T, int N = 1>
  HEADRACE_HOST_DEVICE void run(int i) const {
    static_cast<Pack<T, N>*>(out)[(i / length * out_pitch + i % length) / N] =
        static_cast<const Pack<T, N>*>(in)[(i / length * in_pitch + i % length) / N];
  }
};

// Gives each pixel another number of channels, by adding zeros or by dropping the last ones. An
// item is a value of the result.
struct ResizePixels {
  int count;
  const void* in;
  int in_channels;
  void* out;
  int out_channels;

  bool fits_packs(int /*n*/) const { return start_at_packs(out); }

  template <typename T, int N = 1>
  HEADRACE_HOST_DEVICE void run(int i) const {
    store<T, N>(out, i, [&](int k) {
      const int pixel = (i + k) / out_channels;
      const int channel = (i + k) % out_channels;
      return channel < in_channels ? get<T>(in, pixel * in_channels + channel) : 0.0F;
    });
  }
};

// Sums each channel over each chunk of places, to [chunks][channels]. With SumRows after it, a long
// sum is spread over many threads, and still has one order.
struct SumChunks {
  int count;
  int places;
  int chunk;
  const void* in;
  float* out;
  Grid grid;

  template <typename T>
  HEADRACE_HOST_DEVICE void run(int i) const {
    const int first = i / grid.channels * chunk;
    float sum = 0;
    for (int place = first; place < first + chunk && place < places; ++place)
      sum += get<T>(in, grid.at(place, i % grid.channels));
    out[i] = sum;
  }
};

// Sets `out` to the sum of the rows of [rows][count], or adds that to it.
struct SumRows {
  int count;
  int rows;
  const float* in;
  float* out;
  bool adds;

  template <typename T>
  HEADRACE_HOST_DEVICE void run(int i) const {
    float sum = adds ? out[i] : 0;
    for (int row = 0; row < rows; ++row) sum += in[row * count + i];
    out[i] = sum;
  }
};

// Each place has a token, and the table has a row for each token that there is. Row 0 stands for
// zeros.
struct LookUp {
  int count;
  const float* tokens;
  const float* table;
  void* y;
  Grid grid;

  template <typename T>
  HEADRACE_HOST_DEVICE void run(int i) const {
    const int place = i / grid.channels;
    const int channel = i % grid.channels;
    const auto token = static_cast<int>(tokens[place]);
    set<T>(y, grid.at(place, channel), token == 0 ? 0 : table[token * grid.channels + channel]);
  }
};

// An item is one channel of one lane. Each lane adds to its own rows of the table's gradient, in
// order, so that sums repeat exactly.
struct LookUpBackward {
  int count;
  int places;
  const float* tokens;
  const void* dy;
  float* gradient;
  Grid grid;

  template <typename T>
  HEADRACE_HOST_DEVICE void run(int i) const {
    const int lanes = count / grid.channels;
    const int channel = i % grid.channels;
    for (int place = 0; place < places; ++place) {
      const auto token = static_cast<int>(tokens[place]);
      if (token == 0 || token % lanes != i / grid.channels) continue;
      gradient[token * grid.channels + channel] += get<T>(dy, grid.at(place, channel));
    }
  }
};

// The cross-entropies take logits. Softmax's target is a class, and the others have one for each
// output, over which they take the mean.
enum class LossKind : std::uint8_t { kSoftmax, kSquaredError, kBinary };

// An item is an example.
struct FindLoss {
  int count;
  LossKind kind;
  int width;
  const void* outputs;
  const float* targets;
  const float* scale;  // One value, which multiplies the gradient.
  void* gradient;      // Of the mean loss.
  float* scores;  // Each example's loss, then 1 if its highest logit is its class's, or else 0.

  template <typename T>
  HEADRACE_HOST_DEVICE void run(int row) const {
    if (kind == LossKind::kSoftmax) return softmax<T>(row);
    const float share = 1 / static_cast<float>(width);
    float loss = 0;
    for (int i = row * width; i < (row + 1) * width; ++i) {
      const float output = get<T>(outputs, i);
      const float error =
          (kind == LossKind::kBinary ? 1 / (1 + expf(-output)) : output) - targets[i];
      loss += kind == LossKind::kBinary
                  ? fmaxf(output, 0) - output * targets[i] + log1pf(expf(-fabsf(output)))
                  : error * error;
      set_gradient<T>(i, (kind == LossKind::kBinary ? error : 2 * error) * share);
    }
    scores[2 * row] = loss * share;
    scores[2 * row + 1] = 0;
  }

  template <typename T>
  HEADRACE_HOST_DEVICE void softmax(int row) const {
    const auto logit = [&](int i) { return get<T>(outputs, row * width + i); };
    const auto label = static_cast<int>(targets[row]);
    int best = 0;
    for (int i = 1; i < width; ++i) best = logit(i) > logit(best) ? i : best;
    const float most = logit(best);
    float total = 0;
    for (int i = 0; i < width; ++i) total += expf(logit(i) - most);
    for (int i = 0; i < width; ++i)
      set_gradient<T>(row * width + i, expf(logit(i) - most) / total - (i == label ? 1.0F : 0.0F));
    scores[2 * row] = label >= 0 && label < width ? logf(total) + most - logit(label) : NAN;
    scores[2 * row + 1] = best == label ? 1.0F : 0.0F;
  }

  template <typename T>
  HEADRACE_HOST_DEVICE void set_gradient(int i, float value) const {
    set<T>(gradient, i, value * *scale / static_cast<float>(count));
  }
};

// Sets the flag if a gradient is not finite.
struct FindOverflow {
  int count;
  const float* gradients;
  float* flag;

  bool fits_packs(int /*n*/) const { return start_at_packs(gradients); }

  template <typename T, int N = 1>
  HEADRACE_HOST_DEVICE void run(int i) const {
    const auto values = load<float, N>(gradients, i);
    for (int k = 0; k < N; ++k) {
      if (values[k] * 0 != 0) *flag = 1;
    }
  }
};

enum class Optimizer : std::uint8_t { kSgd, kMomentum, kAdam };

// One step of an optimiser, unless `*skip` is set. It needs only the moments that it uses.
struct Update {
  static constexpr float kSecondDecay = 0.999F;

  int count;
  Optimizer optimizer;
  float learning_rate;
  float first_decay;
  float first_correction;  // Adam's 1 - decay^step, for each moment.
  float second_correction;
  float gradient_scale;
  const float* skip;
  float* weights;
  const float* gradients;
  float* first_moments;
  float* second_moments;

  bool fits_packs(int /*n*/) const {
    return start_at_packs(weights, gradients, first_moments, second_moments);
  }

  template <typename T, int N = 1>
  HEADRACE_HOST_DEVICE void run(int i) const {
    if (*skip != 0) return;
    Pack<float, N> direction = load<float, N>(gradients, i);
    for (int k = 0; k < N; ++k) direction[k] *= gradient_scale;
    if (optimizer == Optimizer::kMomentum) {
      const auto first = load<float, N>(first_moments, i);
      for (int k = 0; k < N; ++k) direction[k] += first_decay * first[k];
      store<float, N>(first_moments, i, [&](int k) { return direction[k]; });
    } else if (optimizer == Optimizer::kAdam) {
      Pack<float, N> first = load<float, N>(first_moments, i);
      Pack<float, N> second = load<float, N>(second_moments, i);
      for (int k = 0; k < N; ++k) {
        first[k] += (1 - first_decay) * (direction[k] - first[k]);
        second[k] += (1 - kSecondDecay) * (direction[k] * direction[k] - second[k]);
        direction[k] = first[k] / first_correction / (sqrtf(second[k] / second_correction) + 1e-8F);
      }
      store<float, N>(first_moments, i, [&](int k) { return first[k]; });
      store<float, N>(second_moments, i, [&](int k) { return second[k]; });
    }
    const auto before = load<float, N>(weights, i);
    store<float, N>(weights, i, [&](int k) { return before[k] - learning_rate * direction[k]; });
  }
};

using Job = std::variant<Fill, Narrow, Widen, Sum, AddBias, Activate, ActivateBackward, CopyRuns,
                         ResizePixels, SumChunks, SumRows, LookUp, LookUpBackward, FindLoss,
                         FindOverflow, Update>;

}  // namespace headrace::train
