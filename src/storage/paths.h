// Paths, whichever FileSystem they belong to. Errors leave out the path unless they say otherwise.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/urls.h"
#include "headrace/file_system.h"

namespace headrace::internal {

// Throws if the path has a scheme that nothing is registered for.
std::shared_ptr<FileSystem> file_system_of(const std::string& path);

// For the schemes that nothing is registered for. Null has them refused.
void set_fallback_file_system(std::shared_ptr<FileSystem> file_system);

inline bool is_remote(const std::string& path) { return file_system_of(path)->is_remote(); }

// How many calls to make at once for a list of paths like this one.
int calls_at_once(const std::string& path);

// The same path, which no change of the working folder affects.
std::string absolute_path(const std::string& path);

// What is at `path`. Unless it is remote, a failure counts as nothing, and is left for reading or
// writing to report.
FileStatus status_of(const std::string& path);
inline FileVersion version_of(const std::string& path) { return status_of(path).version; }
inline bool is_folder(const std::string& path) {
  return status_of(path).kind == FileStatus::Kind::kFolder;
}
inline bool is_missing_path(const std::string& path) {
  return status_of(path).kind == FileStatus::Kind::kMissing;
}

// In order of name. An empty path is the working folder. An error names the folder.
std::vector<FolderEntry> list_folder(const std::string& folder);

// Makes a local folder and those above it. A remote store needs none.
void make_folder(const std::string& path);

// Null if others are already writing this path.
std::unique_ptr<WritableFile> create_file(const std::string& path);

// The folders that a walk is within, so that a link to one of them is not followed for ever.
class FolderTrail {
 public:
  // Calls `visit()`, unless the walk is within `folder` already.
  void enter(const std::string& folder, const auto& visit) {
    const std::uint64_t id =
        is_remote(folder) ? 0 : status_of(folder.empty() ? "." : folder).folder_id;
    if (id != 0 && std::ranges::count(ids_, id) > 0) return;
    ids_.push_back(id);
    visit();
    ids_.pop_back();
  }

 private:
  std::vector<std::uint64_t> ids_;
};

}  // namespace headrace::internal
