#include "tests/fuzz/targets.h"
#include "tests/support/helpers.h"
#include "tests/support/photos.h"

namespace headrace::testing {
namespace {

TEST(Fuzzing, StartsFromSoundInputs) {
  for (const auto& [name, target] : fuzz_targets()) {
    for (const std::string& seed : target.seeds) {
      EXPECT_EQ(error_of([&, &parse = target.parse] { parse(seed); }), "no error") << name;
    }
  }
}

TEST(Fuzzing, DamagedInputsGiveNothingWorseThanAnError) {
  Rng rng(0);
  for (const auto& [name, target] : fuzz_targets()) {
    for (std::size_t round = 0; round < 100; ++round) {
      const std::string bytes = damaged(target.seeds[round % target.seeds.size()], rng);
      EXPECT_NO_THROW(error_of([&, &parse = target.parse] { parse(bytes); }))
          << name << ", round " << round;
    }
  }
}

}  // namespace
}  // namespace headrace::testing
