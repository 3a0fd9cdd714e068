// What the package asks of a dataset without going through it: its stages, its shapes, one element.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "core/tensors.h"
#include "plan/iterator_impl.h"
#include "python/bindings/bindings.h"
#include "python/bindings/elements.h"

namespace headrace::python {
namespace {

using namespace internal;
using namespace nb::literals;

// The last stage that makes the length unknown, whatever the readers before it know. Or null.
const Node* hider_of_length(const Node& node) {
  if (node.traits.cardinality != kUnknown || node.file_source != nullptr) return nullptr;
  if (node.identity.remote != nullptr) return hider_of_length(*node.identity.remote);
  if (node.flow.kind == Flow::Kind::kVarying) return &node;
  const Node* hider = &node;
  for (const NodePtr& input : node.inputs) {
    if (input->traits.cardinality == kUnknown && (hider = hider_of_length(*input)) != nullptr)
      break;
  }
  return hider;
}

// Those of the first elements, from 1 to `count` of them. They are read on this thread, and leave
// the epoch count alone.
std::vector<Spec> sampled_specs(const Dataset& dataset, std::size_t count) {
  return wait_for([&] {
    constexpr int kMostFailures = 100;
    IteratorImpl run(Node::of(dataset), 0, Activity::kSampling);
    std::vector<Spec> specs;
    std::exception_ptr first_error;
    for (int failures = 0; specs.size() < count && failures < kMostFailures && !Waiting::ended();) {
      try {
        Element element;
        if (!run.next(element)) break;
        specs.push_back(spec_of(element));
      } catch (...) {
        if (failures++ == 0) first_error = std::current_exception();
      }
    }
    if (!specs.empty()) return specs;
    if (first_error) std::rethrow_exception(first_error);
    fail(Code::kFailedPrecondition,
         "there is no element to infer the spec from; give the function an output_signature");
  });
}

// `dataset`, with the structure, dtypes and ranks of the first element of `sample`.
Dataset inferred(const Dataset& dataset, const Dataset& sample) {
  Spec spec = sampled_specs(sample, 1).front();
  for (TensorSpec& leaf : spec.tensors())
    leaf.shape = Shape(std::vector(leaf.shape.rank(), kUnknown));
  Node node = *Node::of(dataset);
  node.traits.spec = std::move(spec);
  return std::move(node).finish();
}

// Up to `most` of the last stages, the last first: each one's level, name, length and spec.
nb::list stages_of(const Dataset& dataset, std::size_t most) {
  nb::list rows;
  std::vector<std::pair<const Node*, int>> left = {{Node::of(dataset).get(), 0}};
  while (!left.empty() && rows.size() < most) {
    const auto [node, level] = left.back();
    left.pop_back();
    const Display& display = node->display;
    const std::optional<Spec>& spec = node->traits.spec;
    if (!display.hidden) {
      const std::string& name = display.label.empty() ? display.name : display.label;
      rows.append(nb::make_tuple(level, nb::bytes(name.data(), name.size()),
                                 node->traits.endless ? kInfinite : node->traits.cardinality,
                                 spec ? spec->to_string() : ""));
    }
    const bool joins = node->inputs.size() > 1;
    for (const NodePtr& input : node->inputs) {
      left.emplace_back(input.get(), level + (joins && !display.hidden ? 1 : 0));
      if (display.adds_up_inputs || display.hidden) break;
    }
  }
  return rows;
}

nb::dict options_of(const Dataset& dataset) {
  const auto& [seed, threads, memory_budget, deterministic, optimize, trace] = dataset.options();
  nb::dict options;
  options["seed"] = seed;
  options["threads"] = threads;
  options["memory_budget"] = memory_budget;
  options["deterministic"] = deterministic;
  options["optimize"] = optimize;
  options["trace"] = trace ? nb::cast(trace->string()) : nb::none();
  return options;
}

}  // namespace

void bind_inspection(nb::class_<Dataset>& type) {
  type.def_prop_ro("hider_of_length",
                   [](const Dataset& self) {
                     const Node* hider = hider_of_length(*Node::of(self));
                     return hider != nullptr ? hider->name() : "";
                   })
      .def("inferred", &inferred)
      .def("sampled_specs",
           [](const Dataset& self, std::size_t count) {
             nb::list specs;
             for (const Spec& spec : sampled_specs(self, count)) specs.append(spec_to_python(spec));
             return specs;
           })
      .def("stages", &stages_of)
      .def("options", &options_of)
      .def("at", [](const Dataset& self, std::int64_t index, std::int64_t epoch) {
        Element element = wait_for([&] { return self.at(index, epoch); });
        make_exclusive(element);
        return to_numpy(element);
      });
}

}  // namespace headrace::python
