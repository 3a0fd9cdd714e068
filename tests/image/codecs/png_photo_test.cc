#include <hwy/targets.h>

#include "tests/image/codecs/regions.h"
#include "tests/support/helpers.h"
#include "tests/support/image_files.h"
#include "tests/support/photos.h"

namespace headrace::testing {
namespace {

std::string any_png(Rng& rng) {
  return random_png({rng.integer(1, 30), rng.integer(1, 70), rng.integer(1, 5)}, rng);
}

// Returns whether the quick way has taken the file.
bool expect_libpngs_pixels(std::string_view file, Rng& rng) {
  const image::DecodeOptions options{.channels = std::array{1, 3, 4}[rng.integer(0, 3)],
                                     .max_pixels = 1 << 20};
  const Rng region(rng.bits());
  bool is_taken = false;
  const auto open = [&] {
    auto photo = image::open_png_photo(file, options);
    is_taken = photo != nullptr;
    return is_taken ? std::move(photo) : image::open_with_libpng(file, options);
  };
  const std::string ours = random_region(open, options.channels, region);
  if (is_taken) {
    EXPECT_EQ(ours, random_region([&] { return image::open_with_libpng(file, options); },
                                  options.channels, region));
  }
  return is_taken;
}

TEST(PngPhoto, GivesLibpngsPixelsOnEveryInstructionSet) {
  Rng rng(1);
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (int trial = 0; trial < 200; ++trial) EXPECT_TRUE(expect_libpngs_pixels(any_png(rng), rng));
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(PngPhoto, TakesNoDamagedFileThatLibpngWouldReadOtherwise) {
  int taken = 0;
  const int rounds = fuzz_rounds();
  for (int round = 0; round < rounds; ++round) {
    Rng rng(round);
    const std::string sound = any_png(rng);
    for (int trial = 0; trial < 40; ++trial)
      taken += expect_libpngs_pixels(with_checksums_mended(damaged(sound, rng)), rng) ? 1 : 0;
  }
  EXPECT_THAT(taken, ::testing::AllOf(::testing::Gt(0), ::testing::Lt(20 * rounds)));
}

}  // namespace
}  // namespace headrace::testing
