#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "core/errors.h"
#include "headrace/headrace.h"
#include "python/bindings.h"
#include "python/elements.h"

namespace headrace::python {
namespace {

using namespace internal;
using Names = std::vector<std::string>;
using DTypeNames = std::map<std::string, std::string>;

// A shape, or none for a VarLenFeature; a dtype; and perhaps a default.
using FeatureParts =
    std::tuple<std::optional<std::vector<std::int64_t>>, std::string, std::optional<nb::object>>;
using FeatureDescriptions = std::map<std::string, FeatureParts>;

io::DTypes dtypes_from(const DTypeNames& names) {
  io::DTypes dtypes;
  for (const auto& [column, name] : names) dtypes[column] = dtype_named(name);
  return dtypes;
}

Tensor default_from(const std::string& name, nb::handle value, const DType* dtype) {
  try {
    return from_python(value, Use::kCopy, dtype);
  } catch (const Error& error) {
    fail(error.code(), "the default of \"", name, "\" ", error.cause());
  }
}

io::Features features_from(const FeatureDescriptions& descriptions) {
  io::Features features;
  for (const auto& [name, parts] : descriptions) {
    const auto& [sizes, dtype_name, fallback] = parts;
    const DType dtype = dtype_named(dtype_name);
    if (!sizes) {
      features.emplace(name, io::VarLenFeature{dtype});
    } else {
      features.emplace(
          name, io::FixedLenFeature{Shape(*sizes), dtype,
                                    fallback ? std::optional(default_from(name, *fallback, &dtype))
                                             : std::nullopt});
    }
  }
  return features;
}

void bind_readers(nb::module_& module) {
  nb::class_<io::ReadOptions>(module, "ReadOptions")
      .def(nb::init<std::int64_t, bool, bool, std::optional<std::int64_t>>());
  module.def("tfrecord", [](const Paths& files, const io::ReadOptions& read) {
    return wait_for([&] { return io::tfrecord(strings_of(files), read); });
  });
  module.def("text_lines",
             [](const Paths& files, const io::ReadOptions& read, const std::string& encoding) {
               return wait_for([&] { return io::text_lines(strings_of(files), read, encoding); });
             });
  module.def("webdataset", [](const Paths& files, const Names& columns, const DTypeNames& dtypes,
                              const nb::dict& defaults, const io::ReadOptions& read) {
    const io::WebDatasetOptions options{columns, dtypes_from(dtypes), defaults_from(defaults),
                                        read};
    return wait_for([&] { return io::webdataset(strings_of(files), options); });
  });
  module.def("csv", [](const Paths& files, const Names& columns, const DTypeNames& dtypes,
                       const nb::dict& defaults, std::optional<bool> header, const Names& names,
                       std::optional<char> delimiter, std::optional<std::int64_t> skip_lines,
                       char decimal, std::optional<bool> quotes, const io::ReadOptions& read,
                       const std::string& encoding, const std::string& floats,
                       std::optional<std::uint8_t> blank_rows) {
    const io::CsvOptions options{
        columns,
        dtypes_from(dtypes),
        defaults_from(defaults),
        header,
        names,
        delimiter,
        skip_lines,
        decimal,
        quotes,
        read,
        encoding,
        dtype_named(floats),
        blank_rows ? std::optional(io::BlankRows{*blank_rows}) : std::nullopt};
    return wait_for([&] { return io::csv(strings_of(files), options); });
  });
  module.def("jsonl", [](const Paths& files, const Names& columns, const DTypeNames& dtypes,
                         const nb::dict& defaults, int max_depth, const io::ReadOptions& read,
                         const std::string& floats) {
    const io::JsonlOptions options{columns, dtypes_from(dtypes), defaults_from(defaults), max_depth,
                                   read,    dtype_named(floats)};
    return wait_for([&] { return io::jsonl(strings_of(files), options); });
  });
  module.def("npy", [](const Paths& files, const Names& columns) {
    return wait_for([&] { return io::npy(strings_of(files), {columns}); });
  });
  module.def("tokens", [](const Paths& files, const std::string& dtype, std::int64_t length,
                          std::optional<std::int64_t> stride, std::int64_t header_bytes) {
    return wait_for([&] {
      return io::tokens(strings_of(files), dtype_named(dtype), length, {stride, header_bytes});
    });
  });
  module.def("idx", [](const Paths& files) {
    return wait_for([&] { return io::idx(strings_of(files)); });
  });
  module.def("read_idx", [](const Paths& files) {
    return to_numpy(wait_for([&] {
      Element records = io::read_idx(strings_of(files));
      make_exclusive(records);
      return records;
    }));
  });
}

void bind_examples(nb::module_& module) {
  module.def("parse_example", [](const FeatureDescriptions& features,
                                 const std::optional<FeatureDescriptions>& sequences) {
    return sequences ? io::parse_example(features_from(features), features_from(*sequences))
                     : io::parse_example(features_from(features));
  });
  module.def("serialize_example", [](nb::handle features) {
    const std::string example = io::serialize_example(
        in_stage("serialize_example", [&] { return element_from(features, Use::kBorrow); }));
    return nb::bytes(example.data(), example.size());
  });
  // The package's class lets one thread in at a time.
  const auto no_gil = nb::call_guard<NoGil>();
  nb::class_<io::TFRecordWriter>(module, "TFRecordWriter")
      .def("__init__",
           [](io::TFRecordWriter* self, const std::filesystem::path& path, int compression) {
             std::construct_at(self, path, static_cast<io::Compression>(compression));
           })
      .def("write",
           [](io::TFRecordWriter& self, const nb::bytes& record) {
             const std::string_view bytes(record.c_str(), record.size());
             const NoGil released;
             self.write(bytes);
           })
      .def("close", &io::TFRecordWriter::close, no_gil)
      .def("discard", &io::TFRecordWriter::discard, no_gil);
}

}  // namespace

io::Defaults defaults_from(const nb::dict& values) {
  io::Defaults defaults;
  for (const auto& [key, value] : values) {
    const auto name = nb::cast<std::string>(key);
    defaults[name] = default_from(name, value, nullptr);
  }
  return defaults;
}

void bind_files(nb::module_& module) {
  bind_readers(module);
  bind_examples(module);
}

}  // namespace headrace::python
