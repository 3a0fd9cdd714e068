#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "train/backend.h"

namespace headrace::train {

// A model's layers in order. The first must be an Embedding, a Convolution or a Dense, and the last
// gives logits.
using Model = std::vector<Layer>;

// Sums over the examples of some batches.
struct Score {
  double loss = 0;
  double correct = 0;
  std::int64_t examples = 0;

  Score& operator+=(const Score& other);
  double mean_loss() const { return loss / static_cast<double>(examples); }
  double accuracy() const { return correct / static_cast<double>(examples); }
};

// Examples in the backend's memory.
struct Batch {
  const float* inputs;
  const std::int64_t* labels;
  int size;
  int width;  // It may differ between batches, if no weight depends on it.
};

// A classifier's weights, and the means to train it. Each call returns when the device is done.
class Network {
 public:
  // `example` is the shape of one input, and `backend` must outlive the network.
  Network(Backend& backend, Model model, Dims example, std::uint64_t seed);

  // One step of gradient descent. The score is from before it.
  Score train(const Batch& batch, Optimizer optimizer, float learning_rate);

  Score evaluate(const Batch& batch);

  std::size_t parameter_count() const { return parameter_count_; }

 private:
  // Everything that depends on a batch's size and width.
  struct Plan {
    std::vector<std::unique_ptr<Kernel>> kernels;
    std::vector<Array> outputs;
    std::vector<Array> output_gradients;
    Array scores;
  };

  struct Offsets {
    std::size_t weights;
    std::size_t statistics;
  };

  Plan& plan_for(const Batch& batch);
  Buffers buffers(const Plan& plan, std::size_t layer, const Batch& batch) const;
  void forward(const Plan& plan, const Batch& batch, Mode mode);
  Score read_score(const Plan& plan, const Batch& batch);

  Backend& backend_;
  Model model_;
  Dims example_;
  int classes_ = 0;
  std::size_t parameter_count_ = 0;

  // All the layers share each array, so that one kernel updates them all.
  std::vector<Offsets> offsets_;
  std::size_t weight_count_ = 0;
  Array weights_;
  Array gradients_;
  Array first_moments_;
  Array second_moments_;
  Array statistics_;
  std::int64_t steps_ = 0;

  std::map<std::pair<int, int>, Plan> plans_;
};

}  // namespace headrace::train
