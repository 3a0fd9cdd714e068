// Dataset's stages, with arguments that the package's Python files have checked.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "core/errors.h"
#include "core/fields.h"
#include "python/bindings/bindings.h"
#include "python/bindings/elements.h"
#include "stages/caching/detail/cache_store.h"
#include "stages/mapping/map.h"
#include "stages/replicas/distribute_datasets_from_function.h"
#include "stages/replicas/from_streams.h"
#include "text/tokeniser.h"

namespace headrace::python {
namespace {

using namespace internal;
using namespace nb::literals;
using Counts = std::vector<std::int64_t>;
using Datasets = std::vector<Dataset>;

// Python never runs on the pool, so parallel calls count as blocking.
Dataset map_python(const Dataset& input, std::string name, nb::object function, bool takes_rng,
                   bool sends_to_workers, MapOptions options) {
  options.blocking = true;
  const bool is_parallel = options.num_parallel_calls.value_or(1) != 1;
  const CallbackOptions callback{.signature = options.output_signature,
                                 .takes_rng = takes_rng,
                                 .parallel = is_parallel && !sends_to_workers,
                                 .sends_to_workers = sends_to_workers};
  return map_with(input, std::move(name), map_callback(std::move(function), callback), options,
                  sends_to_workers ? SpareRng::kOfElement : SpareRng::kNone);
}

Dataset map_rows_python(const Dataset& input, nb::object function, std::int64_t rows,
                        MapOptions options) {
  options.blocking = true;
  Node node = start_map_rows(input, "map");
  node.traits.spec = options.output_signature;
  node.traits.batched = false;
  return finish_map_rows(
      std::move(node), rows_callback(std::move(function), options.output_signature), rows, options);
}

// `identity` stands for all that decides the ids.
Dataset tokenise(const Dataset& input, nb::object encode, const FieldPath& path,
                 const std::string& identity, std::int64_t rows, MapOptions options) {
  options.blocking = true;
  Node node = start_map_rows(input, "tokenizer");
  node.identity.text += identity;
  require(!node.traits.batched, node.name(), "this applies to one example, so put it before batch");
  if (std::optional<Spec>& spec = node.traits.spec) {
    in_stage(node.name(), [&] {
      TensorSpec& operand = spec->tensors()[find_operand(spec->structure(), path)];
      operand = token_ids_spec(operand);
    });
  }
  return finish_map_rows(std::move(node), tokeniser_callback(std::move(encode), path), rows,
                         options);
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

// `size` is a number, or a function of the key.
Dataset group_by_window(const Dataset& input, nb::object key, bool takes_rng, nb::object reduce,
                        nb::object size) {
  Function<std::int64_t> key_of = length_callback(std::move(key), takes_rng);
  Dataset::Reducer reducer = reducer_callback(std::move(reduce));
  if (nb::isinstance<nb::int_>(size))
    return input.group_by_window(std::move(key_of), std::move(reducer),
                                 nb::cast<std::int64_t>(size));
  return input.group_by_window(
      std::move(key_of), std::move(reducer),
      [size_of = length_callback(std::move(size), false)](std::int64_t each) {
        Element argument = Tensor::scalar(each);
        Rng unused(0);
        return size_of.call(argument, unused);
      });
}

// Defines `name` as cached() or snapshotted().
void bind_cache(nb::class_<Dataset>& type, const char* name, decltype(cached)* make) {
  type.def(name,
           [make](const Dataset& self, const nb::bytes& path, const CacheOptions& options,
                  const std::vector<std::tuple<std::string, std::string, std::string>>& digests) {
             std::vector<FunctionDigest> functions;
             for (const auto& [function, dialect, digest] : digests)
               functions.push_back({function, dialect, digest});
             const std::string place(path.c_str(), path.size());
             return wait_for([&] { return make(self, place, options, std::move(functions)); });
           });
}

void bind_transforms(nb::class_<Dataset>& type) {
  type.def("map_python", &map_python)
      .def("map_rows", &map_rows_python)
      .def("tokenise", &tokenise)
      .def("map", nb::overload_cast<const Op&, const MapOptions&>(&Dataset::map, nb::const_))
      .def("flat_map",
           [](const Dataset& self, nb::object function, bool takes_rng) {
             return self.flat_map(dataset_callback(std::move(function), takes_rng));
           })
      .def("interleave",
           [](const Dataset& self, nb::object function, bool takes_rng,
              const InterleaveOptions& options) {
             return self.interleave(dataset_callback(std::move(function), takes_rng), options);
           })
      .def("scan", &scan, "initial"_a.none(), "function"_a)
      .def("enumerate", &Dataset::enumerate);
}

// Those that wait may have to index files.
void bind_ordering(nb::class_<Dataset>& type) {
  type.def("filter",
           [](const Dataset& self, nb::object function, bool takes_rng) {
             return self.filter(predicate_callback(std::move(function), takes_rng));
           })
      .def("take_while",
           [](const Dataset& self, nb::object function, bool takes_rng) {
             return self.take_while(predicate_callback(std::move(function), takes_rng));
           })
      .def("unique", &Dataset::unique)
      .def("rejection_resample",
           [](const Dataset& self, nb::object function, bool takes_rng, std::vector<double> target,
              const ResampleOptions& options) {
             return self.rejection_resample(length_callback(std::move(function), takes_rng),
                                            std::move(target), options);
           })
      .def("ignore_errors",
           [](const Dataset& self, const IgnoreErrorsOptions& options) {
             return wait_for([&] { return self.ignore_errors(options); });
           })
      .def(
          "shuffle",
          [](const Dataset& self, std::optional<std::int64_t> size, const ShuffleOptions& options) {
            if (size) return self.shuffle(*size, options);
            return wait_for([&] { return self.shuffle(options); });
          })
      .def("block_shuffle",
           [](const Dataset& self, std::int64_t block_size, std::int64_t window,
              const ShuffleOptions& options) {
             return wait_for([&] { return self.block_shuffle(block_size, window, options); });
           })
      .def("repeat", &Dataset::repeat)
      .def("repeat_each", &Dataset::repeat_each)
      .def("sample",
           [](const Dataset& self, const nb::bytes& doubles, std::int64_t count,
              const WeightedSampleOptions& options) {
             std::vector<double> weights(doubles.size() / sizeof(double));
             std::copy_n(doubles.c_str(), weights.size() * sizeof(double),
                         reinterpret_cast<char*>(weights.data()));
             return wait_for([&] { return self.sample(std::move(weights), count, options); });
           })
      .def("take", &Dataset::take)
      .def("skip", &Dataset::skip)
      .def("shard",
           [](const Dataset& self, std::int64_t count, std::int64_t index,
              const ShardOptions& options) {
             return wait_for([&] { return self.shard(count, index, options); });
           })
      .def("split", [](const Dataset& self, const std::vector<double>& sizes, std::uint64_t seed) {
        return wait_for([&] { return self.split(sizes, seed); });
      });
}

void bind_batching(nb::class_<Dataset>& type) {
  type.def("batch", &Dataset::batch)
      .def("padded_batch", &Dataset::padded_batch)
      .def("bucket_by_sequence_length",
           [](const Dataset& self, nb::object function, bool takes_rng, Counts boundaries,
              Counts sizes, const BucketOptions& options) {
             return self.bucket_by_sequence_length(length_callback(std::move(function), takes_rng),
                                                   std::move(boundaries), std::move(sizes),
                                                   options);
           })
      .def("ragged_batch", &Dataset::ragged_batch)
      .def("group_by_window", &group_by_window)
      .def("batch_by_tokens", &Dataset::batch_by_tokens)
      .def("unbatch", &Dataset::unbatch)
      .def("rebatch",
           [](const Dataset& self, Counts sizes, const BatchOptions& options) {
             return sizes.size() == 1 ? self.rebatch(sizes[0], options)
                                      : self.rebatch(std::move(sizes), options);
           })
      .def("window", &Dataset::window)
      .def("pack", &Dataset::pack)
      .def("for_replica", nb::overload_cast<std::int64_t, std::int64_t, const ReplicaOptions&>(
                              &Dataset::for_replica, nb::const_));
}

void bind_joins(nb::module_& module, nb::class_<Dataset>& type) {
  type.def("concatenate", &Dataset::concatenate);
  module.def("zip_tuple", nb::overload_cast<const Datasets&>(&Dataset::zip));
  module.def("zip_dict",
             nb::overload_cast<const std::vector<std::pair<std::string, Dataset>>&>(&Dataset::zip));
  module.def("sample_from_datasets", &Dataset::sample_from_datasets);
  module.def("choose_from_datasets", &Dataset::choose_from_datasets);
  module.def("check_streams", [](std::int64_t count, std::int64_t rank, std::int64_t replicas) {
    check_streams(count, {rank, replicas});
  });
  module.def("from_streams", [](const Datasets& streams, std::int64_t rank, std::int64_t replicas) {
    return streamed(streams, {rank, replicas});
  });
  module.def("distributed", &distributed, nb::call_guard<NoGil>());
}

void bind_delivery(nb::class_<Dataset>& type) {
  bind_cache(type, "cache", cached);
  bind_cache(type, "snapshot", snapshotted);
  type.def("save",
           [](const Dataset& self, const std::filesystem::path& folder) {
             wait_for([&] { self.save(folder); });
           })
      .def("named", [](const Dataset& self, const std::string& name) { return self.named(name); })
      .def("prefetch", &Dataset::prefetch)
      .def("to_device", &Dataset::to_device, nb::call_guard<NoGil>())
      .def("with_options", &Dataset::with_options);
}

}  // namespace

void bind_stages(nb::module_& module, nb::class_<Dataset>& type) {
  bind_transforms(type);
  bind_ordering(type);
  bind_batching(type);
  bind_joins(module, type);
  bind_delivery(type);
}

}  // namespace headrace::python
