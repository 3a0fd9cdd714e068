// One copy of a model, on one device.
#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "tools/train/plan.h"

namespace headrace::train {

// Sums over the examples of some batches.
struct Score {
  double loss = 0;
  double correct = 0;
  std::int64_t examples = 0;
  bool overflowed = false;  // Whether an update was skipped, since a gradient was not finite.

  Score& operator+=(const Score& other);
  double mean_loss() const { return loss / static_cast<double>(examples); }
  double accuracy() const { return correct / static_cast<double>(examples); }
};

struct Descent {
  Optimizer optimizer = Optimizer::kSgd;
  float first_decay = 0.9F;  // Momentum, or Adam's first beta.
};

// One copy of a model on one backend, both of which must outlive it. Its weights start as zeros.
class Replica {
 public:
  Replica(Backend& backend, const Model& model, const Descent& descent, bool record);

  Backend& backend() const { return backend_; }
  const std::vector<Variables>& groups() const { return groups_; }

  // Sets aside the memory for run(), if that has not been done.
  const Plan& prepare(const Graph& graph, const Batch& batch, Mode mode);

  // Adds to the score and, in training, finds the gradients of the graph's learner.
  void run(const Graph& graph, const Batch& batch, Mode mode) {
    prepare(graph, batch, mode).run(batch);
  }

  // `number` counts the group's updates from 1. Call refresh() after it.
  void update(int group, std::int64_t number, float learning_rate, float gradient_scale);

  // Must follow any change to a group's weights.
  void refresh(int group);

  void set_loss_scale(float scale);

  // Waits for the device, and starts a new score.
  Score take_score(int examples);

  // Frees the memory for activations.
  void forget_plans();

 private:
  // The values of state_.
  enum : std::uint8_t { kLoss, kCorrect, kOverflow, kLossScale, kValues };

  Backend& backend_;
  Descent descent_;
  bool record_;
  std::vector<Variables> groups_;
  Array state_;
  std::map<std::tuple<const Graph*, Mode, int, int>, Plan> plans_;
};

}  // namespace headrace::train
