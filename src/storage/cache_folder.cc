#include "storage/cache_folder.h"

#include <atomic>
#include <cstdlib>
#include <memory>

#include "core/errors.h"
#include "core/warnings.h"
#include "headrace/cache_dir.h"
#include "storage/paths.h"

namespace headrace {
namespace internal {
namespace {

// None is ever destroyed, so a thread that uses one needs no lock. Each leads to the one before.
struct CacheFolder {
  CacheDir dir;
  std::shared_ptr<const ContentStore> store;  // Null if there is to be no folder.
  const CacheFolder* replaced = nullptr;
};

std::atomic<const CacheFolder*> current_folder = nullptr;

std::unique_ptr<CacheFolder> open_folder(CacheDir dir) {
  if (dir.path.empty()) return std::make_unique<CacheFolder>();
  return in_file({}, dir.path, [&] {
    if (scheme_size(dir.path.native()) > 0)
      fail(Code::kInvalidArgument, "the cache folder must be on a mounted file system");
    const char* home = std::getenv("HOME");
    if (*dir.path.begin() == "~" && home != nullptr) dir.path = home + dir.path.string().substr(1);
    dir.path = std::filesystem::absolute(dir.path);
    for (const CacheFolder* old = current_folder; old != nullptr; old = old->replaced) {
      if (old->dir.path == dir.path && old->dir.max_bytes == dir.max_bytes &&
          !old->store->is_deleted())
        return std::make_unique<CacheFolder>(CacheFolder{dir, old->store});
    }
    std::error_code error;
    std::filesystem::create_directories(dir.path, error);
    if (error) fail_system(error.value(), "cannot make the cache folder");
    return std::make_unique<CacheFolder>(
        CacheFolder{dir, std::make_shared<ContentStore>(dir.path, dir.max_bytes)});
  });
}

// A cache changes no result, so a job does not stop for a variable that suits other hosts only.
std::unique_ptr<CacheFolder> folder_of_environment() {
  const char* path = std::getenv("HEADRACE_CACHE_DIR");
  try {
    return open_folder({path != nullptr ? path : ""});
  } catch (const Error& error) {
    warn(absl::StrCat("$HEADRACE_CACHE_DIR is ignored: ", error.what()));
    return open_folder({});
  }
}

const CacheFolder& cache_folder() {
  const CacheFolder* folder = current_folder.load(std::memory_order_acquire);
  if (folder != nullptr) return *folder;
  std::unique_ptr<CacheFolder> first = folder_of_environment();
  return current_folder.compare_exchange_strong(folder, first.get()) ? *first.release() : *folder;
}

}  // namespace

const ContentStore* shared_content_store() { return cache_folder().store.get(); }

std::optional<DiskCache> shared_disk_cache() {
  const CacheFolder& folder = cache_folder();
  if (folder.store == nullptr) return std::nullopt;
  return DiskCache(folder.dir.path / "blocks-1", folder.dir.max_bytes);
}

}  // namespace internal

using namespace internal;

void set_cache_dir(const CacheDir& dir) {
  require(dir.max_bytes >= 0, "set_cache_dir", "max_bytes must not be negative");
  CacheFolder* folder = in_stage("set_cache_dir", [&] { return open_folder(dir); }).release();
  while (!current_folder.compare_exchange_weak(folder->replaced, folder)) {
  }
}

std::optional<CacheDir> cache_dir() {
  const CacheFolder& folder = cache_folder();
  return folder.store != nullptr ? std::optional(folder.dir) : std::nullopt;
}

}  // namespace headrace
