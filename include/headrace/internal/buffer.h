// Not part of the API. It is here so that copying a Tensor compiles to a few instructions.
#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

#include "headrace/device.h"

namespace headrace::internal {

// Keeps some memory alive while tensors refer to it.
class Buffer {
 public:
  Buffer() = default;
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  virtual ~Buffer() = default;

  virtual Device device() const { return {}; }

  // Whether the holder of its only reference may change it. Borrowed memory is not.
  virtual bool writable() const { return false; }

  // Orders `stream` after the writing of this memory, and its reuse after the work on `stream`.
  virtual void use_on(Stream /*stream*/) {}

 private:
  friend class BufferRef;

  // Called when the last reference goes, on whichever thread drops it.
  virtual void release() noexcept { delete this; }

  std::atomic<std::int64_t> references_ = 0;
};

// A counted reference to a Buffer. Unlike std::shared_ptr, it lets a pool hand the same Buffer out
// again without allocating.
class BufferRef {
 public:
  BufferRef() = default;
  explicit BufferRef(Buffer* buffer) : buffer_(buffer) {
    if (buffer_ != nullptr) buffer_->references_.fetch_add(1, std::memory_order_relaxed);
  }
  BufferRef(const BufferRef& other) : BufferRef(other.buffer_) {}
  BufferRef(BufferRef&& other) noexcept : buffer_(std::exchange(other.buffer_, nullptr)) {}
  BufferRef& operator=(BufferRef other) noexcept {
    std::swap(buffer_, other.buffer_);
    return *this;
  }
  ~BufferRef() {
    if (buffer_ != nullptr && buffer_->references_.fetch_sub(1, std::memory_order_acq_rel) == 1) {
      buffer_->release();
    }
  }

  Buffer* get() const { return buffer_; }

  // Requires get() != nullptr.
  std::int64_t count() const { return buffer_->references_.load(std::memory_order_acquire); }

 private:
  Buffer* buffer_ = nullptr;
};

}  // namespace headrace::internal
