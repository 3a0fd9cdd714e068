// What the core needs from a GPU. The implementation is in cuda/.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "core/memory/block_pool.h"
#include "core/memory/standardization.h"
#include "headrace/device.h"
#include "headrace/element.h"

namespace headrace::internal {

// Copies one cursor's elements to the device. Destroying it waits for its copies.
class Uploader {
 public:
  // What replaces one of an element's tensors once it is on the device.
  struct Kernel {
    std::size_t field;
    TensorSpec result;
    Standardization job;
  };

  virtual ~Uploader() = default;

  // Queues the copy and the kernels, and swaps the element's tensors for ones on the device. Calls
  // are serial. If it does not fit in the memory limit, this throws if it is `needed_now`, or
  // returns false.
  virtual bool upload(Element& element, std::span<const Kernel> kernels, bool needed_now) = 0;

  // The seconds that copies have taken on the device, of those seen to end since the last call.
  virtual double take_copy_time() = 0;

  // Whether another element like the last fits in the memory limit. Safe on any thread.
  virtual bool has_room() const = 0;
};

// The memory and the copy stream of one to_device stage, which its epochs share. Thread-safe.
class Staging {
 public:
  virtual ~Staging() = default;

  // Tensors that allocate_together() puts in this pool are copied from where they are.
  virtual std::shared_ptr<BlockPool> pinned_pool() const = 0;

  virtual std::unique_ptr<Uploader> open() const = 0;
};

// One GPU. Instances live as long as the process.
class Accelerator {
 public:
  // Null for the host.
  static const Accelerator* of(Device device) { return device.accelerator_; }

  Device device() const {
    Device device;
    device.accelerator_ = this;
    return device;
  }

  virtual int index() const = 0;
  virtual std::string name() const = 0;
  virtual std::unique_ptr<Staging> make_staging(std::size_t memory_limit) const = 0;

 protected:
  ~Accelerator() = default;
};

}  // namespace headrace::internal
