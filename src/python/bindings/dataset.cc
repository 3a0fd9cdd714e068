#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "core/system/launcher.h"
#include "core/tensors.h"
#include "headrace/headrace.h"
#include "python/bindings/bindings.h"
#include "python/bindings/elements.h"
#include "python/bindings/errors.h"
#include "python/bindings/options.h"
#include "runtime/identity/history.h"
#include "runtime/node.h"
#include "stages/sources/range.h"

namespace headrace::python {
namespace {

using namespace internal;
using namespace nb::literals;

// The tensors of a source. They pickle as NumPy values, so what the user gave need not be kept.
struct Values {
  explicit Values(Element given) : element(std::move(given)) {}
  Values(const Values&) = delete;

  // An array that has been borrowed is writable again as soon as its last user has gone.
  ~Values() {
    const nb::error_scope keep_pending_exception;
    element = {};
    release_dropped();
  }

  Element element;
};

// `dataset`, with the stage `substitute` in place of `original`, which is its first input, or that
// one's, and so on. The two stages must have equal traits.
Dataset with_stage_replaced(const Dataset& dataset, const Dataset& original,
                            const Dataset& substitute) {
  std::vector<NodePtr> later;
  for (NodePtr node = Node::of(dataset); node != Node::of(original); node = node->input()) {
    if (node->inputs.empty()) throw std::logic_error("the stage to replace is not upstream");
    later.push_back(node);
  }
  Dataset result = substitute;
  for (; !later.empty(); later.pop_back()) {
    Node node = *later.back();
    node.inputs.front() = Node::of(result);
    result = std::move(node).finish();
  }
  return result;
}

void bind_sources(nb::module_& module) {
  module.def("range", nb::overload_cast<std::int64_t, std::int64_t, std::int64_t>(&Dataset::range));
  module.def("counter", &Dataset::counter);
  module.def("random", &Dataset::random);
  module.def("load", [](const std::filesystem::path& folder) {
    return wait_for([&] { return Dataset::load(folder); });
  });
  module.def("positions", &positions);
  module.def("rank_in_job", [] {
    const RankInfo place = in_stage("for_replica", rank_in_job);
    return std::pair(place.rank, place.count);
  });
  nb::class_<Values>(module, "Values")
      .def(
          "__init__",
          [](Values* self, nb::handle value, const std::string& stage) {
            new (self) Values{in_stage(stage, [&] { return element_from(value, Use::kHold); })};
          },
          "value"_a.none(), "stage"_a)
      .def("__reduce__", [](const Values& self) {
        return nb::make_tuple(nb::type<Values>(), nb::make_tuple(to_numpy(self.element), ""));
      });
  module.def("from_tensors",
             [](const Values& values) { return Dataset::from_tensors(values.element); });
  module.def("from_tensor_slices",
             [](const Values& values) { return Dataset::from_tensor_slices(values.element); });
  module.def(
      "from_generator",
      [](nb::object start, nb::handle signature, bool check_shapes, bool repeatable) {
        const std::optional<Spec> spec = optional_spec(signature);
        return generated(generator_callback(std::move(start), spec),
                         check_shapes ? spec : std::nullopt, {repeatable});
      },
      "start"_a, nb::kw_only(), "signature"_a.none(), "check_shapes"_a, "repeatable"_a);
  bind_options(module, "ListFilesOptions", HEADRACE_OPTION(ListFilesOptions, shuffle),
               HEADRACE_OPTION(ListFilesOptions, seed));
  module.def("list_files", [](const Paths& patterns, const ListFilesOptions& options) {
    return wait_for([&] { return Dataset::list_files(strings_of(patterns), options); });
  });
  module.def("image_folder", [](const std::filesystem::path& directory, const Paths& classes) {
    return wait_for([&] { return image::folder(directory, {strings_of(classes)}); });
  });
}

}  // namespace

void bind_dataset(nb::module_& module) {
  nb::class_<Dataset> type(module, "Dataset");
  bind_stage_options(module);
  bind_sources(module);
  bind_stages(module, type);
  bind_inspection(type);
  type.def("cardinality", &Dataset::cardinality)
      .def("element_spec",
           [](const Dataset& self) {
             return self.element_spec() ? spec_to_python(*self.element_spec()) : nb::none();
           })
      .def_prop_rw(
          "next_epoch",
          [](const Dataset& self) {
            return wait_for([&] { return Node::epochs(self)->next.load(); });
          },
          [](const Dataset& self, std::int64_t epoch) {
            wait_for([&] { Node::epochs(self)->next = epoch; });
          })
      .def("count_epochs_as",
           [](const Dataset& self, std::uint64_t likeness) {
             wait_for([&] { Node::epochs(self, likeness); });
           })
      .def_prop_ro("has_history",
                   [](const Dataset& self) { return Node::of(self)->traits.history != nullptr; })
      .def_prop_ro("device",
                   [](const Dataset& self) {
                     const auto& placement = Node::of(self)->traits.placement;
                     return placement ? std::optional(placement->device) : std::nullopt;
                   })
      .def_prop_ro("stream",
                   [](const Dataset& self) {
                     const auto& placement = Node::of(self)->traits.placement;
                     return reinterpret_cast<std::uintptr_t>(placement ? placement->stream.handle()
                                                                       : nullptr);
                   })
      .def("with_stage_replaced", &with_stage_replaced)
      .def("labelled",
           [](const Dataset& self, const std::string& function) {
             Node node = *Node::of(self);
             node.display.label = absl::StrCat(node.name(), "(", function, ")");
             return std::move(node).finish();
           })
      .def(
          "iterator",
          [](const Dataset& self, const std::optional<std::vector<nb::bytes>>& states,
             std::optional<std::int64_t> epoch, nb::object convert) {
            std::vector<std::string> saved;
            for (const nb::bytes& state : states.value_or(std::vector<nb::bytes>()))
              saved.emplace_back(state.c_str(), state.size());
            Iterator iterator = wait_for([&] {
              if (states) return self.iterator(saved);
              return epoch ? self.iterator(*epoch) : self.iterator();
            });
            return wrap_iterator(std::move(iterator), std::move(convert));
          },
          "states"_a.none(), "epoch"_a.none(), "convert"_a.none());
}

}  // namespace headrace::python
