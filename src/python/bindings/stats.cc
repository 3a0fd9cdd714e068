#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "python/bindings/bindings.h"

namespace headrace::python {
namespace {

using namespace nb::literals;

const char* name_of(Bottleneck bottleneck) {
  switch (bottleneck) {
    case Bottleneck::kNone:
      return "none";
    case Bottleneck::kFewCalls:
      return "few_calls";
    case Bottleneck::kSource:
      return "source";
    case Bottleneck::kStorage:
      return "storage";
    case Bottleneck::kCores:
      return "cores";
    case Bottleneck::kGil:
      return "gil";
    case Bottleneck::kCopy:
      return "copy";
    case Bottleneck::kBuffer:
      return "buffer";
  }
  __builtin_unreachable();
}

}  // namespace

nb::object stats_to_python(const Stats& stats) {
  const nb::module_ types = nb::module_::import_("headrace._stats");
  const nb::object stage_type = types.attr("StageStats");
  const auto setting = [&](const std::optional<StageStats::Setting>& given) {
    return given ? stage_type.attr("Setting")(given->value, given->tuned) : nb::none();
  };
  nb::list stages;
  for (const StageStats& stage : stats.stages) {
    stages.append(stage_type(
        "name"_a = stage.name, "level"_a = stage.level, "elements"_a = stage.elements,
        "rate"_a = stage.rate, "cpu_time"_a = stage.cpu_time, "wait_time"_a = stage.wait_time,
        "calls"_a = setting(stage.calls), "depth"_a = setting(stage.depth),
        "buffered"_a = stage.buffered, "bytes"_a = stage.bytes, "errors"_a = stage.errors,
        "note"_a = stage.note, "shares"_a = nb::tuple(nb::cast(stage.shares))));
  }
  return types.attr("Stats")(
      "elements"_a = stats.elements, "time"_a = stats.time, "startup_time"_a = stats.startup_time,
      "rate"_a = stats.rate, "wait_share"_a = stats.wait_share,
      "bottleneck"_a = name_of(stats.bottleneck), "limiting_stage"_a = stats.limiting_stage,
      "expected_rate"_a = stats.expected_rate, "advice"_a = stats.advice,
      "threads"_a = stats.threads, "memory_budget"_a = stats.memory_budget,
      "stages"_a = nb::tuple(stages));
}

}  // namespace headrace::python
