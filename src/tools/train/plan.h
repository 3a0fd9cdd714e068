// A graph of layers as a fixed list of steps on fixed memory.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "tools/train/backend/backend.h"
#include "tools/train/models/graph.h"

namespace headrace::train {

// Examples in a backend's memory, as float32 in NHWC.
struct Batch {
  std::map<std::string, const float*> fields;
  int size = 0;
  int tokens = 0;  // In each text, if there are texts.
};

// One group's arrays, on one replica. Its layers share each, so that one job updates them all.
struct Variables {
  Model::Group sizes;
  Array weights;
  Array half_weights;  // A copy, if the Format is float16.
  Array gradients;
  Array first_moments;
  Array second_moments;
  Array statistics;
};

// All the work of one graph for one shape of batch, with its memory set aside.
class Plan {
 public:
  // What it works with. All of these must outlive it.
  struct Setting {
    Backend& backend;
    std::span<const Variables> groups;
    const float* loss_scale;
    float* totals;  // Where it adds the sum of the losses, and then the number of right answers.
    bool record;    // Whether to use Backend::record.
  };

  // Only the shape of `batch` matters. In training, it also finds the learner's gradients.
  Plan(const Setting& setting, const Graph& graph, const Batch& batch, Mode mode);

  void run(const Batch& batch) const;

  // Of the last node, as floats in NHWC.
  std::vector<float> read_output() const;

 private:
  class Builder;

  Backend& backend_;
  std::vector<Array> arrays_;
  std::vector<std::function<void(const Batch&)>> loads_;
  std::function<void()> work_;
  const void* output_ = nullptr;
  Dims output_dims_{};
};

}  // namespace headrace::train
