#include <cmath>
#include <set>

#include "core/random.h"
#include "image/render/colour.h"
#include "tests/support/helpers.h"
#include "tests/support/photos.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;
using Bytes = std::vector<std::uint8_t>;

TEST(Colour, DoesTheArithmetic) {
  const auto after = [](Bytes pixels, const auto& change, auto... arguments) {
    change(pixels, arguments...);
    return pixels;
  };
  EXPECT_THAT(after({0, 100, 110, 250}, image::stretch, 100.0F, 1.5F),
              ElementsAre(0, 100, 115, 255));
  EXPECT_THAT(after({200, 100, 0}, image::saturate, 0.0F), ElementsAre(119, 119, 119));
  EXPECT_THAT(after({200, 100, 20}, image::turn_hue, 1 / 3.0F), ElementsAre(20, 200, 100));
  EXPECT_THAT(after({20, 100, 200}, image::turn_hue, -0.5F), ElementsAre(200, 120, 20));
  EXPECT_THAT(after({255, 0, 0, 7, 7, 7}, image::turn_hue, -1 / 6.0F),
              ElementsAre(255, 0, 255, 7, 7, 7));
  const Bytes photo = vector_of<std::uint8_t>(make_image(20, 21, 3));
  EXPECT_EQ(after(photo, image::turn_hue, 0.0F), photo);
}

TEST(ColorJitter, KeepsToItsBounds) {
  const Dataset greys = Dataset::from_tensors(Tensor(Bytes{50, 150}).reshape({1, 2})).repeat(400);
  const auto range = [&](const image::ColorJitterOptions& options) {
    std::set<int> seen;
    for (const Element& each : greys.map(image::color_jitter(options)))
      seen.insert(each.data<std::uint8_t>()[0]);
    return std::pair(*seen.begin(), *seen.rbegin());
  };
  EXPECT_EQ(range({.brightness = 0.2}), std::pair(40, 60));
  EXPECT_EQ(range({.contrast = 0.1}), std::pair(45, 55));
  EXPECT_EQ(range({.saturation = 1, .hue = 0.5}), std::pair(50, 50));
  EXPECT_ERROR(image::color_jitter({.hue = 0.6}), "from 0 to 0.5");
  EXPECT_ERROR(applied(image::color_jitter({}), make_image(4, 4, 2)), "1 or 3 channels");
}

TEST(RandomErasing, FillsOneRectangleInEitherLayout) {
  const Tensor ones = Tensor(std::vector<float>(3600, 1));
  const image::RandomErasingOptions options{.probability = 0.75, .scale = {0.1, 0.2}, .value = -2};
  auto planar = options;
  planar.layout = image::Layout::kCHW;
  Iterator planes = Dataset::from_tensors(ones.reshape({3, 30, 40}))
                        .repeat()
                        .map(image::random_erasing(planar))
                        .iterator();
  int erased = 0;
  for (const Element& result : Dataset::from_tensors(ones.reshape({30, 40, 3}))
                                   .repeat(200)
                                   .map(image::random_erasing(options))) {
    const Element other = next_of(planes);
    std::set<int> rows;
    std::set<int> columns;
    for (int i = 0; i < 3600; ++i) {
      ASSERT_EQ(result.data<float>()[i], other.data<float>()[i % 3 * 1200 + i / 3]);
      if (result.data<float>()[i] == 1) continue;
      rows.insert(i / 120);
      columns.insert(i / 3 % 40);
    }
    const std::size_t area = rows.size() * columns.size();
    EXPECT_EQ(std::ranges::count(result.values<float>(), -2), 3 * area);
    EXPECT_TRUE(area == 0 || (area > 100 && area < 265)) << area;
    erased += area > 0 ? 1 : 0;
  }
  EXPECT_NEAR(erased, 150, 20);
  EXPECT_ERROR(applied(image::random_erasing(), ones.reshape({3, 30, 40})), "looks like CHW");
}

TEST(Beta, HasItsMeanAndVariance) {
  Rng rng(0);
  for (const double alpha : {1e-300, 0.2, 1.0, 8.0}) {
    double sum = 0;
    double squares = 0;
    for (int i = 0; i < 20'000; ++i) {
      const double draw = internal::beta(alpha, rng) - 0.5;
      sum += draw;
      squares += draw * draw;
    }
    EXPECT_NEAR(sum / 20'000, 0, 0.012);
    EXPECT_NEAR(squares / 20'000 * (8 * alpha + 4), 1, 0.04);
  }
}

// Image i is all 50 * i, and is of class i.
Dataset flat_images() {
  return Dataset::range(4).repeat(30).map([](const Element& i) {
    return Element::dict(
        {{"image", Tensor(Bytes(1200, 50 * value_of(i))).reshape({20, 20, 3})}, {"label", i}});
  });
}

TEST(Mixing, GivesLabelsThatMatchThePixels) {
  const Dataset batches = flat_images().map(ops::one_hot(4).on("label")).batch(4);
  const Dataset planar = batches.map(image::normalize(0, 1, {image::Layout::kCHW}).on("image"));
  for (const auto& [input, op] : {std::pair(batches, image::mixup({.alpha = 1})),
                                  {planar, image::mixup({.alpha = 1})},
                                  {batches, image::cutmix()},
                                  {planar, image::cutmix({.layout = image::Layout::kCHW})}}) {
    const Dataset mixed =
        input.map(op.on("image", {.labels = "label"})).map(ops::cast(DType::kFloat32).on("image"));
    std::set<float> shares;
    for (const Element& batch : mixed) {
      for (int row = 0; row < 4; ++row) {
        const auto label = vector_of<float>(batch["label"].tensor().row(row));
        EXPECT_NEAR(label[row] + label[(row + 3) % 4], 1, 1e-6);
        double mean = 0;
        for (const float value : vector_of<float>(batch["image"].tensor().row(row)))
          mean += value / 1200.0;
        EXPECT_NEAR(mean, 50 * (label[1] + 2 * label[2] + 3 * label[3]), 0.501);
        shares.insert(label[row]);
      }
    }
    EXPECT_GT(shares.size(), 15);
    EXPECT_EQ(drain(mixed.with_options({.optimize = false})),
              drain(mixed.with_options({.threads = 4})));
  }
}

TEST(Mixing, RefusesLikelySlips) {
  const Op mixup = image::mixup().on("image", {.labels = "label"});
  EXPECT_ERROR(first_of(flat_images().batch(4).map(mixup)), "use one_hot first");
  EXPECT_ERROR(first_of(flat_images().map(ops::one_hot(4).on("label")).map(mixup)), "after batch");
  EXPECT_ERROR(first_of(flat_images().batch(4).map(image::mixup().on("image"))), "name the labels");
  EXPECT_ERROR(image::cutmix().on("image", {.masks = "mask"}), "not boxes, masks or keypoints");
  EXPECT_ERROR(flat_images()
                   .batch(4)
                   .for_replica(0, 1, {.pad = true})
                   .map(image::mixup().on(0).on("image", {.labels = "label"})),
               "mix padding");
  EXPECT_ERROR(image::mixup({.alpha = 0}), "above 0");
}

}  // namespace
}  // namespace headrace::testing
