#include "runtime/identity/file_log.h"

#include <utility>

#include "runtime/node.h"

namespace headrace::internal {

void FileLog::watch(const Node& root) {
  if (root.identity.listed != nullptr) {
    for (const std::string_view path : root.identity.listed->paths()) add(path);
  }
  if (root.identity.file_watchers != nullptr) root.identity.file_watchers->add(shared_from_this());
  for (const NodePtr& input : root.inputs) watch(*input);
  if (root.identity.remote != nullptr) watch(*root.identity.remote);
}

void FileLog::add(std::string_view path) {
  {
    const Lock lock(mutex_);
    if (files_.contains(path)) return;
  }
  std::string name(path);
  const FileVersion version = version_of(name);  // It may wait for slow storage.
  if (version.size < 0) return;
  const Lock lock(mutex_);
  files_.try_emplace(std::move(name), version);
}

std::map<std::string, FileVersion, std::less<>> FileLog::take() {
  const Lock lock(mutex_);
  return std::exchange(files_, {});
}

void FileWatchers::add(const std::shared_ptr<FileLog>& log) {
  const Lock lock(mutex_);
  std::erase_if(logs_, [&](const auto& other) { return other.expired() || other.lock() == log; });
  logs_.push_back(log);
  any_ = true;
}

void FileWatchers::tell(std::string_view path) {
  if (!any_) return;
  std::vector<std::weak_ptr<FileLog>> logs;
  {
    const Lock lock(mutex_);
    std::erase_if(logs_, [](const auto& log) { return log.expired(); });
    any_ = !logs_.empty();
    logs = logs_;
  }
  for (const auto& each : logs) {
    if (const std::shared_ptr<FileLog> log = each.lock()) log->add(path);
  }
}

}  // namespace headrace::internal
