#include "storage/found_files.h"

#include <algorithm>
#include <iterator>
#include <map>

#include "core/arithmetic.h"
#include "core/errors.h"
#include "core/tensors.h"
#include "storage/errand.h"
#include "storage/local_file_system.h"
#include "storage/paths.h"

namespace headrace::internal {

void FoundFiles::add(std::string_view folder, std::string_view name, const FileVersion& version) {
  constexpr std::size_t kLargestPage = 1 << 20;
  const std::size_t size = folder.size() + name.size();
  if (size > room_.size()) {
    const std::size_t bytes = std::max(size, std::min(size * files_.size(), kLargestPage));
    pages_.push_back(Tensors::allocate({{static_cast<std::int64_t>(bytes)}, DType::kUInt8}));
    room_ = {reinterpret_cast<char*>(Tensors::writable(pages_.back())), bytes};
  }
  std::ranges::copy(name, std::ranges::copy(folder, room_.begin()).out);
  files_.push_back({{room_.data(), size}, version});
  room_ = room_.subspan(size);
}

void FoundFiles::append(FoundFiles other) {
  std::ranges::move(other.pages_, std::back_inserter(pages_));
  if (files_.empty()) return files_.swap(other.files_);
  std::ranges::copy(other.files_, std::back_inserter(files_));
}

void FoundFiles::sort() {
  if (!files_.empty() && is_web_url(files_.front().path)) {
    // URLs that differ only in their queries, and so here in a hash, keep their order.
    std::multimap<std::string_view, Entry> by_path;
    for (const Entry& file : files_)
      by_path.emplace(file.path.substr(0, file.path.find('#')), file);
    std::ranges::transform(by_path, files_.begin(), [](const auto& pair) { return pair.second; });
  } else if (!std::ranges::is_sorted(files_, {}, &Entry::path)) {
    std::ranges::sort(files_, {}, &Entry::path);
  }
  files_.erase(std::ranges::unique(files_, {}, &Entry::path).begin(), files_.end());
}

void FoundFiles::measure() {
  constexpr std::size_t kLocalGroup = 256;
  if (files_.empty()) return;
  const std::string first(files_.front().path);
  const std::size_t group = is_remote(first) ? 1 : kLocalGroup;
  visit_in_parallel(divide_up(size(), group), calls_at_once(first), [&](std::size_t number) {
    std::string path;
    for (std::size_t i = number * group; i < std::min(size(), (number + 1) * group); ++i) {
      FileVersion& version = files_[i].version;
      if (version.size < 0) {
        const FileStatus status = status_of(path.assign(files_[i].path));
        if (status.kind == FileStatus::Kind::kMissing && is_remote(path))
          fail(Code::kNotFound, "no file matches \"", path, "\"; check the name");
        version = status.version;
      }
      if (version.recent) await_next_tick(version);
    }
  });
}

std::vector<std::string> FoundFiles::paths() const {
  std::vector<std::string> paths(size());
  std::ranges::transform(files_, paths.begin(), &Entry::path);
  return paths;
}

std::vector<FileVersion> FoundFiles::versions() const {
  std::vector<FileVersion> versions(size());
  std::ranges::transform(files_, versions.begin(), &Entry::version);
  return versions;
}

std::vector<std::int64_t> FoundFiles::sizes() const {
  std::vector<std::int64_t> sizes(size());
  std::ranges::transform(files_, sizes.begin(),
                         [](const Entry& file) { return file.version.size; });
  return sizes;
}

Tensor FoundFiles::as_text() const {
  std::vector<std::string_view> paths(size());
  std::ranges::transform(files_, paths.begin(), &Entry::path);
  return Tensors::share_strings({{std::ssize(files_)}, DType::kText}, std::move(paths), pages_);
}

}  // namespace headrace::internal
