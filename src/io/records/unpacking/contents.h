// A file's bytes, unpacked if they are compressed.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "core/arithmetic.h"
#include "storage/file.h"

namespace headrace::internal {

enum class Compression : std::uint8_t { kNone, kDeflate, kOther };

// Says how a file is compressed, from its first bytes.
using CompressionRule = Compression (*)(std::string_view head);

// The rule for gzip, zstd, xz and bzip2. A zlib stream's two bytes could as well be text.
Compression compression_of(std::string_view head);

// Errors leave out the path. Nothing may be called after one.
class Contents {
 public:
  // With a null `rule`, the file is not compressed.
  static std::unique_ptr<Contents> open(std::unique_ptr<Readable> file, CompressionRule rule);

  virtual ~Contents() = default;

  // Reads up to out.size() bytes, or 0 at the end. What comes before any damage is given first.
  virtual std::size_t read(std::span<char> out) = 0;

  virtual bool compressed() const { return true; }

  // An upper bound on the bytes to come.
  virtual std::int64_t left() const { return kInt64Max; }

  // Passes over as many of `count` bytes as it can without reading them, and returns how many.
  virtual std::int64_t jump(std::int64_t /*count*/) { return 0; }
};

// If `contents` are compressed, unpacks about `most` bytes of them to meet any error now, since a
// checksum comes after its data. `poll` is called between reads, and throws to give up.
void check_unpacking(Contents& contents, std::int64_t most, const std::function<void()>& poll);

}  // namespace headrace::internal
