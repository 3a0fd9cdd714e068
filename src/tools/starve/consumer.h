// The training step that `headrace starve` tries to keep fed.
#pragma once

#include <memory>
#include <string>

#include "core/system/clocks.h"
#include "headrace/device.h"
#include "headrace/tensor.h"

namespace headrace::starve {

using internal::Seconds;

// Stands in for a trainer.
class Consumer {
 public:
  virtual ~Consumer() = default;

  virtual std::string description() const = 0;
  virtual Device device() const = 0;
  virtual Stream stream() const { return {}; }

  // A copy of `batch` in the memory that the device reads fastest.
  virtual Tensor pinned(const Tensor& batch) { return batch; }

  // Works on `batch` for about `length`, after copying it to the device if it is not there. Returns
  // once that is done, with how long the work alone took.
  virtual Seconds step(const Tensor& batch, Seconds length) = 0;
};

// A kernel on a GPU, and a sleep on the CPU.
std::unique_ptr<Consumer> make_consumer(Device device);

}  // namespace headrace::starve
