#include "storage/file.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/errors.h"
#include "core/random.h"
#include "storage/errand.h"

namespace headrace::internal {

void check_unchanged(const FileVersion& first, const FileVersion& now) {
  if (now == first && (!first.recent || now.inode == first.inode)) return;
  fail(Code::kDataLoss, "the file was ",
       now.size < first.size ? "cut short or replaced" : "changed or replaced",
       " while in use; to read it as it is now, make the dataset again");
}

File::File(const std::string& path, const std::optional<FileVersion>& expected)
    : file_system_(file_system_of(path)),
      file_(expected ? file_system_->reopen(path, *expected) : file_system_->open(path)) {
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

std::uint64_t hash_pieces(const File& file, const std::vector<ByteRange>& pieces,
                          std::uint64_t hash) {
  std::vector<std::string> read(pieces.size());
  visit_in_parallel(pieces.size(), file.is_remote() ? std::ssize(pieces) : 1, [&](std::size_t i) {
    read[i].resize(pieces[i].size());
    file.read(pieces[i].begin, std::as_writable_bytes(std::span(read[i])));
  });
  for (const std::string& piece : read) hash = bulk_hash(piece, hash);
  return hash;
}

Glance::Glance(const std::vector<std::string>& paths, const std::vector<FileVersion>& versions) {
  constexpr std::size_t kFiles = 4;
  for (std::size_t i = 0; i < paths.size(); i += divide_up(paths.size(), kFiles))
    files_.emplace_back(paths[i], versions[i]);
}

std::uint64_t Glance::hash() const {
  constexpr std::int64_t kPieces = 4;
  constexpr std::int64_t kPieceBytes = 16 << 10;
  std::uint64_t hash = *known_;
  if (hash != 0) return hash;
  for (const auto& [path, version] : files_) {
    std::vector<ByteRange> pieces;
    const std::int64_t step = std::max(kPieceBytes, divide_up(version.size, kPieces));
    for (std::int64_t at = 0; at < version.size; at += step)
      pieces.push_back({at, std::min(at + kPieceBytes, version.size)});
    hash = in_file({}, path, [&, &name = path, &seen = version] {
      return hash_pieces(File(name, seen), pieces, hash);
    });
  }
  return *known_ = hash;
}

}  // namespace headrace::internal
