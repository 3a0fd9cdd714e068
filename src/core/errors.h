// Throwing an Error, and adding the stage and the file to one.
#pragma once

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "headrace/error.h"

namespace headrace::internal {

// Throws an Error whose cause is `parts` joined. The stage that ran the code adds its name.
template <typename... Parts>
[[noreturn]] void fail(Code code, const Parts&... parts) {
  // Abseil's string_view is not always the standard one.
  const auto adapt = []<typename T>(const T& part) -> decltype(auto) {
    if constexpr (std::is_same_v<T, std::string_view>) {
      return std::string(part);
    } else {
      return (part);
    }
  };
  throw Error(code, absl::StrCat(adapt(parts)...));
}

// Throws an Error for a stage's wrong argument, unless `ok`.
inline void require(bool ok, std::string_view stage, std::string_view cause) {
  if (!ok) throw Error(Code::kInvalidArgument, std::string(cause), std::string(stage));
}

// Throws the Error for a system call that failed with `number`, an errno.
[[noreturn]] void fail_system(int number, std::string_view action);

// `error` with the stage and origin filled in where it has none.
Error located(const Error& error, std::string_view stage, Origin origin = {});

// Returns `body()`, and gives any Error from it the name of `stage`.
template <typename Body>
decltype(auto) in_stage(std::string_view stage, Body&& body) {
  try {
    return body();
  } catch (const Error& error) {
    throw located(error, stage);
  }
}

// The same, and the name of a file too.
template <typename Body>
decltype(auto) in_file(std::string_view stage, const std::string& path, Body&& body) {
  try {
    return body();
  } catch (const Error& error) {
    throw located(error, stage, {path});
  }
}

// "cats/1.jpg", "a.csv, line 3", "element 7", or nothing.
std::string describe(const Origin& origin);

}  // namespace headrace::internal
