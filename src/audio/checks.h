// How the audio operations fail.
#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "headrace/error.h"

namespace headrace::audio {

constexpr std::int64_t kLowestRate = 1000;
constexpr std::int64_t kHighestRate = 768'000;

template <typename... Parts>
[[noreturn]] void refuse(Code code, const Parts&... cause) {
  throw Error(code, absl::StrCat(cause...));
}

inline void check_setting(const char* operation, const char* name, std::int64_t value,
                          std::int64_t least, std::int64_t most) {
  if (value >= least && value <= most) return;
  throw Error(Code::kInvalidArgument,
              absl::StrCat(name, " must be from ", least, " to ", most, ", but is ", value),
              operation);
}

}  // namespace headrace::audio
