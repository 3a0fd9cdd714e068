// The structs of options that Dataset's stages take.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "core/errors.h"
#include "python/bindings/bindings.h"
#include "python/bindings/elements.h"
#include "python/bindings/options.h"

namespace headrace::python {
namespace {

using internal::in_stage;
using MaybeObject = std::optional<nb::object>;

std::optional<Spec> signature_from(const MaybeObject& value) {
  return value ? optional_spec(*value) : std::nullopt;
}

decltype(BatchOptions::collate) collate_from(const MaybeObject& function) {
  return function ? collate_callback(*function) : nullptr;
}

std::map<std::string, Shape> shapes_from(
    const std::map<std::string, std::vector<std::int64_t>>& sizes) {
  std::map<std::string, Shape> shapes;
  for (const auto& [path, each] : sizes) shapes.emplace(path, each);
  return shapes;
}

std::map<std::string, Tensor> padding_from(const std::map<std::string, nb::object>& values) {
  std::map<std::string, Tensor> tensors;
  in_stage("padding_values", [&] {
    for (const auto& [path, value] : values)
      tensors[path] = element_from(value, Use::kCopy).tensor();
  });
  return tensors;
}

std::optional<Overflow> overflow_from(const std::optional<int>& number) {
  return number ? std::optional(enum_from<Overflow>(*number)) : std::nullopt;
}

Stream stream_from(const std::uintptr_t& address) { return stream_at(address); }

}  // namespace

void bind_stage_options(nb::module_& module) {
  bind_options(module, "RandomOptions", HEADRACE_OPTION(RandomOptions, seed),
               HEADRACE_OPTION(RandomOptions, rerandomize_each_iteration));
  bind_options(module, "ResampleOptions", HEADRACE_OPTION(ResampleOptions, initial_dist),
               HEADRACE_OPTION(ResampleOptions, seed));
  bind_options(module, "RaggedBatchOptions", HEADRACE_OPTION(RaggedBatchOptions, drop_remainder));
  bind_options(module, "MapOptions", HEADRACE_OPTION(MapOptions, num_parallel_calls),
               HEADRACE_OPTION(MapOptions, deterministic),
               HEADRACE_OPTION(MapOptions, output_signature, signature_from));
  bind_options(module, "InterleaveOptions", HEADRACE_OPTION(InterleaveOptions, cycle_length),
               HEADRACE_OPTION(InterleaveOptions, block_length),
               HEADRACE_OPTION(InterleaveOptions, num_parallel_calls),
               HEADRACE_OPTION(InterleaveOptions, deterministic));
  bind_options(module, "IgnoreErrorsOptions", HEADRACE_OPTION(IgnoreErrorsOptions, log_warning),
               HEADRACE_OPTION(IgnoreErrorsOptions, substitute));
  bind_options(module, "ShuffleOptions", HEADRACE_OPTION(ShuffleOptions, seed),
               HEADRACE_OPTION(ShuffleOptions, reshuffle_each_iteration));
  bind_options(module, "WeightedSampleOptions", HEADRACE_OPTION(WeightedSampleOptions, replacement),
               HEADRACE_OPTION(WeightedSampleOptions, seed));
  bind_options(module, "ShardOptions", HEADRACE_OPTION(ShardOptions, by_file));
  bind_options(module, "BatchOptions", HEADRACE_OPTION(BatchOptions, drop_remainder),
               HEADRACE_OPTION(BatchOptions, collate, collate_from));
  bind_options(module, "PaddedBatchOptions",
               HEADRACE_OPTION(PaddedBatchOptions, padded_shapes, shapes_from),
               HEADRACE_OPTION(PaddedBatchOptions, padding_values, padding_from),
               HEADRACE_OPTION(PaddedBatchOptions, drop_remainder),
               HEADRACE_OPTION(PaddedBatchOptions, lengths),
               HEADRACE_OPTION(PaddedBatchOptions, side, enum_from<Side>));
  bind_options(module, "TokenBatchOptions", HEADRACE_OPTION(TokenBatchOptions, buffer_size),
               HEADRACE_OPTION(TokenBatchOptions, field),
               HEADRACE_OPTION(TokenBatchOptions, padding_values, padding_from),
               HEADRACE_OPTION(TokenBatchOptions, lengths),
               HEADRACE_OPTION(TokenBatchOptions, side, enum_from<Side>),
               HEADRACE_OPTION(TokenBatchOptions, seed));
  bind_options(module, "BucketOptions", HEADRACE_OPTION(BucketOptions, padding),
               HEADRACE_OPTION(BucketOptions, pad_to_bucket_boundary),
               HEADRACE_OPTION(BucketOptions, no_padding));
  bind_options(module, "WindowOptions", HEADRACE_OPTION(WindowOptions, shift),
               HEADRACE_OPTION(WindowOptions, stride),
               HEADRACE_OPTION(WindowOptions, drop_remainder));
  bind_options(
      module, "PackOptions", HEADRACE_OPTION(PackOptions, eos), HEADRACE_OPTION(PackOptions, split),
      HEADRACE_OPTION(PackOptions, pad_value), HEADRACE_OPTION(PackOptions, drop_remainder),
      HEADRACE_OPTION(PackOptions, strategy, enum_from<PackStrategy>),
      HEADRACE_OPTION(PackOptions, buffer_size),
      HEADRACE_OPTION(PackOptions, overflow, overflow_from), HEADRACE_OPTION(PackOptions, field),
      HEADRACE_OPTION(PackOptions, padding_values, padding_from),
      HEADRACE_OPTION(PackOptions, cu_seqlens));
  bind_options(module, "ReplicaOptions", HEADRACE_OPTION(ReplicaOptions, pad));
  bind_options(module, "SampleOptions", HEADRACE_OPTION(SampleOptions, weights),
               HEADRACE_OPTION(SampleOptions, seed),
               HEADRACE_OPTION(SampleOptions, stop_on_empty_dataset),
               HEADRACE_OPTION(SampleOptions, rerandomize_each_iteration),
               HEADRACE_OPTION(SampleOptions, by));
  bind_options(module, "ChooseOptions", HEADRACE_OPTION(ChooseOptions, stop_on_empty_dataset));
  bind_options(module, "CacheOptions", HEADRACE_OPTION(CacheOptions, version));
  bind_options(module, "ToDeviceOptions", HEADRACE_OPTION(ToDeviceOptions, stream, stream_from),
               HEADRACE_OPTION(ToDeviceOptions, buffer_size),
               HEADRACE_OPTION(ToDeviceOptions, memory_limit));
  bind_options(module, "Options", HEADRACE_OPTION(Options, seed), HEADRACE_OPTION(Options, threads),
               HEADRACE_OPTION(Options, memory_budget), HEADRACE_OPTION(Options, deterministic),
               HEADRACE_OPTION(Options, optimize), HEADRACE_OPTION(Options, trace));
}

}  // namespace headrace::python
