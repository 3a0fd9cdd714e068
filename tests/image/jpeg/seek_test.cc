#include <hwy/targets.h>

#include <thread>

#include "image/codecs/decoder.h"
#include "image/jpeg/seeker.h"
#include "image/ops/chain.h"
#include "tests/image/codecs/regions.h"
#include "tests/support/helpers.h"
#include "tests/support/photos.h"

namespace headrace::testing {
namespace {

using image::SeekIndex;

constexpr std::size_t kAmple = 1 << 26;

std::string region_of(std::string_view file, image::DecodeOptions options, const Rng& rng,
                      SeekIndex* index) {
  options.max_pixels = 1 << 22;
  return random_region([&] { return image::open_jpeg(file, options, index); }, options.channels,
                       rng);
}

// With libjpeg alone, with no index, on the visit that fills the index, and on a later one.
bool agrees(std::string_view file, image::DecodeOptions options, const Rng& rng, SeekIndex& index,
            bool is_damaged = false) {
  options.max_pixels = 1 << 22;
  const std::string ours = region_of(file, options, rng, nullptr);
  if (region_of(file, options, rng, &index) != ours ||
      region_of(file, options, rng, &index) != ours)
    return false;
  const std::string stock =
      random_region([&] { return image::open_with_libjpeg(file, options); }, options.channels, rng);
  return ours == stock || (is_damaged && ours.size() == stock.size() && may_overflow(file));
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
  image::DecodeOptions options{.channels = std::array{1, 3, 3, 4}[rng.integer(0, 4)]};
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
    EXPECT_GT(indexed, 90) << hwy::TargetName(target);
  }
  hwy::SetSupportedTargetsForTest(0);
}

// Tables that are made for small images have codes of every odd kind.
TEST_F(Seeking, TakesEverySoundFileWhateverItsTables) {
  Rng rng(6);
  SeekIndex index(kAmple);
  const int count = 10 * fuzz_rounds();
  for (int trial = 0; trial < count; ++trial) {
    const Tensor image =
        make_image(rng.integer(8, 60), rng.integer(8, 60), rng.bernoulli() ? 1 : 3, trial);
    const std::string file =
        encode_jpeg(image, {.quality = static_cast<int>(rng.integer(1, 101)), .own_tables = true});
    ASSERT_TRUE(agrees(file, {}, Rng(trial), index)) << trial;
  }
  EXPECT_EQ(index.totals().visits, 2 * count);
  EXPECT_EQ(index.totals().surveys, count);
}

// Such files are surveyed in several groups of pieces.
TEST_F(Seeking, GivesLibjpegsPixelsForLargeFiles) {
  const Tensor image = make_image(400, 500, 3);
  for (const int restart_interval : {0, 1, 63, 2000}) {
    const std::string file = encode_jpeg(image, {1, 1, false, restart_interval, 100});
    SeekIndex index(kAmple);
    for (std::uint64_t crop = 0; crop < 3; ++crop) EXPECT_TRUE(agrees(file, {}, Rng(crop), index));
    EXPECT_GT(file.size(), 150'000);
    EXPECT_EQ(index.totals().surveys, 1);
  }
}

TEST_F(Seeking, AgreesWithLibjpegOnDamagedFiles) {
  const int rounds = fuzz_rounds();
  int indexed = 0;
  for (int round = 0; round < rounds; ++round) {
    Rng rng(round);
    const std::string sound = random_jpeg(rng);
    for (int trial = 0; trial < 40; ++trial) {
      const std::string file = damaged(sound, rng);
      // A block of just this size lets AddressSanitizer see a read past the end.
      const std::vector<char> bytes(file.begin(), file.end());
      SeekIndex index(1 << 16);
      ASSERT_TRUE(
          agrees({bytes.data(), bytes.size()}, random_options(rng), Rng(rng.bits()), index, true))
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
    const std::string right = region_of(file, {}, region, nullptr);
    // The file's own number of points is among these.
    SeekIndex index(kAmple);
    std::vector<image::SeekPoint> points;
    for (int count = 1; count < 250; ++count) {
      points.push_back({.bit = rng.bits() >> rng.integer(36, 64)});
      index.fill(file, points, [] { return true; });
    }
    const std::string wrong = region_of(file, {}, region, &index);
    EXPECT_EQ(wrong.size(), right.size());
    changed += wrong != right ? 1 : 0;
  }
  EXPECT_GT(changed, 100) << "the points are not used";
}

// No table has a code of all ones, so each such "block" is as short as can be.
TEST_F(Seeking, StaysWithinItsMemoryOnDataWithNoValidCode) {
  std::string file = encode_jpeg(make_image(400, 500, 3));
  file.resize(file.find("\xFF\xDA") + 14);
  for (int i = 0; i < 65'000; ++i) file.append("\xFF\0", 2);
  SeekIndex index(kAmple);
  EXPECT_TRUE(agrees(file + "\xFF\xD9", {}, Rng(0), index));
  EXPECT_EQ(index.bytes(), 0);
}

TEST_F(Seeking, LeavesOtherFilesToLibjpeg) {
  const Tensor image = make_image(60, 60, 3);
  const std::string plain = encode_jpeg(image);
  const auto with = [&](std::size_t place, const char* bytes) {
    return std::string(plain).insert(place, bytes);
  };
  for (const std::string& file :
       {encode_jpeg(image, {.progressive = true}), encode_jpeg(image, {.arithmetic = true}),
        encode_jpeg(make_image(60, 60, 4)), with(20, "junk"), with(plain.size() - 2, "junk"),
        with(plain.size() - 300, "\xFF\xD3")}) {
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
  EXPECT_GT(index.totals().surveys, 3 * std::ssize(files));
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
