// Buffered reading of a file's unpacked contents.
#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "core/memory/block_pool.h"
#include "io/records/unpacking/contents.h"

namespace headrace::internal {

// A position in a file's contents, with a buffer around it. What has been passed is kept until it
// is cut off, so that records can be handed on with no copy. Errors leave out the path.
class Input {
 public:
  static constexpr std::size_t kBlockSize = 512 << 10;

  struct Settings {
    CompressionRule compression = compression_of;
    std::string encoding{};  // What iconv_name() gave. Offsets then count bytes of UTF-8.
    std::size_t block_size = kBlockSize;
    std::size_t slow_block_size = 0;  // What that grows to while reads are slow.
    std::shared_ptr<BlockPool> memory = BlockPool::host();
    std::function<void()> poll{};  // Called between reads. It throws to give up.
  };

  Input(std::unique_ptr<Readable> file, Settings settings);
  Input(const std::string& path, Settings settings)
      : Input(std::make_unique<File>(path), std::move(settings)) {}

  // All that is buffered from the position on, which is at least `count` bytes unless the file ends
  // first. Memory grows with what arrives, not with `count`. Earlier views become invalid.
  std::string_view peek(std::size_t count) {
    if (end_ - position_ < count && !fill(count) && failure_) std::rethrow_exception(failure_);
    return buffered();
  }

  // The next `count` bytes, or those before the end or any damage.
  std::string_view glance(std::size_t count) { return fill(count), buffered().substr(0, count); }

  std::string_view buffered() const { return {data_ + position_, end_ - position_}; }

  // Requires that many buffered bytes.
  void advance(std::size_t count) {
    position_ += count;
    offset_ += static_cast<std::int64_t>(count);
  }

  // Passes over whatever is buffered or comes next, keeps nothing, and returns it.
  std::string_view take_block() {
    const std::string_view bytes = peek(1);
    seek(offset_ + std::ssize(bytes));
    return bytes;
  }

  // Passes over the next bytes, as many as fill `out`, and puts them there. Those that are not yet
  // buffered go there directly. Throws if the file ends first.
  void read(std::span<char> out);

  // Moves forward to `offset`, and keeps nothing. Throws if the file ends first.
  void seek(std::int64_t offset);

  // The bytes that have been passed since the last cut or seek, and how many they are.
  Tensor cut();
  std::size_t kept() const { return position_ - start_; }

  std::int64_t offset() const { return offset_; }
  bool compressed() const { return contents_->compressed(); }
  BlockPool& memory() const { return *settings_.memory; }

  // The memory that a cut keeps alive.
  std::size_t capacity() const { return capacity_; }

 private:
  static constexpr std::size_t kUnlimited = 1 << 30;
  static constexpr std::size_t kLeastRead = 4 << 10;
  static constexpr double kSlowRead = 0.002;  // In seconds.

  // Returns whether `count` bytes are now buffered.
  bool fill(std::size_t count);
  void move_to_new_block();
  [[noreturn]] void fail_cut_short() const;

  Settings settings_;
  std::unique_ptr<Contents> contents_;
  bool ended_ = false;
  std::exception_ptr failure_;  // What ended it, to be thrown once the bytes before have been used.
  std::int64_t offset_ = 0;

  // It falls when the buffer is bypassed, as it is then likely to be again, and doubles as it is
  // used.
  std::size_t read_size_ = kUnlimited;

  BufferRef block_;
  char* data_ = nullptr;
  std::size_t start_ = 0;  // Of what is kept. These four ascend.
  std::size_t position_ = 0;
  std::size_t end_ = 0;
  std::size_t capacity_ = 0;
};

// The values of a uint8 tensor.
inline std::string_view text_of(const Tensor& bytes) {
  return {static_cast<const char*>(bytes.raw_data()), bytes.nbytes()};
}

}  // namespace headrace::internal
