#include "tools/train/models/graph.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/errors.h"

namespace headrace::train {
namespace {

// Even as float16, the next layer's then start on the 256-byte boundary that cuDNN prefers.
std::size_t padded(std::size_t count) { return internal::round_up<std::size_t>(count, 128); }

}  // namespace

const Dims& Value::dims() const { return graph->nodes[node].output; }

Value operator>>(Value input, const Layer& layer) { return input.graph->add(layer, {input}); }
Value operator+(Value a, Value b) { return a.graph->add(Add{}, {a, b}); }
Value concat(const std::vector<Value>& parts) { return parts.front().graph->add(Concat{}, parts); }

Dims joined(const Layer& layer, const std::vector<Dims>& inputs) {
  Dims whole = inputs.front();
  for (const Dims& other : std::span(inputs).subspan(1)) {
    if (other.height != whole.height || other.width != whole.width ||
        (std::holds_alternative<Add>(layer) && other.channels != whole.channels)) {
      internal::fail(Code::kInvalidArgument, "the model joins branches of different shapes");
    }
    if (std::holds_alternative<Concat>(layer)) whole.channels += other.channels;
  }
  return whole;
}

Value Graph::input(const std::string& field, const Dims& example, Input::Kind kind) {
  nodes.push_back({Input{field, kind}, {}, example, example});
  return {this, static_cast<int>(nodes.size()) - 1};
}

Value Graph::add(const Layer& layer, const std::vector<Value>& inputs) {
  Node node = next_;
  node.layer = layer;
  std::vector<Dims> dims;
  for (const Value& input : inputs) {
    node.inputs.push_back(input.node);
    dims.push_back(input.dims());
  }
  node.input = joined(layer, dims);
  const LayerSizes sizes = sizes_of(layer, node.input);
  node.output = sizes.output;
  next_.weights += padded(sizes.weights);
  next_.statistics += padded(sizes.statistics);
  nodes.push_back(std::move(node));
  return {this, static_cast<int>(nodes.size()) - 1};
}

void Graph::use_group(int number) {
  next_ = {};
  next_.group = number;
}

void Graph::minimize(LossKind kind, Value output, const std::string& field) {
  const int width = kind == LossKind::kSoftmax ? 1 : output.dims().features();
  losses.push_back({kind, output.node, input(field, {1, 1, 1, width}, Input::Kind::kTarget).node});
}

void Graph::minimize(LossKind kind, Value output, float target) {
  losses.push_back({kind, output.node, target});
}

std::vector<Model::Group> Model::groups() const {
  std::vector<Group> all;
  for (const Graph& graph : objectives) {
    for (const Graph::Node& node : graph.nodes) {
      all.resize(std::max<std::size_t>(all.size(), node.group + 1));
      Group& group = all[node.group];
      if (node.weights < group.weights) continue;  // An earlier graph has this layer.
      const LayerSizes sizes = sizes_of(node.layer, node.input);
      group.weights += padded(sizes.weights);
      group.statistics += padded(sizes.statistics);
      group.parameters += sizes.parameters;
    }
  }
  return all;
}

}  // namespace headrace::train
