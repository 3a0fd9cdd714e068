// The layout of the message is in example_wire.h.
#include <protozero/pbf_writer.hpp>

#include "core/numbers.h"
#include "headrace/tfrecord.h"
#include "io/columns/values.h"

namespace headrace::io {
namespace {

using namespace internal;
using protozero::pbf_writer;

std::string feature_of(const Tensor& tensor, const std::string& name) {
  // That is also what Python's [] becomes, so it is given no kind, and reads as any.
  if (is_float(tensor.dtype()) && tensor.shape() == Shape{0}) return {};
  const std::string what = "feature " + quoted_name(name);
  std::string list;
  pbf_writer values(list);
  int kind = 1;
  if (is_string(tensor.dtype())) {
    for (const std::string_view text : tensor.values<std::string_view>())
      values.add_bytes(1, text.data(), text.size());
  } else if (is_float(tensor.dtype())) {
    kind = 2;
    const Tensor floats = fitted(tensor, DType::kFloat32, what);
    values.add_packed_float(1, floats.values<float>().begin(), floats.values<float>().end());
  } else {
    kind = 3;
    const Tensor integers = fitted(tensor, DType::kInt64, what);
    values.add_packed_int64(1, integers.values<std::int64_t>().begin(),
                            integers.values<std::int64_t>().end());
  }
  // A nested writer would leave out an empty list, and its kind with it.
  std::string feature;
  pbf_writer(feature).add_message(kind, list);
  return feature;
}

}  // namespace

std::string serialize_example(const Element& features) {
  return in_stage("serialize_example", [&] {
    const Structure& structure = features.structure();
    const auto is_tensor = [](const Structure::Child& child) {
      return child.structure == &Structure::tensor();
    };
    if (structure.kind() != Structure::Kind::kDict ||
        !std::ranges::all_of(structure.children(), is_tensor)) {
      fail(Code::kInvalidArgument, "expected a dict of tensors, but got ", structure.to_string());
    }
    std::string example;
    {
      pbf_writer whole(example);
      pbf_writer map(whole, 1);
      for (const Structure::Child& child : structure.children()) {
        const std::string feature = feature_of(features.tensors()[child.offset], child.name);
        if (example.size() + feature.size() >= std::size_t{1} << 31) {
          fail(Code::kResourceExhausted, "an Example cannot hold more than 2 GiB");
        }
        pbf_writer entry(map, 1);
        entry.add_string(1, child.name);
        entry.add_message(2, feature);
      }
    }
    return example;
  });
}

}  // namespace headrace::io
