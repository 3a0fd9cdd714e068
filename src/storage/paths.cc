#include "storage/paths.h"

#include <filesystem>
#include <map>

#include "absl/strings/ascii.h"
#include "core/errors.h"
#include "core/system/mutex.h"
#include "storage/local_file_system.h"

namespace headrace {
namespace internal {
namespace {

constexpr std::string_view kAfterScheme = "://";

struct Schemes {
  static Schemes& all() {
    static auto& schemes = *new Schemes;  // Leaked, since pipelines may outlive static destructors.
    return schemes;
  }

  Mutex mutex;
  std::map<std::string, std::shared_ptr<FileSystem>> file_systems ABSL_GUARDED_BY(mutex);
};

}  // namespace

std::size_t scheme_size(std::string_view path) {
  const auto is_in_scheme = [](char c) { return absl::ascii_isalnum(c) || c == '+' || c == '-'; };
  const std::size_t size = std::ranges::find_if_not(path, is_in_scheme) - path.begin();
  return size > 0 && path.substr(size).starts_with(kAfterScheme) ? size + kAfterScheme.size() : 0;
}

std::shared_ptr<FileSystem> file_system_of(const std::string& path) {
  const std::size_t size = scheme_size(path);
  // The local one is never freed, so threads need not share a count of its users.
  if (size == 0) return {std::shared_ptr<void>(), local_file_system().get()};
  Schemes& schemes = Schemes::all();
  const Lock lock(schemes.mutex);
  const auto found = schemes.file_systems.find(path.substr(0, size));
  if (found != schemes.file_systems.end() && found->second != nullptr) return found->second;
  fail(Code::kNotFound, "there is no file system for \"", path.substr(0, size),
       "\"; mount the store, or copy the files to a local folder");
}

std::string absolute_path(const std::string& path) {
  return scheme_size(path) > 0 ? path : std::filesystem::absolute(path).string();
}

FileStatus status_of(const std::string& path) {
  try {
    return file_system_of(path)->status(path);
  } catch (const Error&) {
    return {};
  }
}

std::vector<FileVersion> versions_of(const std::vector<std::string>& paths) {
  std::vector<FileVersion> versions(paths.size());
  std::ranges::transform(paths, versions.begin(), version_of);
  std::ranges::for_each(versions, await_next_tick);
  return versions;
}

std::vector<FolderEntry> list_folder(const std::string& folder) {
  const std::string path = folder.empty() ? "." : folder;
  std::vector<FolderEntry> entries =
      in_file({}, path, [&] { return file_system_of(path)->list(path); });
  std::ranges::sort(entries, {}, &FolderEntry::name);
  return entries;
}

std::unique_ptr<WritableFile> create_file(const std::string& path) {
  return file_system_of(path)->create(path);
}

}  // namespace internal

void register_file_system(const std::string& scheme, std::shared_ptr<FileSystem> file_system) {
  using namespace internal;
  const std::string start = scheme + std::string(kAfterScheme);
  require(scheme_size(start) == start.size(), "register_file_system",
          "a scheme is letters, digits, + and -, with no \"://\"");
  Schemes& schemes = Schemes::all();
  const Lock lock(schemes.mutex);
  schemes.file_systems[start].swap(file_system);
}

}  // namespace headrace
