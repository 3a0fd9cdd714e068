// The arithmetic that no library does for us, written once for both backends. A job is `count`
// independent items: a GPU gives each a thread, and the CPU loops over them. T is the type of
// activations and their gradients, to which the `void` pointers point. nvcc compiles this as C++17.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <variant>

#ifdef __CUDACC__
#define HEADRACE_HOST_DEVICE __host__ __device__
#else
#define HEADRACE_HOST_DEVICE
#endif

namespace headrace::train {

template <typename T>
HEADRACE_HOST_DEVICE float get(const void* values, int i) {
  return static_cast<float>(static_cast<const T*>(values)[i]);
}

template <typename T>
HEADRACE_HOST_DEVICE void set(void* values, int i, float value) {
  static_cast<T*>(values)[i] = T(value);
}

// Where a batch's values lie. A place is one pixel of one example.
struct Grid {
  int pixels;  // Of an example.
  int channels;
  bool planar;  // NCHW, rather than NHWC.

  HEADRACE_HOST_DEVICE int at(int place, int channel) const {
    return planar ? (place / pixels * channels + channel) * pixels + place % pixels
                  : place * channels + channel;
  }
  HEADRACE_HOST_DEVICE int channel_of(int i) const { return (planar ? i / pixels : i) % channels; }
};

struct Fill {
  int count;
  float* out;
  float value;

  template <typename T>
  HEADRACE_HOST_DEVICE void run(int i) const {
    out[i] = value;
  }
};

// From floats in NHWC.
struct Narrow {
  int count;
  const float* in;
  void* out;
  Grid grid;

  template <typename T>
  HEADRACE_HOST_DEVICE void run(int i) const {
    set<T>(out, grid.planar ? grid.at(i / grid.channels, i % grid.channels) : i, in[i]);
  }
};

// The reverse.
struct Widen {
  int count;
  const void* in;
  float* out;
  Grid grid;

  template <typename T>
  HEADRACE_HOST_DEVICE void run(int i) const {
    out[i] = get<T>(in, grid.planar ? grid.at(i / grid.channels, i % grid.channels) : i);
  }
};

// In this and the next three, the result may take the place of an argument.
struct Sum {
  int count;
  const void* a;
  const void* b;
  void* out;

  template <typename T>
  HEADRACE_HOST_DEVICE void run(int i) const {
    set<T>(out, i, get<T>(a, i) + get<T>(b, i));
  }
};

struct AddBias {
  int count;
  const void* x;
  const float* bias;
  void* y;
  Grid grid;

  template <typename T>
  HEADRACE_HOST_DEVICE void run(int i) const {
    set<T>(y, i, get<T>(x, i) + bias[grid.channel_of(i)]);
  }
};

// Tanh, or else a rectifier with `slope` below 0.
struct Activate {
  int count;
  bool tanh;
  float slope;
  const void* x;
  void* y;

  template <typename T>
  HEADRACE_HOST_DEVICE void run(int i) const {
    const float value = get<T>(x, i);
    set<T>(y, i, tanh ? tanhf(value) : value * (value > 0 ? 1 : slope));
  }
};

struct ActivateBackward {
  int count;
  bool tanh;
  float slope;
  const void* y;
  const void* dy;
  void* dx;

  template <typename T>
  HEADRACE_HOST_DEVICE void run(int i) const {
    const float value = get<T>(y, i);
    set<T>(dx, i, get<T>(dy, i) * (tanh ? 1 - value * value : value > 0 ? 1 : slope));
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

  template <typename T>
  HEADRACE_HOST_DEVICE void run(int i) const {
    static_cast<T*>(out)[i / length * out_pitch + i % length] =
        static_cast<const T*>(in)[i / length * in_pitch + i % length];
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

  template <typename T>
  HEADRACE_HOST_DEVICE void run(int i) const {
    if (gradients[i] * 0 != 0) *flag = 1;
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

  template <typename T>
  HEADRACE_HOST_DEVICE void run(int i) const {
    if (*skip != 0) return;
    float direction = gradients[i] * gradient_scale;
    if (optimizer == Optimizer::kMomentum) {
      direction = first_moments[i] = first_decay * first_moments[i] + direction;
    } else if (optimizer == Optimizer::kAdam) {
      const float first = first_moments[i] += (1 - first_decay) * (direction - first_moments[i]);
      const float second = second_moments[i] +=
          (1 - kSecondDecay) * (direction * direction - second_moments[i]);
      direction = first / first_correction / (sqrtf(second / second_correction) + 1e-8F);
    }
    weights[i] -= learning_rate * direction;
  }
};

using Job =
    std::variant<Fill, Narrow, Widen, Sum, AddBias, Activate, ActivateBackward, CopyRuns, SumChunks,
                 SumRows, LookUp, LookUpBackward, FindLoss, FindOverflow, Update>;

}  // namespace headrace::train
