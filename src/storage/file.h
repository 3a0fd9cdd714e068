// Reading a file that must stay as it was, on whichever FileSystem has it.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "storage/paths.h"

namespace headrace::internal {

// The bytes of a file from `begin` up to `end`.
struct ByteRange {
  std::int64_t size() const { return end - begin; }

  std::int64_t begin = 0;
  std::int64_t end = 0;
};

// The bytes of a file. Errors leave out the path, which the caller puts in their origin.
class Readable {
 public:
  Readable() = default;
  Readable(const Readable&) = delete;
  Readable& operator=(const Readable&) = delete;
  virtual ~Readable() = default;

  // The size when it was opened.
  virtual std::int64_t size() const = 0;

  // Fills `out` from `offset` on, and throws if the file ends first.
  virtual void read(std::int64_t offset, std::span<std::byte> out) const = 0;
};

// Throws unless a file is still as it was `first` seen. Every reader's check comes down to this
// one.
void check_unchanged(const FileVersion& first, const FileVersion& now);

// An open regular file. Thread-safe.
class File final : public Readable {
 public:
  // Opening throws unless the file has the `expected` version, and reading if it has changed since.
  explicit File(const std::string& path, const std::optional<FileVersion>& expected = {});

  std::int64_t size() const override { return version().size; }
  const FileVersion& version() const { return file_->opened_version(); }
  bool is_remote() const { return file_system_->is_remote(); }
  void read(std::int64_t offset, std::span<std::byte> out) const override;

  // The whole file in memory, mapped if it can be. That outlives this object. Null if it is empty.
  std::shared_ptr<const char> map() const;

 private:
  std::shared_ptr<FileSystem> file_system_;  // It may be replaced while the file is open.
  std::unique_ptr<ReadableFile> file_;
};

// A hash of all of a file's contents.
std::uint64_t hash_file(const File& file);

// The same for some pieces of it, in turn, starting from `hash`.
std::uint64_t hash_pieces(const File& file, const std::vector<ByteRange>& pieces,
                          std::uint64_t hash);

// A few small pieces of a few of the files, for telling data apart. Thread-safe.
class Glance {
 public:
  Glance(const std::vector<std::string>& paths, const std::vector<FileVersion>& versions);

  // It reads them at the first call.
  std::uint64_t hash() const;

 private:
  std::vector<std::pair<std::string, FileVersion>> files_;
  std::shared_ptr<std::atomic<std::uint64_t>> known_ =
      std::make_shared<std::atomic<std::uint64_t>>();
};

}  // namespace headrace::internal
