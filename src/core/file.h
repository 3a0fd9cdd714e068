#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace headrace::internal {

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

// What tells one state of a file from another, short of reading it.
struct FileVersion {
  std::int64_t size = -1;  // -1 for what is missing or is no regular file, which reading reports.
  std::int64_t modified = 0;  // In nanoseconds.

  // Whether it was so new when it was seen that another file could share its time, as some file
  // systems count in whole seconds. Only then does the inode count, since mounted stores reuse
  // them.
  bool recent = false;
  std::uint64_t inode = 0;

  bool operator==(const FileVersion& other) const {
    return size == other.size && modified == other.modified;
  }
};

FileVersion version_of(const std::string& path);

// If a file has only just been written, this waits a few milliseconds for the clock of the file
// system to move on, so that any later write changes the version.
std::vector<FileVersion> versions_of(const std::vector<std::string>& paths);

// Throws unless a file is still as it was `first` seen. Every reader's check comes down to this
// one.
void check_unchanged(const FileVersion& first, const FileVersion& now);

// An open regular file. After an error that network storage can recover from, it tries again a few
// times, within a second in all. Thread-safe.
class File final : public Readable {
 public:
  // Opening throws unless the file has the `expected` version, and reading if it has changed since.
  explicit File(std::string path, const std::optional<FileVersion>& expected = {});
  ~File() override;

  std::int64_t size() const override { return version_.size; }
  const FileVersion& version() const { return version_; }
  void read(std::int64_t offset, std::span<std::byte> out) const override;

  // The whole file in memory, which outlives this object. Null if it is empty.
  std::shared_ptr<const char> map() const;

 private:
  void reopen() const;
  void check_version() const;

  std::string path_;
  int descriptor_;
  FileVersion version_;
};

// A hash of all of a file's contents.
std::uint64_t hash_file(const File& file);

// A hash of a few small pieces of a few of the files, for telling data apart at a glance.
std::uint64_t glance_at(const std::vector<std::string>& paths);

}  // namespace headrace::internal
