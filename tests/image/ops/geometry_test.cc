#include <hwy/targets.h>

#include <cmath>
#include <set>

#include "tests/support/helpers.h"
#include "tests/support/photos.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;

// The triangle filter along the first axis of [from][rest], in doubles, giving [rest][to].
std::vector<double> resample_and_turn(const std::vector<double>& in, std::int64_t from,
                                      std::int64_t to) {
  const std::int64_t rest = std::ssize(in) / from;
  const double scale = static_cast<double>(from) / static_cast<double>(to);
  std::vector<double> out(rest * to);
  for (std::int64_t i = 0; i < std::ssize(out); ++i) {
    double total = 0;
    for (std::int64_t j = 0; j < from; ++j) {
      const double distance =
          std::abs(static_cast<double>(j) + 0.5 - (static_cast<double>(i % to) + 0.5) * scale);
      const double weight = std::max(1 - distance / std::max(scale, 1.0), 0.0);
      out[i] += weight * in[j * rest + i / to];
      total += weight;
    }
    out[i] /= total;
  }
  return out;
}

TEST(Resize, IsWithinOneLevelOfExactArithmetic) {
  Rng rng(0);
  for (int trial = 0; trial < 120; ++trial) {
    const std::int64_t channels = trial % 4 + 1;
    const Tensor image = make_image(rng.integer(1, 70), rng.integer(1, 70), channels, trial);
    const std::int64_t height = rng.integer(1, 50);
    const std::int64_t width = rng.integer(1, 50);
    const auto pixels = image.values<std::uint8_t>();
    const std::vector<double> planes = resample_and_turn(
        resample_and_turn({pixels.begin(), pixels.end()}, image.shape()[0], height),
        image.shape()[1], width);
    const Tensor resized = applied(image::resize({height, width}), image);
    ASSERT_EQ(resized.shape(), (Shape{height, width, channels}));
    for (std::int64_t i = 0; i < resized.shape().count(); ++i) {
      ASSERT_NEAR(resized.data<std::uint8_t>()[i],
                  planes[i % channels * height * width + i / channels], 1.05)
          << trial;
    }
  }
}

TEST(Resize, ScalesTheShorterSide) {
  EXPECT_EQ(applied(image::resize(8), make_image(30, 20, 3)).shape(), (Shape{12, 8, 3}));
  EXPECT_EQ(applied(image::resize(8), make_image(4, 5, 1).reshape({4, 5})).shape(), (Shape{8, 10}));
}

TEST(Resize, PicksTheNearestOfAnyDtype) {
  const Tensor image = Tensor(Ints{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}).reshape({2, 5});
  EXPECT_EQ(contents(applied(image::resize({3, 2}, {image::ResizeMethod::kNearest}), image)),
            "int64[3,2] 1 3 6 8 6 8");
}

TEST(Resize, ClampsTheOvershootOfACubic) {
  const Tensor edge = Tensor(std::vector<std::uint8_t>{0, 0, 255, 255}).reshape({1, 4});
  EXPECT_THAT(vector_of<std::uint8_t>(
                  applied(image::resize({1, 8}, {image::ResizeMethod::kBicubic}), edge)),
              ElementsAre(0, 0, 0, 52, 203, 255, 255, 255));
}

TEST(RandomCrop, TakesEveryPlaceInThePaddedImage) {
  const Strings crops = drain(Dataset::from_tensors(Tensor(Ints{1, 2}).reshape({1, 2}))
                                  .repeat(100)
                                  .map(image::random_crop({2, 3}, {.padding = 1})));
  EXPECT_THAT(std::set(crops.begin(), crops.end()),
              ElementsAre("int64[2,3] 0 0 0 0 1 2", "int64[2,3] 0 0 0 1 2 0",
                          "int64[2,3] 0 1 2 0 0 0", "int64[2,3] 1 2 0 0 0 0"));
  EXPECT_ERROR(applied(image::random_crop(7, {.padding = 1}), make_image(4, 9, 1)), "only 4x9");
}

TEST(Kernels, GiveTheSameBytesOnEveryInstructionSet) {
  const auto run = [] {
    Strings results;
    for (std::int64_t channels = 1; channels <= 4; ++channels) {
      const Dataset crops = Dataset::from_tensors(make_image(90, 150, channels))
                                .repeat(20)
                                .map(image::random_resized_crop({19, 43}, {.scale = {0.01, 1}}))
                                .map(image::random_flip());
      if (channels == 3) {
        results.push_back(
            contents(first_of(crops.map(image::color_jitter({0.9, 0.9, 0.9, 0.5}))
                                  .map(image::resize(30, {image::ResizeMethod::kBicubic}))
                                  .batch(20))));
      }
      for (const auto layout : {image::Layout::kHWC, image::Layout::kCHW}) {
        results.push_back(contents(
            first_of(crops.map(image::normalize(7.7F, 3.3F, {.layout = layout})).batch(20))));
      }
    }
    return results;
  };
  const Strings best = run();
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    EXPECT_EQ(run(), best) << hwy::TargetName(target);
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(CenterCrop, TakesTheMiddleOfAnyDtype) {
  const Tensor image = Tensor(Ints{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}).reshape({3, 4});
  EXPECT_EQ(contents(applied(image::center_crop({1, 2}), image)), "int64[1,2] 5 6");
  EXPECT_ERROR(applied(image::center_crop(4), image), "center_crop(4x4): the image is only 3x4");
}

TEST(RandomFlip, MirrorsAboutHalf) {
  const Tensor image = Tensor(std::vector<std::uint8_t>{1, 2, 3, 4, 5, 6}).reshape({1, 2, 3});
  const Strings results = drain(Dataset::from_tensors(image)
                                    .repeat(1000)
                                    .map(image::random_flip())
                                    .map(ops::cast(DType::kInt64)));
  const auto flipped = std::ranges::count(results, "int64[1,2,3] 4 5 6 1 2 3");
  EXPECT_EQ(std::ranges::count(results, "int64[1,2,3] 1 2 3 4 5 6"), 1000 - flipped);
  EXPECT_NEAR(flipped, 500, 60);
}

TEST(RandomResizedCrop, KeepsToItsBounds) {
  // Each pixel holds its own coordinates, so a crop's corners say where it was.
  const Tensor grid = Tensor::build<std::uint8_t>({100, 100, 2}, [](std::span<std::uint8_t> out) {
    for (std::size_t i = 0; i < out.size(); ++i) out[i] = i % 2 == 0 ? i / 200 : i / 2 % 100;
  });
  std::set<int> tops;
  const Op crop = image::random_resized_crop(128, {.scale = {0.2, 0.4}, .ratio = {1, 2}});
  for (const Element& result : Dataset::from_tensors(grid).repeat(200).map(crop)) {
    const auto pixels = result.tensor().values<std::uint8_t>();
    const double height = pixels[pixels.size() - 2] - pixels[0] + 1;
    const double width = pixels[pixels.size() - 1] - pixels[1] + 1;
    EXPECT_NEAR(height * width, 3000, 1070);
    EXPECT_NEAR(width / height, 1.5, 0.55);
    tops.insert(pixels[0]);
  }
  EXPECT_GT(tops.size(), 40);
  EXPECT_EQ(applied(image::random_resized_crop(4), make_image(1, 500, 3)).shape(),
            (Shape{4, 4, 3}));
}

TEST(Normalize, ScalesEachChannelInEitherLayout) {
  const Tensor image = Tensor(std::vector<std::uint8_t>{1, 2, 3, 5, 10, 19}).reshape({1, 2, 3});
  EXPECT_THAT(vector_of<float>(applied(image::normalize({1, 2, 3}, {4, 2, 1}), image)),
              ElementsAre(0, 0, 0, 1, 4, 16));
  for (const DType dtype : {DType::kFloat32, DType::kFloat16, DType::kBFloat16}) {
    const Op planar = image::normalize({1, 2, 3}, {4, 2, 1}, {image::Layout::kCHW, dtype});
    for (const Tensor& input : {image, applied(ops::cast(DType::kFloat32), image)}) {
      EXPECT_EQ(contents(applied(ops::cast(DType::kInt64), applied(planar, input))),
                "int64[3,1,2] 0 1 0 4 0 16");
    }
  }
}

TEST(Normalize, GivesTheSameBeforeAndAfterBatchAndToDevice) {
  const Op normalize = image::normalize(9, 7, {image::Layout::kCHW, DType::kFloat16});
  for (const Tensor& image : {make_image(5, 6, 3), make_image(5, 6, 1).reshape({5, 6})}) {
    const Dataset crops = Dataset::from_tensors(image).repeat(7).map(image::random_crop(3));
    const Strings expected = drain(crops.map(normalize).batch(3));
    EXPECT_EQ(drain(crops.batch(3).map(normalize)), expected);
    EXPECT_EQ(drain(crops.batch(3).to_device(Device()).map(normalize)), expected);
    EXPECT_ERROR(crops.to_device(Device()).prefetch().map(normalize), "straight after to_device");
    EXPECT_ERROR(crops.to_device(Device()).map(normalize).map(normalize), "only one operation");
  }
}

TEST(ImageOps, RefuseLikelySlips) {
  const Tensor image = make_image(4, 4, 3);
  EXPECT_ERROR(applied(image::normalize(0.5F, 0.2F), image), "multiply mean and std by 255");
  EXPECT_ERROR(applied(image::normalize({1, 2}, {1}), image), "values for 2 channels");
  EXPECT_ERROR(applied(image::random_flip(), make_image(3, 32, 32)), "looks like CHW");
  EXPECT_ERROR(image::normalize(1, 0), "above 0");
  EXPECT_ERROR(image::resize(0), "from 1 to 65535");
  EXPECT_ERROR(image::random_resized_crop(8, {.scale = {1, 0.5}}), "ascending");
  EXPECT_ERROR(applied(image::resize(2), Tensor::scalar("x")), "decode it first");
  EXPECT_ERROR(applied(image::resize(2), image.reshape({1, 1, 4, 4, 3})), "expected one image");
  EXPECT_ERROR(applied(image::resize(2), applied(ops::rescale(1), image)), "takes uint8");
}

}  // namespace
}  // namespace headrace::testing
