// Calling libjpeg, with its errors as exceptions.
#pragma once

#include <csetjmp>
#include <cstdio>

// It needs <cstdio> first.
// clang-format off
#include <jpeglib.h>
// clang-format on

namespace headrace::image {

class Seeker;

// Every scan of a progressive file is a pass over the whole image. Real files have about ten.
inline constexpr int kMaxScans = 500;

// Owns a libjpeg decompressor, and turns its errors into exceptions.
class Libjpeg {
 public:
  Libjpeg();
  Libjpeg(const Libjpeg&) = delete;
  Libjpeg& operator=(const Libjpeg&) = delete;
  ~Libjpeg() { jpeg_destroy_decompress(&info); }

  // The owner of the `info` that a callback is given.
  static Libjpeg& of(const auto* info) { return *static_cast<Libjpeg*>(info->client_data); }

  // An error jumps out of `calls`, which must therefore own nothing with a destructor.
  void call(const auto& calls) {
    if (setjmp(exit_) != 0) report();
    calls();
  }

  bool warned() const { return errors_.num_warnings > 0; }

  jpeg_decompress_struct info{};
  Seeker* seeker = nullptr;  // For the callback that a Seeker installs.

 private:
  [[noreturn]] static void escape(j_common_ptr common);
  [[noreturn]] void report();

  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::jmp_buf exit_{};
};

[[noreturn]] void fail_for_scans();

}  // namespace headrace::image
