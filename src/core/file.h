#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "headrace/files.h"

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

// An open regular file. After an error that network storage can recover from, it tries again a few
// times, within a second in all. Thread-safe.
class File final : public Readable {
 public:
  explicit File(std::string path);
  ~File() override;

  std::int64_t size() const override { return size_; }
  void read(std::int64_t offset, std::span<std::byte> out) const override;

  // The whole file in memory, which outlives this object. Null if it is empty.
  std::shared_ptr<const char> map() const;

 private:
  void reopen() const;

  std::string path_;
  int descriptor_;
  std::int64_t size_ = 0;
  std::int64_t modified_ = 0;  // In seconds.
};

// The paths that each pattern matches, sorted within a pattern. A pattern that is the name of a
// file stands for that file. Throws if a pattern, or one choice in its braces, matches nothing.
std::vector<std::string> expand(const Files& files);

// The size of each file, or -1 for one that is missing, which is reported when it is read.
std::vector<std::int64_t> sizes_of(const std::vector<std::string>& paths);

// A hash of the files' sizes, and of their names below the folder that they share, so that it
// survives moving the data.
std::uint64_t fingerprint_files(const std::vector<std::string>& paths,
                                std::span<const std::int64_t> sizes);

// A few of the files, evenly spaced, whose contents stand for those of them all.
std::vector<std::string> sample_of(const std::vector<std::string>& paths);

// Mixes the contents of a sample_of() into `hash`: about 64 MiB at most, in evenly spaced pieces.
std::uint64_t hash_contents(const std::vector<std::string>& sample, std::uint64_t hash);

}  // namespace headrace::internal
