// libFuzzer's entry points. $HEADRACE_FUZZ_TARGET names the parser; without it, this lists them.
// The last argument is a folder, which gets the parser's seeds and what the run finds worth
// keeping.
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "headrace/error.h"
#include "tests/fuzz/targets.h"

namespace {
const headrace::testing::FuzzTarget* target = nullptr;
}

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  const auto& targets = headrace::testing::fuzz_targets();
  const char* name = std::getenv("HEADRACE_FUZZ_TARGET");
  if (name == nullptr) {
    for (const auto& entry : targets) std::cout << entry.first << '\n';
    std::exit(0);
  }
  target = &targets.at(name);
  const std::filesystem::path corpus = (*argv)[*argc - 1];
  for (std::size_t i = 0; i < target->seeds.size(); ++i) {
    std::ofstream(corpus / ("seed" + std::to_string(i)), std::ios::binary) << target->seeds[i];
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    target->parse({data, data + size});
  } catch (const headrace::Error&) {  // NOLINT(bugprone-empty-catch)
  }
  return 0;
}
// NOLINTEND(readability-identifier-naming)
