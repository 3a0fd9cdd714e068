// Stands between the library and its files. A program that uses it links with --wrap for both
// calls.
#pragma once

#include <cstdint>
#include <functional>

namespace headrace::testing {

// While it lives, each open() and pread() first calls `hook`, on its own thread. That may take its
// time, and returns an errno for the call to fail with, or 0. Only one may exist at a time, and it
// must outlive the calls.
class Storage {
 public:
  enum class Call : std::uint8_t { kOpen, kRead };

  explicit Storage(std::function<int(Call)> hook);
  Storage(const Storage&) = delete;
  ~Storage();

 private:
  std::function<int(Call)> hook_;
};

}  // namespace headrace::testing
