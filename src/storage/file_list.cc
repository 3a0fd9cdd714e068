#include "storage/file_list.h"

#include <algorithm>

#include "core/random.h"

namespace headrace::internal {
namespace {

std::size_t size_of_shared_folder(std::span<const std::string_view> paths) {
  std::string_view shared = paths.front();
  for (const std::string_view path : paths)
    shared = shared.substr(0, std::ranges::mismatch(shared, path).in1 - shared.begin());
  return shared.rfind('/') + 1;  // 0 if there is no slash.
}

}  // namespace

FileList::FileList(Tensor paths, const std::vector<FileVersion>& versions, bool gives_paths)
    : paths_(std::move(paths)),
      sizes_(versions.size()),
      root_size_(size_of_shared_folder(this->paths())),
      gives_paths_(gives_paths) {
  std::ranges::transform(versions, sizes_.begin(), &FileVersion::size);
}

FileList::FileList(const FoundFiles& files)
    : paths_(files.as_text()),
      sizes_(files.sizes()),
      root_size_(size_of_shared_folder(paths())),
      gives_paths_(true) {}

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
