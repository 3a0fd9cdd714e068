// Dataset's stages, with positional arguments that the package's Python files have checked.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "core/errors.h"
#include "python/bindings.h"
#include "python/elements.h"
#include "stages/cache_store.h"
#include "stages/distribute.h"
#include "stages/map.h"

namespace headrace::python {
namespace {

using namespace internal;
using namespace nb::literals;
using Count = std::optional<std::int64_t>;
using Flag = std::optional<bool>;
using Counts = std::vector<std::int64_t>;
using Datasets = std::vector<Dataset>;

// Python never runs on the pool, so parallel calls count as blocking.
Dataset map_python(const Dataset& input, std::string name, nb::object function, bool takes_rng,
                   Count calls, Flag deterministic, nb::handle signature) {
  const MapOptions options{calls, true, optional_spec(signature), deterministic};
  const CallbackOptions callback{options.output_signature, takes_rng, calls.value_or(1) != 1};
  return map_with(input, std::move(name), map_callback(std::move(function), callback), options);
}

Dataset scan(const Dataset& input, nb::handle initial, nb::object function) {
  return input.scan(
      in_stage("scan", [&] { return element_from(initial, Use::kCopy); }),
      [step = map_callback(std::move(function), {})](const Element& state, const Element& element) {
        Element arguments = Element::tuple({state, element});
        Rng unused(0);
        const Element result = step.call(arguments, unused);
        if (result.structure().kind() != Structure::Kind::kTuple ||
            result.structure().children().size() != 2) {
          fail(Code::kInvalidArgument, "the function must return (state, output), but gave ",
               result.to_string());
        }
        return std::pair<Element, Element>(result[0], result[1]);
      });
}

PaddedBatchOptions padding(const std::map<std::string, Counts>& shapes,
                           const std::map<std::string, nb::object>& values, bool drop_remainder,
                           std::map<std::string, std::string> lengths) {
  PaddedBatchOptions options{.drop_remainder = drop_remainder, .lengths = std::move(lengths)};
  for (const auto& [path, sizes] : shapes) options.padded_shapes.emplace(path, sizes);
  in_stage("padding_values", [&] {
    for (const auto& [path, value] : values)
      options.padding_values[path] = element_from(value, Use::kCopy).tensor();
  });
  return options;
}

void bind_transforms(nb::class_<Dataset>& type) {
  type.def("map_python", &map_python, "name"_a, "function"_a, "takes_rng"_a, "calls"_a.none(),
           "deterministic"_a.none(), "signature"_a.none())
      .def(
          "map",
          [](const Dataset& self, const Op& op, Count calls, Flag deterministic,
             nb::handle signature) {
            return self.map(op, {calls, false, optional_spec(signature), deterministic});
          },
          "op"_a, "calls"_a.none(), "deterministic"_a.none(), "signature"_a.none())
      .def("flat_map",
           [](const Dataset& self, nb::object function, bool takes_rng) {
             return self.flat_map(dataset_callback(std::move(function), takes_rng));
           })
      .def(
          "interleave",
          [](const Dataset& self, nb::object function, bool takes_rng, std::int64_t cycle,
             std::int64_t block, Count calls, Flag deterministic) {
            return self.interleave(dataset_callback(std::move(function), takes_rng),
                                   {cycle, block, calls, deterministic});
          },
          "function"_a, "takes_rng"_a, "cycle"_a, "block"_a, "calls"_a.none(),
          "deterministic"_a.none())
      .def("scan", &scan, "initial"_a.none(), "function"_a)
      .def("enumerate", &Dataset::enumerate);
}

void bind_picking(nb::class_<Dataset>& type) {
  type.def("filter",
           [](const Dataset& self, nb::object function, bool takes_rng) {
             return self.filter(predicate_callback(std::move(function), takes_rng));
           })
      .def("take_while",
           [](const Dataset& self, nb::object function, bool takes_rng) {
             return self.take_while(predicate_callback(std::move(function), takes_rng));
           })
      .def("ignore_errors",
           [](const Dataset& self, bool log, bool substitute) {
             return wait_for([&] { return self.ignore_errors({log, substitute}); });
           })
      .def(
          "shuffle",
          [](const Dataset& self, Count size, std::optional<std::uint64_t> seed, bool reshuffle) {
            if (size) return self.shuffle(*size, {seed, reshuffle});
            return wait_for([&] { return self.shuffle({seed, reshuffle}); });
          },
          "size"_a.none(), "seed"_a.none(), "reshuffle"_a)
      .def("repeat", &Dataset::repeat)
      .def("take", &Dataset::take)
      .def("skip", &Dataset::skip)
      .def("shard",
           [](const Dataset& self, std::int64_t count, std::int64_t index, bool by_file) {
             return wait_for([&] { return self.shard(count, index, {by_file}); });
           })
      .def("split", [](const Dataset& self, const std::vector<double>& sizes, std::uint64_t seed) {
        return wait_for([&] { return self.split(sizes, seed); });
      });
}

void bind_grouping(nb::module_& module, nb::class_<Dataset>& type) {
  const nb::class_<PaddedBatchOptions> opaque(module, "Padding");
  module.def("padding", &padding);
  type.def(
          "batch",
          [](const Dataset& self, std::int64_t size, bool drop, nb::object collate) {
            return self.batch(
                size, {drop, collate.is_none() ? nullptr : collate_callback(std::move(collate))});
          },
          "size"_a, "drop"_a, "collate"_a.none())
      .def("padded_batch", &Dataset::padded_batch)
      .def("bucket_by_sequence_length",
           [](const Dataset& self, nb::object function, bool takes_rng, Counts boundaries,
              Counts sizes, const PaddedBatchOptions& how, bool to_boundary, bool no_padding) {
             return self.bucket_by_sequence_length(length_callback(std::move(function), takes_rng),
                                                   std::move(boundaries), std::move(sizes),
                                                   {how, to_boundary, no_padding});
           })
      .def("unbatch", &Dataset::unbatch)
      .def("rebatch",
           [](const Dataset& self, Counts sizes, bool drop) {
             return sizes.size() == 1 ? self.rebatch(sizes[0], {drop})
                                      : self.rebatch(std::move(sizes), {drop});
           })
      .def("window",
           [](const Dataset& self, std::int64_t size, std::int64_t shift, std::int64_t stride,
              bool drop) { return self.window(size, {shift, stride, drop}); })
      .def(
          "pack",
          [](const Dataset& self, std::int64_t length, Count eos, bool split, std::int64_t pad,
             bool drop) { return self.pack(length, {eos, split, pad, drop}); },
          "length"_a, "eos"_a.none(), "split"_a, "pad"_a, "drop"_a)
      .def("for_replica", [](const Dataset& self, std::int64_t rank, std::int64_t count, bool pad) {
        return self.for_replica(rank, count, {pad});
      });
}

void bind_joins(nb::module_& module, nb::class_<Dataset>& type) {
  type.def("concatenate", &Dataset::concatenate);
  module.def("zip_tuple", nb::overload_cast<const Datasets&>(&Dataset::zip));
  module.def("zip_dict",
             nb::overload_cast<const std::vector<std::pair<std::string, Dataset>>&>(&Dataset::zip));
  module.def(
      "sample_from_datasets",
      [](const Datasets& datasets, std::vector<double> weights, std::optional<std::uint64_t> seed,
         bool stop, Flag rerandomize) {
        return Dataset::sample_from_datasets(datasets,
                                             {std::move(weights), seed, stop, rerandomize});
      },
      "datasets"_a, "weights"_a, "seed"_a.none(), "stop"_a, "rerandomize"_a.none());
  module.def("choose_from_datasets",
             [](const Datasets& datasets, const Dataset& choices, bool stop) {
               return Dataset::choose_from_datasets(datasets, choices, {stop});
             });
  module.def("distributed", &distributed, nb::call_guard<NoGil>());
}

void bind_delivery(nb::class_<Dataset>& type) {
  type.def(
          "cache",
          [](const Dataset& self, const nb::bytes& path, std::optional<std::string> version,
             const std::vector<std::tuple<std::string, std::string, std::string>>& digests) {
            std::vector<FunctionDigest> functions;
            for (const auto& [name, dialect, digest] : digests)
              functions.push_back({name, dialect, digest});
            return cached(self, std::string(path.c_str(), path.size()), {std::move(version)},
                          std::move(functions));
          },
          "path"_a, "version"_a.none(), "digests"_a)
      .def("prefetch", &Dataset::prefetch)
      .def(
          "to_device",
          [](const Dataset& self, Device device, std::uintptr_t stream, std::int64_t depth,
             std::optional<std::size_t> limit) {
            return self.to_device(device, {stream_at(stream), depth, limit});
          },
          "device"_a, "stream"_a, "depth"_a, "limit"_a.none(), nb::call_guard<NoGil>())
      .def(
          "with_options",
          [](const Dataset& self, std::optional<std::uint64_t> seed, std::optional<int> threads,
             std::optional<std::size_t> memory_budget, Flag deterministic, Flag optimize,
             std::optional<std::filesystem::path> trace) {
            return self.with_options(
                {seed, threads, memory_budget, deterministic, optimize, std::move(trace)});
          },
          "seed"_a.none(), "threads"_a.none(), "memory_budget"_a.none(), "deterministic"_a.none(),
          "optimize"_a.none(), "trace"_a.none());
}

}  // namespace

void bind_stages(nb::module_& module, nb::class_<Dataset>& type) {
  bind_transforms(type);
  bind_picking(type);
  bind_grouping(module, type);
  bind_joins(module, type);
  bind_delivery(type);
}

}  // namespace headrace::python
