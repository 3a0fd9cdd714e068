// Parquet: the engine finds and reads the files, and the package's Python decodes them with
// pyarrow.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "io/parquet/row_groups.h"
#include "python/bindings/bindings.h"
#include "python/bindings/errors.h"
#include "storage/patterns.h"

namespace headrace::python {
namespace {

using namespace internal;

// A file as it was when it was found.
struct FoundFile {
  std::string path;
  FileVersion version;
};

// A folder stands for the files below it, but for a writer's own, such as _SUCCESS and _temporary/.
void add_files(const Files& patterns, std::size_t folder_size, std::vector<FoundFile>& files) {
  const FoundFiles found = find_files(patterns);
  const std::vector<FileVersion> versions = found.versions();
  for (std::size_t i = 0; const std::string& path : found.paths()) {
    const FileVersion& version = versions[i++];
    const bool is_given = folder_size == 0;
    if (!is_given && path.find("/_", folder_size - 1) != std::string::npos) continue;
    if (version.size >= 0) {
      files.push_back({path, version});
    } else if (is_given && !is_folder(path)) {
      throw Error(Code::kInvalidArgument, "this is not a regular file", {}, {path});
    } else if (is_given) {
      const std::string folder = path.ends_with('/') ? path : path + '/';
      add_files(as_pattern(folder) + "**", folder.size(), files);
    }
  }
}

std::vector<FoundFile> find_parquet(const Paths& patterns) {
  std::vector<FoundFile> files;
  wait_for([&] { in_stage(kParquet, [&] { add_files(strings_of(patterns), 0, files); }); });
  require(!files.empty(), kParquet, "the folder has no files of data");
  return files;
}

nb::bytes read_range(const FoundFile& file, std::int64_t offset, std::int64_t size) {
  nb::bytes bytes(checked(PyBytes_FromStringAndSize(nullptr, size)));
  const std::span out(PyBytes_AsString(bytes.ptr()), size);
  wait_for([&] {
    in_file(kParquet, file.path,
            [&] { File(file.path, file.version).read(offset, std::as_writable_bytes(out)); });
  });
  return bytes;
}

template <typename T>
T& struct_in(nb::handle capsule, const char* name) {
  void* pointer = PyCapsule_GetPointer(capsule.ptr(), name);
  if (pointer == nullptr) throw Raised::fetch();
  return *static_cast<T*>(pointer);
}

// `decode(file, group, batch_rows)` gives an iterator of pairs: an array's capsule, and its bytes.
// It ends early by giving the cause, as a string.
GroupDecoder decoder_from(nb::object decode) {
  return [decode = Ref(std::move(decode))](const GroupedFile& file, std::size_t group,
                                           std::int64_t batch_rows) {
    const Gil gil;
    return [batches = Ref(call(decode.get(), file.number, group, batch_rows))]() -> DecodedBatch {
      const Gil held;
      release_dropped();
      PyObject* next = run_user_code([&] { return PyIter_Next(batches.get().ptr()); });
      if (next == nullptr && PyErr_Occurred() == nullptr) return {};
      const nb::object batch = checked(next);
      if (nb::isinstance<nb::str>(batch)) fail(Code::kDataLoss, nb::cast<std::string>(batch));
      const nb::object capsule = batch[0];
      return {{Ref(capsule).owner(), &struct_in<ArrowArray>(capsule, "arrow_array")},
              nb::cast<std::int64_t>(batch[1])};
    };
  };
}

using Footer = std::tuple<FoundFile, std::vector<std::int64_t>, std::int64_t, std::uint64_t>;

Dataset parquet(const std::vector<Footer>& footers, const ArrowColumns& columns, nb::object decode,
                bool shuffle_files) {
  GroupedFiles all{
      {}, std::make_shared<ArrowColumns>(columns), decoder_from(std::move(decode)), shuffle_files};
  for (const auto& [file, group_rows, row_bytes, digest] : footers)
    all.files.push_back({file.path, file.version, group_rows, row_bytes, digest, all.files.size()});
  return read_row_groups(std::move(all));
}

}  // namespace

void bind_parquet(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<FoundFile>(module, "FoundFile")
      .def_prop_ro(
          "path",
          [](const FoundFile& self) { return nb::bytes(self.path.data(), self.path.size()); })
      .def_prop_ro("size", [](const FoundFile& self) { return self.version.size; })
      .def_prop_ro("identity",
                   [](const FoundFile& self) {
                     const std::string text =
                         absl::StrCat(self.version.size, " ", self.version.modified, " ",
                                      self.version.inode, " ", absolute_path(self.path));
                     return nb::bytes(text.data(), text.size());
                   })
      .def_prop_ro("is_remote", [](const FoundFile& self) { return is_remote(self.path); })
      .def("read", &read_range, "offset"_a, "size"_a);
  nb::class_<ArrowColumns>(module, "ArrowColumns")
      .def("__init__",
           [](ArrowColumns* self, nb::handle schema, const std::vector<std::string>& wanted,
              const nb::dict& defaults) {
             in_stage(kParquet, [&] {
               std::construct_at(self, struct_in<ArrowSchema>(schema, "arrow_schema"), wanted,
                                 defaults_from(defaults));
             });
           })
      .def("drop_unused_fields", &ArrowColumns::drop_unused_fields);
  module.def("find_parquet", &find_parquet);
  module.def("parquet", &parquet, "footers"_a, "columns"_a, "decode"_a, "shuffle_files"_a);
}

}  // namespace headrace::python
