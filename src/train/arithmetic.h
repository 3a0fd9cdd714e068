// What the GPU's kernels compute. The CPU backend calls the same functions, so its tests cover
// them.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#ifdef __CUDACC__
#define HEADRACE_HOST_DEVICE __host__ __device__
#else
#define HEADRACE_HOST_DEVICE
#endif

namespace headrace::train {

// A batch's softmax cross-entropy.
struct CrossEntropy {
  const float* logits;  // [rows][classes]
  const std::int64_t* labels;
  int rows;
  int classes;
  float* gradient;  // Of the mean loss, with respect to the logits.
  float* scores;    // For each row its loss, then 1 if its highest logit is its label's, or else 0.
};

HEADRACE_HOST_DEVICE inline void score_row(const CrossEntropy& batch, std::size_t row) {
  const float* logits = batch.logits + row * batch.classes;
  const std::int64_t label = batch.labels[row];
  int best = 0;
  for (int i = 1; i < batch.classes; ++i) best = logits[i] > logits[best] ? i : best;
  float total = 0;
  for (int i = 0; i < batch.classes; ++i) total += expf(logits[i] - logits[best]);
  for (int i = 0; i < batch.classes; ++i) {
    const float error = expf(logits[i] - logits[best]) / total - (i == label ? 1.0F : 0.0F);
    batch.gradient[row * batch.classes + i] = error / static_cast<float>(batch.rows);
  }
  const bool valid = label >= 0 && label < batch.classes;
  batch.scores[2 * row] = valid ? logf(total) + logits[best] - logits[label] : NAN;
  batch.scores[2 * row + 1] = best == label ? 1.0F : 0.0F;
}

// A batch's tokens, and a table with a row for each token that there is. Row 0 stands for zeros.
struct Lookup {
  // Each lane adds up the gradients of its own rows, in order, so that sums repeat exactly.
  int lanes;

  const float* tokens;
  std::size_t count;
  int channels;
  const float* table;
  float* values;                 // [count][channels]
  const float* value_gradients;  // The same.
  float* table_gradients;
};

// For `i` below count * channels.
HEADRACE_HOST_DEVICE inline void look_up(const Lookup& batch, std::size_t i) {
  const auto token = static_cast<std::size_t>(batch.tokens[i / batch.channels]);
  batch.values[i] = token == 0 ? 0 : batch.table[token * batch.channels + i % batch.channels];
}

// For `i` below lanes * channels. The table's gradients start as zeros.
HEADRACE_HOST_DEVICE inline void add_to_rows(const Lookup& batch, int i) {
  const int channel = i % batch.channels;
  const int lane = i / batch.channels;
  for (std::size_t at = 0; at < batch.count; ++at) {
    const auto token = static_cast<int>(batch.tokens[at]);
    if (token == 0 || token % batch.lanes != lane) continue;
    batch.table_gradients[static_cast<std::size_t>(token) * batch.channels + channel] +=
        batch.value_gradients[at * batch.channels + channel];
  }
}

enum class Optimizer : std::uint8_t { kSgd, kMomentum, kAdam };

// One step of an optimiser over all the weights.
struct Update {
  static constexpr float kFirstDecay = 0.9F;
  static constexpr float kSecondDecay = 0.999F;

  Optimizer optimizer;
  float learning_rate;
  float first_correction;  // Adam's 1 - decay^step, for each moment.
  float second_correction;
  std::size_t count;
  float* weights;
  const float* gradients;
  float* first_moments;
  float* second_moments;
};

HEADRACE_HOST_DEVICE inline void update_weight(const Update& update, std::size_t i) {
  float direction = update.gradients[i];
  float& first = update.first_moments[i];
  float& second = update.second_moments[i];
  if (update.optimizer == Optimizer::kMomentum) {
    direction = first = Update::kFirstDecay * first + direction;
  } else if (update.optimizer == Optimizer::kAdam) {
    first += (1 - Update::kFirstDecay) * (direction - first);
    second += (1 - Update::kSecondDecay) * (direction * direction - second);
    direction =
        first / update.first_correction / (sqrtf(second / update.second_correction) + 1e-8F);
  }
  update.weights[i] -= update.learning_rate * direction;
}

}  // namespace headrace::train
