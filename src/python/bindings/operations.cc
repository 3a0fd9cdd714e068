#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "absl/strings/str_cat.h"
#include "core/errors.h"
#include "headrace/ops.h"
#include "headrace/text.h"
#include "python/bindings/arrays.h"
#include "python/bindings/bindings.h"
#include "python/bindings/elements.h"
#include "python/bindings/options.h"

namespace headrace::python {
namespace {

using internal::in_stage;
using FieldKey = Op::Path::value_type;
using FieldKeys = std::optional<std::variant<std::size_t, std::string, Op::Path>>;

void add(std::vector<std::string>& names, const auto& key) { names.push_back(absl::StrCat(key)); }

void add(std::vector<std::string>& names, const Op::Path& keys) {
  for (const FieldKey& each : keys) std::visit([&](const auto& key) { add(names, key); }, each);
}

FieldNames names_of(const FieldKeys& keys) {
  std::vector<std::string> names;
  if (keys) std::visit([&](const auto& key) { add(names, key); }, *keys);
  return names;
}

Op on(const Op& op, const FieldKey& field, const FieldKeys& boxes, const FieldKeys& masks,
      const FieldKeys& labels, const FieldKeys& keypoints) {
  const Companions companions{names_of(boxes), names_of(masks), names_of(labels),
                              names_of(keypoints)};
  return std::visit([&](const auto& key) { return op.on(key, companions); }, field);
}

}  // namespace

void bind_operations(nb::module_& module) {
  using namespace nb::literals;

  nb::class_<Op>(module, "Op")
      .def("on", on, "field"_a, nb::kw_only(), "boxes"_a.none(), "masks"_a.none(),
           "labels"_a.none(), "keypoints"_a.none())
      .def("__repr__", [](const Op& self) { return "<Op " + self.operation()->name() + ">"; });

  module.def("read_file", &ops::read_file);
  module.def("cast", [](const std::string& dtype) { return ops::cast(dtype_named(dtype)); });
  module.def("rescale", &ops::rescale);
  bind_options(module, "OneHotOptions", HEADRACE_OPTION(ops::OneHotOptions, smoothing));
  module.def("one_hot", &ops::one_hot);
  module.def("chain", &ops::chain);
  module.def("one_of", &ops::one_of);
  module.def("maybe", &ops::maybe);
  module.def("views", &ops::views);
  module.def("hash_bucket", &ops::hash_bucket);
  module.def("lookup", [](nb::handle vocabulary, std::optional<std::int64_t> fallback) {
    return ops::lookup(
        in_stage("lookup", [&] { return element_from(vocabulary, Use::kCopy).tensor(); }),
        fallback);
  });
  module.def("stack", [](std::vector<std::string> columns, std::string name,
                         const std::optional<std::string>& dtype) {
    return ops::stack(std::move(columns), std::move(name),
                      dtype ? std::optional(dtype_named(*dtype)) : std::nullopt);
  });
  module.def("select", &ops::select);
  module.def("reshape", &ops::reshape);
  module.def("decode_raw",
             [](const std::string& dtype) { return ops::decode_raw(dtype_named(dtype)); });

  bind_options(module, "WordPieceOptions", HEADRACE_OPTION(text::WordPieceOptions, lowercase),
               HEADRACE_OPTION(text::WordPieceOptions, add_special_tokens),
               HEADRACE_OPTION(text::WordPieceOptions, max_length));
  bind_options(module, "SentencePieceOptions", HEADRACE_OPTION(text::SentencePieceOptions, add_bos),
               HEADRACE_OPTION(text::SentencePieceOptions, add_eos),
               HEADRACE_OPTION(text::SentencePieceOptions, max_length));
  module.def("wordpiece", &text::wordpiece, nb::call_guard<NoGil>());
  module.def("sentencepiece", &text::sentencepiece, nb::call_guard<NoGil>());
}

}  // namespace headrace::python
