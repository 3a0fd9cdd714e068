// Keeping several replicas of a model in step.
#pragma once

#include <deque>
#include <span>
#include <vector>

#include "tools/train/replica.h"

namespace headrace::train {

enum class VariableUpdate : std::uint8_t {
  kReplicated,       // Each replica gets the sum of the gradients, and updates its own weights.
  kParameterServer,  // The first gets that sum, and sends the others its new weights.
  kIndependent,      // Nothing passes between them.
};

struct TeamOptions {
  Descent descent{};
  VariableUpdate variable_update = VariableUpdate::kReplicated;
  AllReduce all_reduce{};  // By default, through the first replica.
  bool record = false;
  std::uint64_t seed = 0;
};

// The replicas of a model, trained in step.
class Team {
 public:
  // There is a replica for each of `backends`, which are all the same one or all different. They
  // must outlive the team, as must `model`.
  Team(const std::vector<Backend*>& backends, const Model& model, TeamOptions options);

  // One step, on a batch for each replica. The score is from before it.
  Score step(std::span<const Batch> batches, float learning_rate);

  std::deque<Replica>& replicas() { return replicas_; }

  // With the arrays below, all that decides the steps to come.
  struct Counters {
    std::int64_t steps = 0;
    float loss_scale = 1;
    std::int64_t steps_at_this_scale = 0;
  };

  struct Stored {
    Backend* backend;
    float* values;
    std::size_t count;
  };

  const Counters& counters() const { return counters_; }
  std::vector<Stored> stored() const;

  // Follows the writing of those arrays.
  void resume(const Counters& counters);

 private:
  void initialize();
  void run_everywhere(const Graph& graph, std::span<const Batch> batches);
  void update(int group, std::int64_t number, float learning_rate);
  void sum_on_first(int group);
  void send_from_first(int group, Array Variables::* array, std::size_t count);
  void adjust_loss_scale(bool overflowed);

  const Model& model_;
  TeamOptions options_;
  std::deque<Replica> replicas_;
  Array incoming_;  // On the first replica, for another's gradients.
  Counters counters_;
};

}  // namespace headrace::train
