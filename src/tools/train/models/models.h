// The models that the trainer can build.
#pragma once

#include <string_view>

#include "tools/train/models/graph.h"
#include "tools/train/replica.h"

namespace headrace::train {

// What the data asks of a model.
struct Task {
  Dims example{};  // A text is one row, whose width differs between batches.
  int classes = 0;
  int tokens = 0;  // With the padding. Images have none.
};

// What a model reads.
enum class Diet : std::uint8_t {
  kThumbnails,  // Small images with classes.
  kImageNet,    // Photos with classes, augmented as for ImageNet.
  kUnlabelled,  // Small images from -1 to 1, each with some "noise".
  kText,
  kTable,  // The fields of kTableFields.
};

inline constexpr int kNoiseWidth = 100;

struct TableField {
  const char* name;
  int width;
};

// The first three are inputs, and the other two are targets.
inline constexpr TableField kTableFields[] = {
    {"text", 768}, {"transaction", 12}, {"structured", 8}, {"regression", 3}, {"prob", 2}};

struct ModelRecipe {
  std::string_view name;
  Model (*build)(const Task& task);
  Diet diet;
  int image_size = 0;  // The side that photos are brought to by default.
  Descent descent = {Optimizer::kAdam};
  double learning_rate = 0.003;
};

// Throws if there is no such model, listing those that there are.
const ModelRecipe& find_model(std::string_view name);

// A dense layer with a bias.
Value dense(Value x, int units, float gain = 1);

// These give what the last dense layer of a classifier reads.
Value resnet50(Value image);
Value vgg16(Value image);
Value inception3(Value image);

}  // namespace headrace::train
