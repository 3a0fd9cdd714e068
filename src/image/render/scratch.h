// Working memory for one image.
#pragma once

#include <cstddef>

#include "core/memory/aligned.h"

namespace headrace::image {

// Aligned, unfilled memory, which the thread keeps for its next image. malloc would give blocks of
// this size back to the system, and every image would then pay for their page faults again.
class Scratch {
 public:
  Scratch() = default;
  explicit Scratch(std::size_t bytes);
  Scratch(Scratch&& other) noexcept = default;
  Scratch& operator=(Scratch&& other) noexcept;
  ~Scratch();

  template <typename T = unsigned char>
  T* data() const {
    return reinterpret_cast<T*>(block_.memory.get());
  }

  struct Block {
    internal::HostMemory memory;
    std::size_t size = 0;
  };

 private:
  Block block_;
};

}  // namespace headrace::image
