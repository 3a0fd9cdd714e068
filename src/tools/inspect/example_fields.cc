#include "tools/inspect/example_fields.h"

#include "headrace/tfrecord.h"
#include "io/tfrecord/example_wire.h"
#include "stages/mapping/detail/transform.h"

namespace headrace::inspect {
namespace {

using namespace internal;

struct ExampleFields {
  io::Features context;
  io::Features sequences;

  bool empty() const { return context.empty() && sequences.empty(); }
};

ExampleFields fields_of(std::string_view example) {
  ExampleFields fields;
  const auto note = [](io::Features& features, std::string_view name, std::string_view feature) {
    if (const auto dtype = FeatureValues(feature).dtype())
      features.insert_or_assign(std::string(name), io::VarLenFeature{*dtype});
  };
  reading_example([&] {
    each_entry(example, ExamplePart::kFeatures,
               [&](std::string_view name, std::string_view feature) {
                 note(fields.context, name, feature);
               });
    each_entry(
        example, ExamplePart::kFeatureLists, [&](std::string_view name, std::string_view list) {
          each_field(list, 1, [&](std::string_view step) { note(fields.sequences, name, step); });
        });
  });
  return fields;
}

Element parse_whole(const Tensor& example, BlockPool& memory) {
  const ExampleFields fields = fields_of(example.item<std::string_view>());
  if (fields.empty()) return Element::dict({});
  const Op parse = fields.sequences.empty() ? io::parse_example(fields.context)
                                            : io::parse_example(fields.context, fields.sequences);
  Item item{example};
  Transform({.site = {parse}}).apply(item, memory, {});
  if (item.error) std::rethrow_exception(item.error);
  const Element& result = item.element;
  if (fields.sequences.empty()) return result;
  return Element::dict({{"context", result[0]}, {"sequences", result[1]}});
}

}  // namespace

Part with_examples_parsed(Part part) {
  ExampleFields fields;
  try {
    if (const std::optional<Element> first = part.records.iterator(0).next())
      fields = fields_of(first->item<std::string_view>());
  } catch (const Error&) {
    return part;  // Records may be any bytes, and the report will meet any damage again.
  }
  if (fields.empty()) return part;
  const auto parse = [memory = BlockPool::host()](const Element& record) {
    return parse_whole(record.tensor(), *memory);
  };
  return {part.type + (fields.sequences.empty() ? " of Example" : " of SequenceExample"),
          part.records.map(parse, {.num_parallel_calls = kAutotune})};
}

}  // namespace headrace::inspect
