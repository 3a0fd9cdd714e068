#include "storage/paths.h"

#include <filesystem>
#include <map>

#include "core/errors.h"
#include "core/system/process.h"
#include "core/system/process_wide.h"
#include "storage/local_file_system.h"

namespace headrace {
namespace internal {
namespace {

struct Schemes {
  Mutex mutex;
  std::map<std::string, std::shared_ptr<FileSystem>> file_systems ABSL_GUARDED_BY(mutex);
  std::shared_ptr<FileSystem> fallback ABSL_GUARDED_BY(mutex);
};

}  // namespace

std::shared_ptr<FileSystem> file_system_of(const std::string& path) {
  const std::size_t size = scheme_size(path);
  // The local one is never freed, so threads need not share a count of its users.
  if (size == 0) return {std::shared_ptr<void>(), local_file_system().get()};
  auto& schemes = process_wide<Schemes>();
  const Lock lock(schemes.mutex);
  const auto found = schemes.file_systems.find(path.substr(0, size));
  if (found != schemes.file_systems.end() && found->second != nullptr) return found->second;
  if (schemes.fallback != nullptr) return schemes.fallback;
  fail(Code::kNotFound, "there is no file system for \"", path.substr(0, size), "\"; ",
       is_web_url(path) ? "link headrace::http, and call http::enable()"
                        : "register one, mount the store, or read it from Python");
}

void set_fallback_file_system(std::shared_ptr<FileSystem> file_system) {
  auto& schemes = process_wide<Schemes>();
  const Lock lock(schemes.mutex);
  schemes.fallback.swap(file_system);
}

int calls_at_once(const std::string& path) {
  constexpr int kRemoteCalls = 64;
  constexpr int kMostLocalCalls = 16;
  return is_remote(path) ? kRemoteCalls : std::min(allowance().cores, kMostLocalCalls);
}

std::string absolute_path(const std::string& path) {
  return scheme_size(path) > 0 ? path : std::filesystem::absolute(path).string();
}

FileStatus status_of(const std::string& path) {
  std::shared_ptr<FileSystem> file_system;
  try {
    file_system = file_system_of(path);
    return file_system->status(path);
  } catch (const Error& error) {
    if (file_system != nullptr && file_system->is_remote()) throw located(error, {}, {path});
    return {};
  }
}

std::vector<FolderEntry> list_folder(const std::string& folder) {
  const std::string path = folder.empty() ? "." : folder;
  std::vector<FolderEntry> entries =
      in_file({}, path, [&] { return file_system_of(path)->list(path); });
  std::ranges::sort(entries, {}, &FolderEntry::name);
  return entries;
}

void make_folder(const std::string& path) {
  if (scheme_size(path) > 0) return;
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) fail_system(error.value(), "cannot make the folder");
}

std::unique_ptr<WritableFile> create_file(const std::string& path) {
  return file_system_of(path)->create(path);
}

}  // namespace internal

void register_file_system(const std::string& scheme, std::shared_ptr<FileSystem> file_system) {
  using namespace internal;
  const std::string start = scheme + "://";
  require(scheme_size(start) == start.size(), "register_file_system",
          "a scheme is letters, digits, + and -, with no \"://\"");
  auto& schemes = process_wide<Schemes>();
  const Lock lock(schemes.mutex);
  schemes.file_systems[start].swap(file_system);
}

}  // namespace headrace
