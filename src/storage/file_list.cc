#include "storage/file_list.h"

#include <algorithm>

#include "core/random.h"

namespace headrace::internal {

FileList::FileList(Tensor paths, const std::vector<FileVersion>& versions, bool gives_paths)
    : paths_(std::move(paths)), sizes_(versions.size()), gives_paths_(gives_paths) {
  std::ranges::transform(versions, sizes_.begin(), &FileVersion::size);
  std::string_view shared = this->paths().front();
  for (const std::string_view path : this->paths())
    shared = shared.substr(0, std::ranges::mismatch(shared, path).in1 - shared.begin());
  root_size_ = shared.rfind('/') + 1;  // 0 if there is no slash.
}

std::uint64_t FileList::fingerprint() const {
  std::uint64_t hash = 0;
  for (std::size_t i = 0; const std::string_view path : paths())
    hash = stable_hash(path.substr(root_size_), split_mix(hash, sizes_[i++]));
  return hash;
}

std::uint64_t FileList::mark(std::size_t index) const {
  return stable_hash(paths()[index].substr(root_size_), sizes_[index]);
}

}  // namespace headrace::internal
