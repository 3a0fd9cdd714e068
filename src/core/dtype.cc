#include "headrace/dtype.h"

#include "core/numbers.h"

namespace headrace {

std::string_view name_of(DType dtype) {
  constexpr std::string_view kNames[] = {"bool",     "int8",    "int16",   "int32",  "int64",
                                         "uint8",    "uint16",  "uint32",  "uint64", "float16",
                                         "bfloat16", "float32", "float64", "bytes",  "str"};
  return kNames[static_cast<std::size_t>(dtype)];
}

DType internal::dtype_named(std::string_view name) {
  for (int number = 0; number <= static_cast<int>(DType::kText); ++number) {
    if (name_of(static_cast<DType>(number)) == name) return static_cast<DType>(number);
  }
  fail(Code::kInvalidArgument, "there is no dtype ", name);
}

}  // namespace headrace
