#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "core/errors.h"
#include "headrace/cache_dir.h"
#include "headrace/headrace.h"
#include "io/csv/csv_layout.h"
#include "python/bindings/bindings.h"
#include "python/bindings/elements.h"
#include "python/bindings/options.h"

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

std::optional<io::BlankRows> blank_rows_from(const std::optional<int>& number) {
  return number ? std::optional(enum_from<io::BlankRows>(*number)) : std::nullopt;
}

// Defines a reader of files, which may wait for them.
template <typename... Settings>
void bind_reader(nb::module_& module, const char* name,
                 Dataset (*read)(const Files&, const Settings&...)) {
  module.def(name, [read](const Paths& files, const Settings&... settings) {
    return wait_for([&] { return read(strings_of(files), settings...); });
  });
}

void bind_readers(nb::module_& module) {
  bind_options(module, "ReadOptions", HEADRACE_OPTION(io::ReadOptions, num_parallel_reads),
               HEADRACE_OPTION(io::ReadOptions, shuffle_files),
               HEADRACE_OPTION(io::ReadOptions, index),
               HEADRACE_OPTION(io::ReadOptions, max_record_bytes));
  bind_options(module, "WebDatasetOptions", HEADRACE_OPTION(io::WebDatasetOptions, columns),
               HEADRACE_OPTION(io::WebDatasetOptions, dtypes, dtypes_from),
               HEADRACE_OPTION(io::WebDatasetOptions, defaults, defaults_from),
               HEADRACE_OPTION(io::WebDatasetOptions, read));
  bind_options(module, "CsvOptions", HEADRACE_OPTION(io::CsvOptions, columns),
               HEADRACE_OPTION(io::CsvOptions, dtypes, dtypes_from),
               HEADRACE_OPTION(io::CsvOptions, defaults, defaults_from),
               HEADRACE_OPTION(io::CsvOptions, header), HEADRACE_OPTION(io::CsvOptions, names),
               HEADRACE_OPTION(io::CsvOptions, delimiter),
               HEADRACE_OPTION(io::CsvOptions, skip_lines),
               HEADRACE_OPTION(io::CsvOptions, decimal), HEADRACE_OPTION(io::CsvOptions, quotes),
               HEADRACE_OPTION(io::CsvOptions, read), HEADRACE_OPTION(io::CsvOptions, encoding),
               HEADRACE_OPTION(io::CsvOptions, floats, dtype_from),
               HEADRACE_OPTION(io::CsvOptions, blank_rows, blank_rows_from),
               HEADRACE_OPTION(io::CsvOptions, missing));
  bind_options(module, "JsonlOptions", HEADRACE_OPTION(io::JsonlOptions, columns),
               HEADRACE_OPTION(io::JsonlOptions, dtypes, dtypes_from),
               HEADRACE_OPTION(io::JsonlOptions, defaults, defaults_from),
               HEADRACE_OPTION(io::JsonlOptions, max_depth),
               HEADRACE_OPTION(io::JsonlOptions, read),
               HEADRACE_OPTION(io::JsonlOptions, floats, dtype_from));
  bind_options(module, "NpyOptions", HEADRACE_OPTION(io::NpyOptions, columns));
  bind_options(module, "TokensOptions", HEADRACE_OPTION(io::TokensOptions, stride),
               HEADRACE_OPTION(io::TokensOptions, header_bytes));
  bind_reader(module, "tfrecord", io::tfrecord);
  bind_reader(
      module, "text_lines",
      nb::overload_cast<const Files&, const io::ReadOptions&, const std::string&>(io::text_lines));
  bind_reader(module, "webdataset", io::webdataset);
  bind_reader(module, "csv", io::csv);
  module.def("csv_headers", [](const Paths& files, const Names& names, char delimiter, bool quotes,
                               const std::string& encoding,
                               std::optional<std::int64_t> skip_lines) {
    const io::CsvOptions options{.header = true,
                                 .names = names,
                                 .delimiter = delimiter,
                                 .skip_lines = skip_lines,
                                 .quotes = quotes,
                                 .encoding = encoding};
    std::vector<std::tuple<nb::bytes, nb::bytes, std::vector<nb::bytes>>> headers;
    const auto bytes_of = [](const std::string& text) {
      return nb::bytes(text.data(), text.size());
    };
    for (const auto& [path, header] :
         wait_for([&] { return csv_headers(strings_of(files), options); })) {
      auto& row =
          headers.emplace_back(bytes_of(path), bytes_of(header.title), std::vector<nb::bytes>());
      std::ranges::transform(header.names, std::back_inserter(std::get<2>(row)), bytes_of);
    }
    return headers;
  });
  bind_reader(module, "jsonl", io::jsonl);
  bind_options(module, "FixedLengthOptions", HEADRACE_OPTION(io::FixedLengthOptions, header_bytes),
               HEADRACE_OPTION(io::FixedLengthOptions, footer_bytes),
               HEADRACE_OPTION(io::FixedLengthOptions, compressed),
               HEADRACE_OPTION(io::FixedLengthOptions, read));
  module.def("fixed_length_records", [](const Paths& files, std::int64_t record_bytes,
                                        const io::FixedLengthOptions& options) {
    return wait_for(
        [&] { return io::fixed_length_records(strings_of(files), record_bytes, options); });
  });
  bind_reader(module, "json_texts", io::json_texts);
  bind_reader(module, "megatron", io::megatron);
  bind_reader(module, "npy", io::npy);
  module.def("tokens", [](const Paths& files, const std::string& dtype, std::int64_t length,
                          const io::TokensOptions& options) {
    return wait_for(
        [&] { return io::tokens(strings_of(files), dtype_named(dtype), length, options); });
  });
  module.def("write_index",
             [](const Paths& files) { wait_for([&] { io::write_index(strings_of(files)); }); });
  module.def("write_index",
             [](const Dataset& reader) { wait_for([&] { io::write_index(reader); }); });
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
      .def("close", [](io::TFRecordWriter& self) { wait_for([&] { self.close(); }); })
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
  module.def("set_cache_dir", [](const std::filesystem::path& path, std::int64_t max_bytes) {
    set_cache_dir({path, max_bytes});
  });
  module.def("cache_dir", [] {
    const CacheDir dir = cache_dir().value_or(CacheDir{});
    return nb::make_tuple(nb::bytes(dir.path.c_str()), dir.max_bytes);
  });
}

}  // namespace headrace::python
