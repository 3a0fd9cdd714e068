// Archives and compressed streams.
#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

struct archive;

namespace headrace::internal {

// Whether a file that starts with `head` is a tar file. Its first 512 bytes are enough to tell.
bool starts_tar(std::string_view head);

// Reads with libarchive. Errors are thrown, and leave out the path.
class Archive {
 public:
  enum class Kind : std::uint8_t {
    kTar,
    kZip,
    kPacked,  // One nameless member, compressed with zstd, xz or bzip2.
  };

  struct Stream {
    std::function<std::string_view()> next;    // Empty at the end. Valid until the next call.
    std::function<void(std::int64_t)> skip{};  // May be null.
  };

  struct Member {
    std::string name;
    std::int64_t size;
    bool is_file;  // Not a folder or a link.
    bool is_link;
    bool is_sparse;
  };

  Archive(Kind kind, Stream stream);
  Archive(Kind kind, std::string_view whole);
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;

  // Moves to the next member, passing over the rest of this one.
  std::optional<Member> next();

  // Either gives more of the present member, or nothing at its end. A block lasts until the next
  // call. If `whole` holds the member uncompressed, it lies in there.
  std::size_t read(std::span<char> out);
  std::string_view block();

  // Where the last header, or the end, began; and how many bytes have been used.
  std::int64_t header_offset() const;
  std::int64_t offset() const;

  // How many bytes of the stream itself have been used, if it is compressed.
  std::int64_t packed_offset() const;

 private:
  explicit Archive(Kind kind);

  std::int64_t guarded(const auto& callback) noexcept;
  void check(std::int64_t status) const;

  Kind kind_;
  Stream stream_;
  std::exception_ptr stream_error_;  // It cannot pass through C.
  std::unique_ptr<archive, int (*)(archive*)> handle_;
};

}  // namespace headrace::internal
