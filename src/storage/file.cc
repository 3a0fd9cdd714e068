#include "storage/file.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/errors.h"
#include "core/random.h"

namespace headrace::internal {

void check_unchanged(const FileVersion& first, const FileVersion& now) {
  if (now == first && (!first.recent || now.inode == first.inode)) return;
  fail(Code::kDataLoss, "the file was ",
       now.size < first.size ? "cut short or replaced" : "changed or replaced",
       " while in use; to read it as it is now, make the dataset again");
}

File::File(const std::string& path, const std::optional<FileVersion>& expected)
    : file_system_(file_system_of(path)), file_(file_system_->open(path)) {
  if (expected) check_unchanged(*expected, version());
}

void File::read(std::int64_t offset, std::span<std::byte> out) const {
  while (!out.empty()) {
    const std::size_t count = file_->read(offset, out);
    if (count == 0) break;
    offset += static_cast<std::int64_t>(count);
    out = out.subspan(count);
  }
  // Afterwards, since a write during the read would have spoiled it too.
  check_unchanged(version(), file_->version());
  if (!out.empty()) fail(Code::kDataLoss, "the file ends early, at byte ", offset);
}

std::shared_ptr<const char> File::map() const {
  if (size() == 0) return nullptr;
  if (std::shared_ptr<const char> mapped = file_->map()) return mapped;
  const auto copy = std::make_shared<std::vector<char>>(size());
  read(0, std::as_writable_bytes(std::span(*copy)));
  return {copy, copy->data()};
}

std::uint64_t hash_file(const File& file) {
  constexpr std::int64_t kPieceBytes = 1 << 20;
  std::string piece;
  std::uint64_t hash = 0;
  for (std::int64_t at = 0; at < file.size(); at += kPieceBytes) {
    piece.resize(std::min(kPieceBytes, file.size() - at));
    file.read(at, std::as_writable_bytes(std::span(piece)));
    hash = bulk_hash(piece, hash);
  }
  return hash;
}

std::uint64_t glance_at(const std::vector<std::string>& paths) {
  constexpr std::size_t kFiles = 4;
  constexpr std::int64_t kPieces = 4;
  constexpr std::int64_t kPieceBytes = 16 << 10;
  std::string piece;
  std::uint64_t hash = 0;
  for (std::size_t i = 0; i < paths.size(); i += divide_up(paths.size(), kFiles)) {
    in_file({}, paths[i], [&] {
      const File file(paths[i]);
      const std::int64_t step = std::max(kPieceBytes, divide_up(file.size(), kPieces));
      for (std::int64_t at = 0; at < file.size(); at += step) {
        piece.resize(std::min(kPieceBytes, file.size() - at));
        file.read(at, std::as_writable_bytes(std::span(piece)));
        hash = bulk_hash(piece, hash);
      }
    });
  }
  return hash;
}

}  // namespace headrace::internal
