// Models, as graphs of layers.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "tools/train/backend/jobs.h"
#include "tools/train/models/layers.h"

namespace headrace::train {

struct Graph;

// The output of a layer, while its graph is being built.
struct Value {
  Graph* graph;
  int node;

  const Dims& dims() const;
};

Value operator>>(Value input, const Layer& layer);
Value operator+(Value a, Value b);
Value concat(const std::vector<Value>& parts);

// Weights come in groups, which graphs share by number. A graph's losses train just one group.
struct Graph {
  struct Node {
    Layer layer;
    std::vector<int> inputs;
    Dims input;  // For one example.
    Dims output;
    int group = 0;
    std::size_t weights = 0;  // Where its own start, in the group's.
    std::size_t statistics = 0;
  };

  struct Loss {
    LossKind kind;
    int output;
    std::variant<int, float> target;  // A node, or a constant.
  };

  Value input(const std::string& field, const Dims& example,
              Input::Kind kind = Input::Kind::kValues);
  Value add(const Layer& layer, const std::vector<Value>& inputs);

  // The layers that follow take that group's weights, from their start. They must be the same
  // layers in every graph.
  void use_group(int number);

  // Adds a loss against a field of the batch, or against a constant.
  void minimize(LossKind kind, Value output, const std::string& field);
  void minimize(LossKind kind, Value output, float target);

  std::vector<Node> nodes;  // Each comes after its inputs.
  std::vector<Loss> losses;
  int learner = 0;  // The group.

 private:
  Node next_{};  // The group and the offsets of the next layer.
};

// The Dims that a layer takes for its input, given those of its inputs.
Dims joined(const Layer& layer, const std::vector<Dims>& inputs);

struct Model {
  struct Group {
    std::size_t weights = 0;  // With some padding, as are the statistics.
    std::size_t statistics = 0;
    std::size_t parameters = 0;
  };

  std::vector<Group> groups() const;

  // A training step takes each in turn, and updates the weights after each.
  std::vector<Graph> objectives;

  // For a generative model: a graph whose last node makes images from -1 to 1.
  std::optional<Graph> sampler{};
};

}  // namespace headrace::train
