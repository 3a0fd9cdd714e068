#include "train/models.h"

#include <algorithm>

#include "core/errors.h"

namespace headrace::train {
namespace {

// Thumbnails are centred, so where a feature is matters. In photos it does not, and a dense layer
// over every position would only overfit.
Model cnn(const Task& task) {
  const bool thumbnails = std::min(task.example.height, task.example.width) < 48;
  Model model;
  for (const int filters : thumbnails ? std::vector{16, 32} : std::vector{16, 32, 64}) {
    model.insert(model.end(), {Convolution{filters}, BatchNorm{}, Relu{}, MaxPool{}});
  }
  if (!thumbnails) model.emplace_back(GlobalAveragePool{});
  model.emplace_back(Dense{task.classes});
  return model;
}

// ReLU gives the same after the maximum as before it, and has less to do there.
Model text_cnn(const Task& task) {
  return {Embedding{task.tokens, 128}, Convolution{.filters = 256, .one_row = true},
          GlobalMaxPool{}, Relu{}, Dense{task.classes}};
}

constexpr ModelRecipe kModels[] = {{"cnn", cnn, 64}, {"text_cnn", text_cnn}};

}  // namespace

const ModelRecipe& find_model(std::string_view name) {
  std::string names;
  for (const ModelRecipe& model : kModels) {
    if (model.name == name) return model;
    names.append(names.empty() ? "" : ", ").append(model.name);
  }
  internal::fail(Code::kInvalidArgument, "unknown model \"", name, "\"; the models are: ", names);
}

}  // namespace headrace::train
