#include <fstream>
#include <sstream>

#include "tests/fuzz/targets.h"
#include "tests/support/helpers.h"

namespace headrace::testing {
namespace {

TEST(Fuzzing, StartsFromSoundInputs) {
  for (const auto& [name, target] : fuzz_targets()) {
    for (const std::string& seed : target.seeds) {
      EXPECT_EQ(error_of([&, &parse = target.parse] { parse(seed); }), "no error") << name;
    }
  }
}

// Each file is named for its parser and its fault, as in csv-endless_quote.
TEST(Fuzzing, WhatItHasFoundIsHandled) {
  for (const auto& file : std::filesystem::directory_iterator(HEADRACE_FINDINGS)) {
    const std::string name = file.path().filename();
    const std::string bytes = (std::ostringstream() << std::ifstream(file.path()).rdbuf()).str();
    EXPECT_NO_THROW(error_of([&] {
      fuzz_targets().at(name.substr(0, name.find('-'))).parse(bytes);
    })) << name;
  }
}

}  // namespace
}  // namespace headrace::testing
