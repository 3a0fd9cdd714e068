// A memory-mapped file that another program may rewrite at any time.
#pragma once

#include <atomic>
#include <string>

#include "headrace/tensor.h"
#include "storage/file.h"

namespace headrace::internal {

// Reading past the end of a file that has been cut short raises SIGBUS. Within a Reading, it gives
// zeros instead. So copy what is wanted, and then call check() before using the copy. Thread-safe.
class Mapping {
 public:
  class Reading {
   public:
    explicit Reading(const Mapping& mapping);
    Reading(const Reading&) = delete;
    Reading& operator=(const Reading&) = delete;
    ~Reading();

    void move_to(const Mapping& mapping) {
      mapping_.store(&mapping, std::memory_order_relaxed);
      std::atomic_signal_fence(std::memory_order_seq_cst);
    }

    // For the signal's handler. Returns whether the fault was this thread's Reading's, and is
    // mended.
    static bool absorb_fault(const void* address);

   private:
    std::atomic<const Mapping*> mapping_;
    Reading* outer_;
  };

  // Errors leave out the path.
  Mapping(const std::string& path, const FileVersion& version);

  // For a remote file, of which only the first `head` bytes are read. The others show as zeros.
  Mapping(const std::string& path, const FileVersion& version, std::int64_t head);

  bool is_partial() const { return is_partial_; }

  // The whole file, as a vector of uint8.
  const Tensor& bytes() const { return bytes_; }

  const std::string& path() const { return path_; }  // Absolute.
  const FileVersion& version() const { return version_; }

  // Throws, naming the file, unless all that has been read so far was the file as it first was.
  void check() const;

 private:
  std::string path_;
  FileVersion version_;
  Tensor bytes_;
  bool is_partial_ = false;
  mutable std::atomic<bool> faulted_ = false;
};

}  // namespace headrace::internal
