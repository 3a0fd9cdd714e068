#include "tools/train/trainer.h"

#include <sstream>

#include "tests/support/helpers.h"
#include "tests/tools/train/samples.h"
#include "tools/train/data/data.h"

namespace headrace::testing {
namespace {

using namespace train;

// Texts of many lengths, in which the class is the one colour.
std::string text_rows(int count, char delimiter = ',') {
  const Strings colours = {"red", "Green", "blue"};
  Rng rng(count);
  std::string rows;
  for (int i = 0; i < count; ++i) {
    for (auto words = rng.integer(0, 20); words > 0; --words)
      rows += words % 2 == 0 ? "a " : "the ";
    rows += colours[i % 3] + " one" + delimiter + std::to_string(i % 3) + "\n";
  }
  return rows;
}

// On a GPU if there is one.
std::string log_of(Settings settings, const TempDir& dir, double least_accuracy = 0) {
  settings.data_dir = dir.path();
  settings.devices = {Device::best()};
  std::ostringstream out;
  EXPECT_GE(train::train(settings, out).test.value().accuracy(), least_accuracy) << out.str();
  return out.str();
}

TEST(Trainer, LearnsFromIdxFilesWithEachOptimizer) {
  const TempDir dir;
  write_idx_split(dir, "train", 300);
  write_idx_split(dir, "t10k", 50);
  for (const Optimizer optimizer : {Optimizer::kAdam, Optimizer::kMomentum, Optimizer::kSgd}) {
    EXPECT_THAT(
        log_of({.batch_size = 16, .optimizer = optimizer}, dir, 0.98),
        ::testing::MatchesRegex(
            "data: 300 training and 50 test .*epoch 2/2 .*\ntest accuracy: [01]\\.[0-9]{3}\n"
            "input wait: [0-9.]+%\ntotal images/sec: [0-9.]+\n"));
  }
}

TEST(Trainer, LearnsFromPhotos) {
  const TempDir dir;
  write_photos(dir, "colour", 3, 30);
  write_photos(dir, "grey", 1, 30);
  EXPECT_THAT(log_of({.num_epochs = 8, .batch_size = 8, .image_size = 48}, dir, 0.9),
              ::testing::HasSubstr("48 training and 12 held-out"));
}

TEST(Trainer, LearnsFromTfRecordsOfEitherStyle) {
  for (const auto& [image, label] :
       {std::pair("image/encoded", "image/class/label"), {"image", "label"}}) {
    const TempDir dir;
    for (const char* name :
         {"train-00000-of-00002", "train-00001-of-00002", "validation-00000-of-00001"}) {
      io::TFRecordWriter writer(dir.path() / name);
      for (std::int64_t i = 0; i < 24; ++i) {
        const std::string photo = encode_jpeg(make_image(40 + i, 60, i % 2 == 0 ? 3 : 1, i));
        writer.write(io::serialize_example(
            Element::dict({{image, Tensor::scalar(photo)}, {label, Tensor::scalar(1 + i % 2)}})));
      }
    }
    EXPECT_THAT(
        log_of({.num_epochs = 10, .batch_size = 8, .image_size = 48, .num_classes = 3}, dir, 0.9),
        ::testing::HasSubstr("48 training and 24 test"));
    std::ostringstream out;
    const Report streamed = train::train({.data_dir = dir.path(),
                                          .devices = {Device(), Device()},
                                          .num_batches = 20,
                                          .batch_size = 4,
                                          .image_size = 16},
                                         out);
    EXPECT_LT(streamed.last_loss, streamed.first_loss.value() / 2);
    EXPECT_THAT(out.str(), ::testing::HasSubstr("in 1001 classes"));
    EXPECT_ERROR(log_of({.num_classes = 2}, dir),
                 "the label 2 is not from 0 to 1; check --num_classes (" + dir.path().string());
  }
}

TEST(Trainer, LearnsFromText) {
  const TempDir dir;
  dir.write("train.csv", "text,category\n" + text_rows(300));
  dir.write("Test.tsv", "Text\tCategory\n" + text_rows(60, '\t') + "\t0\n");
  Settings settings{.model = "text_cnn", .batch_size = 16};
  EXPECT_THAT(log_of(settings, dir, 0.98),
              ::testing::MatchesRegex("data: 300 training and 61 test texts, with a vocabulary of "
                                      "7, in 3 classes.*total images/sec: [0-9.]+\n"));
  settings.text.vocab = dir.write("vocab.txt", "[UNK]\nred\ngreen\nblue\n");
  EXPECT_THAT(log_of(settings, dir, 0.98), ::testing::HasSubstr("a vocabulary of 4"));
}

TEST(Trainer, ReachesItsAccuracyOnBanking77) {
  const std::filesystem::path folder = test_data("text/banking77");
  SKIP_WITHOUT(folder);
  std::ostringstream out;
  const Settings settings{
      .model = "text_cnn", .data_dir = folder, .devices = {Device::best()}, .num_epochs = 5};
  EXPECT_GE(train::train(settings, out).test.value().accuracy(), 0.85) << out.str();
}

TEST(Data, SaysWhatIsWrongWithText) {
  const TempDir dir;
  EXPECT_ERROR(load_text(dir.path(), {}), "has no train.csv");
  dir.write("train.csv", "a,b\n" + text_rows(30));
  EXPECT_ERROR(load_text(dir.path(), {}), "say which to use with --text_column");
  EXPECT_TRUE(load_text(dir.path(), {.text_column = "a"}).held_out);
  dir.write("test.csv", "a\nred\n");
  EXPECT_TRUE(load_text(dir.path(), {.text_column = "a"}).held_out);
  dir.write("test.csv", "a,b\nred,0\npink,3\n");
  EXPECT_ERROR(load_text(dir.path(), {.label_column = "b"}),
               "\"3\" is not in the training file (" + dir.path().string() + "/test.csv, line 3)");
  EXPECT_ERROR(log_of({.text = {.text_column = "a"}}, dir), "pass --model=text_cnn");
}

TEST(Data, HoldsOutTheSameFifthInEveryEpoch) {
  const TempDir dir;
  write_idx_split(dir, "train", 50);
  const Data data = load_images(dir.path(), {0});
  const Strings test = drain(data.test.value());
  EXPECT_EQ(test.size(), 10);
  EXPECT_THAT(drain(data.train.repeat(3)),
              ::testing::Each(::testing::Not(::testing::AnyOfArray(test))));
}

TEST(Data, LabelsATestSplitByTheTrainingClasses) {
  const TempDir dir;
  for (const char* folder : {"Train/a", "Train/b", "val/b"}) write_photos(dir, folder, 3, 1);
  const Data data = load_images(dir.path(), {16});
  EXPECT_FALSE(data.held_out);
  EXPECT_EQ(first_of(data.test.value())["label"].item<std::int64_t>(), 1);
  write_photos(dir, "val/c", 3, 1);
  EXPECT_ERROR(load_images(dir.path(), {16}), "the class \"c\"");
}

TEST(Data, FindsTheSplitsOfArchivesAsTheyUnpack) {
  const std::vector<std::pair<Strings, bool>> layouts = {
      {{"training_set/a", "training_set/b", "test_set/a"}, false},
      {{"seg_train/seg_train/a", "seg_train/seg_train/b", "seg_test/seg_test/b"}, false},
      {{"archive/train2017/a", "archive/train2017/b", "archive/val2017/a"}, false},
      {{"train/a", "train/b", "test"}, true},
      {{"archive/a", "archive/b"}, true}};
  for (const auto& [folders, held_out] : layouts) {
    const TempDir dir;
    for (const std::string& folder : folders) write_photos(dir, folder, 3, 3);
    const Data data = load_images(dir.path(), {16});
    EXPECT_EQ(data.class_names, (Strings{"a", "b"})) << folders[0];
    EXPECT_EQ(data.held_out, held_out) << folders[0];
  }
  const TempDir vehicles;
  for (const char* folder : {"car", "train"}) write_photos(vehicles, folder, 3, 3);
  EXPECT_EQ(load_images(vehicles.path(), {16}).class_names, (Strings{"car", "train"}));
}

TEST(Trainer, SaysWhatIsWrong) {
  const TempDir dir;
  EXPECT_ERROR(log_of({}, dir), "has no class folders");
  write_idx_split(dir, "train", 4);
  EXPECT_ERROR(log_of({}, dir), "only 4 examples");
  write_idx_split(dir, "train", 100);
  EXPECT_ERROR(log_of({.model = "vgg"}, dir), "the models are: cnn, text_cnn");
  EXPECT_ERROR(log_of({.batch_size = 4, .optimizer = Optimizer::kSgd, .learning_rate = 1e38}, dir),
               "the loss is not finite");
  dir.write("train-labels-idx1-ubyte", idx_file(8, {2}, "ab"));
  EXPECT_ERROR(log_of({}, dir), "one integer label each");
  write_idx_split(dir, "train", 100, "-other");
  EXPECT_ERROR(log_of({}, dir), "could be meant");
}

}  // namespace
}  // namespace headrace::testing
