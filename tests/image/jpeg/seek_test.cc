#include <hwy/targets.h>

#include <cstdlib>
#include <thread>

#include "image/codecs/decoder.h"
#include "image/jpeg/seeker.h"
#include "image/ops/chain.h"
#include "tests/support/helpers.h"
#include "tests/support/photos.h"

namespace headrace::testing {
namespace {

using image::Rect;
using image::SeekIndex;

constexpr std::size_t kAmple = 1 << 26;

// The pixels of a random region, which `rng` picks, or else the error.
std::string region_of(std::string_view file, image::DecodeOptions options, Rng rng,
                      SeekIndex* index) {
  options.max_pixels = 1 << 22;
  try {
    const auto decoder = image::open_decoder(file, options, index);
    const auto [height, width] = decoder->size();
    Rect region{rng.integer(0, height), rng.integer(0, width)};
    region.height = rng.integer(0, height - region.top) + 1;
    region.width = rng.integer(0, width - region.left) + 1;
    std::vector<std::uint8_t> buffer(decoder->start(region));
    std::string pixels;
    for (std::int64_t y = 0; y < region.height; ++y) {
      pixels.append(reinterpret_cast<const char*>(decoder->read(buffer.data())),
                    region.width * options.channels);
    }
    return pixels;
  } catch (const Error& error) {
    return error.what();
  }
}

// With libjpeg alone, on the visit that fills the index, and on a later one.
bool agrees(std::string_view file, const image::DecodeOptions& options, const Rng& rng,
            SeekIndex& index) {
  const std::string stock = region_of(file, options, rng, nullptr);
  return region_of(file, options, rng, &index) == stock &&
         region_of(file, options, rng, &index) == stock;
}

std::string random_jpeg(Rng& rng) {
  const auto number = [&](int low, int high) {
    return static_cast<int>(rng.integer(low, high + 1));
  };
  const Tensor image =
      make_image(number(1, 90), number(1, 120), rng.bernoulli(0.2) ? 1 : 3, rng.bits());
  return encode_jpeg(image, {.horizontal_sampling = number(1, 2),
                             .vertical_sampling = number(1, 2),
                             .restart_interval = rng.bernoulli() ? number(1, 9) : 0,
                             .quality = rng.bernoulli(0.3) ? 100 : number(1, 99),
                             .own_tables = rng.bernoulli()});
}

image::DecodeOptions random_options(Rng& rng) {
  image::DecodeOptions options{.channels = rng.bernoulli(0.3) ? 1 : 3};
  if (rng.bernoulli(0.3)) options.min_size = rng.integer(1, 30);
  return options;
}

class Seeking : public ::testing::Test {
 protected:
  void SetUp() override {
#if __has_include(<jpegint.h>)
    ASSERT_TRUE(image::seeking_works());
#else
    GTEST_SKIP() << "this libjpeg has no jpegint.h";
#endif
  }
};

TEST_F(Seeking, GivesLibjpegsPixelsOnEveryInstructionSet) {
  Rng rng(1);
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    int indexed = 0;
    for (int trial = 0; trial < 100; ++trial) {
      const std::string file = random_jpeg(rng);
      SeekIndex index(kAmple);
      for (int crop = 0; crop < 5; ++crop)
        EXPECT_TRUE(agrees(file, random_options(rng), Rng(rng.bits()), index)) << trial;
      indexed += index.bytes() > 0 ? 1 : 0;
    }
    EXPECT_GT(indexed, 95) << hwy::TargetName(target);
  }
  hwy::SetSupportedTargetsForTest(0);
}

// $HEADRACE_FUZZ_ROUNDS makes it run for longer.
TEST_F(Seeking, AgreesWithLibjpegOnDamagedFiles) {
  const char* asked = std::getenv("HEADRACE_FUZZ_ROUNDS");
  const int rounds = asked != nullptr ? std::atoi(asked) : 200;
  int indexed = 0;
  for (int round = 0; round < rounds; ++round) {
    Rng rng(round);
    const std::string sound = random_jpeg(rng);
    for (int trial = 0; trial < 40; ++trial) {
      const std::string file = damaged(sound, rng);
      // A block of just this size lets AddressSanitizer see a read past the end.
      const std::vector<char> bytes(file.begin(), file.end());
      SeekIndex index(1 << 16);
      ASSERT_TRUE(agrees({bytes.data(), bytes.size()}, random_options(rng), Rng(rng.bits()), index))
          << round << " " << trial;
      indexed += index.bytes() > 0 ? 1 : 0;
    }
  }
  EXPECT_GT(indexed, rounds) << "too little of the damage reached the decoder under test";
}

TEST_F(Seeking, SurvivesThePointsOfAnotherFile) {
  Rng rng(2);
  int changed = 0;
  for (int trial = 0; trial < 200; ++trial) {
    const std::string file = random_jpeg(rng);
    const Rng region(rng.bits());
    SeekIndex index(kAmple);
    const std::string right = region_of(file, {}, region, &index);
    const SeekIndex::Key key = SeekIndex::key_of(file);
    std::vector<image::SeekPoint> points(index.find(key).size());
    for (auto& point : points) point.bit = rng.bits() >> rng.integer(36, 64);
    index.insert(key, points);
    const std::string wrong = region_of(file, {}, region, &index);
    EXPECT_EQ(wrong.size(), right.size());
    changed += wrong != right ? 1 : 0;
  }
  EXPECT_GT(changed, 100) << "the points are not used";
}

TEST_F(Seeking, LeavesOtherFilesToLibjpeg) {
  const Tensor image = make_image(60, 60, 3);
  const std::string plain = encode_jpeg(image);
  const auto with = [&](std::size_t place, const char* bytes) {
    return std::string(plain).insert(place, bytes);
  };
  for (const std::string& file :
       {encode_jpeg(image, {.progressive = true}), encode_jpeg(image, {.arithmetic = true}),
        encode_jpeg(image, {4, 1}), encode_jpeg(make_image(60, 60, 4)), with(20, "junk"),
        with(plain.size() - 2, "junk"), with(plain.size() - 300, "\xFF\xD3")}) {
    SeekIndex index(kAmple);
    EXPECT_TRUE(agrees(file, {}, Rng(3), index));
    EXPECT_EQ(index.bytes(), 0);
  }
}

TEST_F(Seeking, KeepsWithinItsLimitOnManyThreads) {
  Rng rng(4);
  Strings files(60);
  for (std::string& file : files) file = random_jpeg(rng);
  SeekIndex index(5000);
  std::vector<std::jthread> threads;
  for (std::uint64_t seed = 0; seed < 4; ++seed) {
    threads.emplace_back([&, seed] {
      for (const std::string& file : files) EXPECT_TRUE(agrees(file, {}, Rng(seed), index));
    });
  }
  threads.clear();
  EXPECT_TRUE(index.full());
  EXPECT_THAT(index.bytes(), ::testing::AllOf(::testing::Gt(2500), ::testing::Le(5000)));
}

TEST_F(Seeking, ChangesNothingForRealPhotosAndTakesUnderFourPercent) {
  SKIP_WITHOUT(test_data("flowers"));
  SeekIndex index(kAmple);
  std::size_t bytes = 0;
  for (const Element& photo :
       Dataset::list_files(test_data("flowers/*/*.jpg")).shard(5, 0).map(ops::read_file())) {
    const auto file = photo.item<std::string_view>();
    const std::size_t before = index.bytes();
    EXPECT_TRUE(agrees(file, {}, Rng(bytes), index));
    if (index.bytes() > before) bytes += file.size();
  }
  EXPECT_GT(bytes, 5'000'000);
  EXPECT_LT(index.bytes(), bytes / 25);
}

TEST_F(Seeking, GivesTheSameEpochsOffHalfBuiltAndWhole) {
  Rng rng(5);
  Strings files(40);
  for (std::string& file : files) file = random_jpeg(rng);
  const auto epochs = [&](std::optional<std::size_t> limit) {
    const Op decode = image::decode({.index_bytes = limit});
    const Dataset crops = Dataset::from_tensor_slices(files).shuffle().map(decode).map(
        image::random_resized_crop(16));
    const std::vector results{drain(crops), drain(crops), drain(crops.repeat(2))};
    const auto& index = dynamic_cast<const image::Chain&>(*decode.operation()).decoding->index;
    EXPECT_EQ(index != nullptr && index->bytes() > 0, limit != 0);
    return results;
  };
  const auto without = epochs(0);
  EXPECT_EQ(epochs(3000), without);
  EXPECT_EQ(epochs({}), without);
}

}  // namespace
}  // namespace headrace::testing
