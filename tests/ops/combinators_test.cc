#include <map>

#include "tests/support/conformance.h"
#include "tests/support/photos.h"

namespace headrace::testing {
namespace {

Op adding(double amount) { return ops::rescale(1, amount); }

// How many of 3,000 zeros become each number.
std::map<float, int> results_of(const Op& op) {
  std::map<float, int> counts;
  for (const Element& result : Dataset::from_tensors(Tensor::scalar(0.0F)).repeat(3000).map(op))
    ++counts[result.item<float>()];
  return counts;
}

TEST(OneOf, FollowsItsWeights) {
  std::map<float, int> counts =
      results_of(ops::one_of({adding(1), adding(2), adding(3)}, {1, 0, 3}));
  EXPECT_EQ(counts.size(), 2);
  EXPECT_NEAR(counts[1], 750, 100);
  EXPECT_NEAR(results_of(ops::maybe(adding(1), 0.1))[1], 300, 70);
  EXPECT_EQ(results_of(ops::maybe(adding(1), 0))[0], 3000);
  EXPECT_EQ(results_of(ops::maybe(adding(1), 1))[1], 3000);
}

TEST(OneOf, DrawsAnewEachTimeThatItIsListed) {
  const Op coin = ops::maybe(adding(1));
  EXPECT_NEAR(results_of(ops::chain({coin, coin, ops::maybe(coin, 1)}))[3], 375, 80);
}

TEST(OneOf, RefusesBranchesThatDisagree) {
  const Dataset known = Dataset::range(3);
  const Dataset unknown = known.map([](const Element& number) { return number; });
  const Op casts = ops::one_of({ops::cast(DType::kInt8), ops::cast(DType::kFloat32)}, {1, 0});
  EXPECT_ERROR(known.map(casts), "int8[] in one branch, but float32[] in another");
  EXPECT_ERROR(first_of(unknown.map(casts)), "int8[] in one branch");
  EXPECT_ERROR(known.map(ops::maybe(ops::views({adding(0)}))), "one branch has (float32[]");
  EXPECT_EQ(known.map(ops::one_of({ops::one_hot(3), ops::one_hot(4)})).element_spec()->to_string(),
            "float32[?]");
  EXPECT_ERROR(ops::one_of({}), "at least 1 operation");
  EXPECT_ERROR(ops::one_of({adding(1)}, {1, 2}), "1 operations, but 2 weights");
  EXPECT_ERROR(ops::one_of({adding(1)}, {-1}), "at least 0");
  EXPECT_ERROR(ops::maybe(adding(1), 2), "from 0 to 1");
}

TEST(Combinators, ReachFieldsWithinTheOperandAndNameThePartThatFails) {
  const Dataset pairs = Dataset::range(4).enumerate();
  const Op both = ops::chain({ops::one_hot(3).on(0), ops::views({adding(1), adding(2)}).on(1)});
  EXPECT_EQ(
      contents(first_of(pairs.map(both))),
      contents(Element::tuple({std::vector{1.0F, 0.0F, 0.0F},
                               Element::tuple({Tensor::scalar(1.0F), Tensor::scalar(2.0F)})})));
  EXPECT_THAT(drain(pairs.map(both)).back(),
              ::testing::StartsWith("error: one_hot(3): the value 3"));
  check_resuming(pairs.map(both).batch(2));
}

TEST(Views, AreMadeInTheBatch) {
  const Element batch =
      first_of(Dataset::range(4)
                   .map(ops::views({own_address(), ops::chain({own_address(), own_address()})}))
                   .batch(4));
  for (const Tensor& column : batch.tensors()) {
    const Tensor row = column.row(3);
    EXPECT_EQ(row.values<std::int64_t>()[0], reinterpret_cast<std::int64_t>(row.raw_data()));
  }
}

TEST(Views, OfAPhotoAreTheSameHoweverLittleIsDecoded) {
  const Dataset photos =
      Dataset::from_tensor_slices(Strings{encode_jpeg(make_image(150, 200, 3)),
                                          encode_jpeg(make_image(90, 70, 3), {.progressive = true}),
                                          "junk"})
          .repeat(12)
          .map(image::decode());
  const Op small = ops::chain(
      {image::random_resized_crop(8, {.scale = {0.01, 0.05}}), ops::maybe(image::equalize())});
  const Op far_out = image::random_crop(4, {.padding = 300});
  for (const Op& op :
       {ops::views({small, small}), ops::views(std::vector(10, small)),
        ops::views({small, image::solarize()}), ops::views({far_out, image::center_crop(80)}),
        ops::one_of({small, far_out}), ops::maybe(small), small}) {
    const Dataset made = photos.map(op);
    EXPECT_EQ(drain(made), drain(made.with_options({.optimize = false}))) << op.operation()->name();
  }
  const Element two = first_of(photos.map(ops::views({small, small})));
  EXPECT_NE(contents(two[0]), contents(two[1]));
}

TEST(Combinators, PassCompanionsToThePartsThatMovePixels) {
  const Dataset sample = Dataset::from_tensors(
      Element::dict({{"image", make_image(10, 20, 3)},
                     {"boxes", Tensor(std::vector{0.0F, 0.0F, 5.0F, 5.0F}).reshape({1, 4})}}));
  const Op flip = image::random_flip({.probability = 1});
  const Op both = ops::chain({ops::maybe(image::equalize()), ops::maybe(flip, 1)});
  EXPECT_EQ(vector_of<float>(
                first_of(sample.map(both.on("image", {.boxes = "boxes"})))["boxes"].tensor()),
            (std::vector{15.0F, 0.0F, 20.0F, 5.0F}));
  EXPECT_ERROR(ops::maybe(image::equalize()).on("image", {.boxes = "boxes"}), "moves no pixels");
  EXPECT_ERROR(ops::views({flip}).on("image", {.boxes = "boxes"}), "of its own");
  EXPECT_ERROR(sample.batch(1).map(both.on("image")), "put it before batch");
}

TEST(OneHot, SmoothsLabels) {
  EXPECT_EQ(vector_of<float>(
                applied(ops::one_hot(4, {.smoothing = 0.5}), Tensor::scalar(std::int64_t{1}))),
            (std::vector{0.125F, 0.625F, 0.125F, 0.125F}));
  EXPECT_ERROR(ops::one_hot(4, {.smoothing = 2}), "from 0 to 1");
}

}  // namespace
}  // namespace headrace::testing
