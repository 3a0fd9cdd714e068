// Object stores that are written in Python. headrace._storage finds the one for each URL.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "absl/cleanup/cleanup.h"
#include "core/errors.h"
#include "headrace/object_store.h"
#include "python/bindings/bindings.h"
#include "storage/paths.h"

namespace headrace::python {
namespace {

using namespace internal;

// A size and a tag. The size is negative if it is unknown, and kFolderSize for a folder.
constexpr std::int64_t kFolderSize = -1;
using Description = std::tuple<std::int64_t, std::string>;

FileVersion version_from(const Description& description) {
  const auto& [size, tag] = description;
  return size < 0 ? FileVersion{} : object_version(size, size == 0 ? "" : tag);
}

// Calls a function of headrace._storage, which gives a result or else an error's code and cause.
// Requires the GIL.
nb::object ask(const char* function, const std::string& url, const auto&... arguments) {
  const nb::object module = checked(PyImport_ImportModule("headrace._storage"));
  const nb::object answer =
      call(module.attr("answer"), function, nb::bytes(url.data(), url.size()), arguments...);
  if (answer[0].is_none()) return answer[1];
  fail(static_cast<Code>(nb::cast<int>(answer[0])), nb::cast<std::string>(answer[1]));
}

// The Receiver of one call. Python may keep it for longer.
struct Reply {
  bool begin(const Description& description, bool is_whole) const {
    const NoGil no_gil;  // It may wait for another request.
    return receiver != nullptr && receiver->begin(version_from(description), is_whole);
  }

  bool append(nb::handle bytes) const {
    Py_buffer view;
    if (PyObject_GetBuffer(bytes.ptr(), &view, PyBUF_SIMPLE) != 0) throw nb::python_error();
    const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> held(&view, PyBuffer_Release);
    return receiver != nullptr && receiver->append({static_cast<const char*>(view.buf),
                                                    static_cast<std::size_t>(view.len)});
  }

  ObjectStore::Receiver* receiver;
};

class PythonStores final : public ObjectStore {
 public:
  FileStatus status(const std::string& url) const override {
    const Gil gil;
    const auto found = nb::cast<std::optional<Description>>(ask("status", url));
    if (!found) return {};
    const FileVersion version = version_from(*found);
    return {version.size < 0 ? FileStatus::Kind::kFolder : FileStatus::Kind::kFile, version};
  }

  std::vector<FolderEntry> list(const std::string& folder) const override {
    const Gil gil;
    std::vector<FolderEntry> entries;
    for (const nb::handle entry : ask("list", folder)) {
      const auto found = nb::cast<Description>(entry[1]);
      entries.push_back({nb::cast<std::string>(entry[0]), std::get<0>(found) == kFolderSize,
                         version_from(found)});
    }
    return entries;
  }

  void get(const std::string& url, std::int64_t offset, std::int64_t size,
           Receiver& receiver) const override {
    const Gil gil;
    const nb::object reply = nb::cast(Reply{&receiver});
    const absl::Cleanup detach = [&] { nb::inst_ptr<Reply>(reply)->receiver = nullptr; };
    ask("get", url, offset, size, reply);
  }

  void put(const std::string& url, const std::filesystem::path& file) override {
    const Gil gil;
    ask("put", url, file.string());
  }
};

}  // namespace

void bind_stores(nb::module_& module) {
  nb::class_<Reply>(module, "Reply").def("begin", &Reply::begin).def("append", &Reply::append);
  set_fallback_file_system(remote_file_system(std::make_shared<PythonStores>()));
}

}  // namespace headrace::python
