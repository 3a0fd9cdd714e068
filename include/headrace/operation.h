#pragma once

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "headrace/rng.h"
#include "headrace/tensor.h"

#pragma GCC visibility push(default)
namespace headrace {

// What an Operation may ask of the pipeline during one call.
class OpContext {
 public:
  // Makes the call's result, like Tensor::build. The memory is pooled, and is the element's row of
  // its batch when a batch follows, which saves a copy. Call it at most once.
  template <Number T, typename Fill>
  Tensor build(const Shape& shape, Fill&& fill) {
    return allocate({shape, dtype_of<T>()}).template filled<T>(std::forward<Fill>(fill));
  }

  // The start of this element's random sequence `index`, below Operation::random_sequences().
  virtual Rng rng(int index) const = 0;

  // Names the element, in later error messages, after `path`: one byte string.
  virtual void set_file(const Tensor& path) = 0;

 protected:
  ~OpContext() = default;

 private:
  virtual Tensor allocate(const TensorSpec& spec) = 0;
};

// A function from tensor to tensor that a pipeline may run on many threads at once, and fuse with
// its neighbours. Derive from it to add one of your own. Every method must be thread-safe.
class Operation {
 public:
  virtual ~Operation() = default;

  // The name with every argument that affects the result, such as "one_hot(10)". It appears in
  // error messages, and a checkpoint only restores a pipeline with the same names.
  virtual std::string name() const = 0;

  // Describes the result, and throws an Error if the input is unfit. It is called when the
  // pipeline is built, if the input's spec is known by then, and before every apply().
  virtual TensorSpec output_spec(const TensorSpec& input) const = 0;

  // An exception fails this element only.
  virtual Tensor apply(const Tensor& input, OpContext& context) const = 0;

  // Whether apply() waits, for a file say. It then runs on plain threads instead of the pool.
  virtual bool blocks() const { return false; }

  // Whether it is meant for one example, so that applying it after batch is an error.
  virtual bool refuses_batches() const { return false; }

  // Whether each value of the result depends on the same value of the input alone, and apply()
  // cannot fail. It may then be given many rows of a batch at once.
  virtual bool elementwise() const { return false; }

  // How many random sequences apply() takes from its context.
  virtual int random_sequences() const { return 0; }
};

// The names of some fields: none, one, or a list. A tuple's fields are numbers, and dots go deeper,
// as in "1.boxes".
class FieldNames {
 public:
  FieldNames() = default;
  FieldNames(const char* name) : names_{name} {}
  FieldNames(std::string name) : names_{std::move(name)} {}
  FieldNames(int index) : names_{std::to_string(index)} {}
  FieldNames(std::initializer_list<std::string> names) : names_(names) {}
  FieldNames(std::initializer_list<int> indices);
  FieldNames(std::vector<std::string> names) : names_(std::move(names)) {}

  const std::vector<std::string>& names() const { return names_; }

 private:
  std::vector<std::string> names_;
};

// Fields that an image operation changes along with the image. They are named from the tuple or the
// dict that holds the image.
struct Companions {
  // One field of shape [count, 4]: left, top, right and bottom, in pixels. They become float32, and
  // are cut to the image. Those that are left with no area are dropped.
  FieldNames boxes{};

  // [height, width], [height, width, channels], or [count, height, width] for a mask with each box.
  // They keep their dtype and their values.
  FieldNames masks{};

  // These have a row for each box, and lose it with the box. For mixup and cutmix, they have a row
  // for each image.
  FieldNames labels{};
};

// An Operation and the field that it applies to: what Dataset::map takes.
class Op {
 public:
  using Path = std::vector<std::variant<std::size_t, std::string>>;

  // Applies to elements that are a lone tensor.
  explicit Op(std::shared_ptr<const Operation> operation);

  // Applies to one field, and passes the others on. Chain calls to go deeper: on(0).on("text").
  Op on(std::string name) const;
  Op on(std::size_t index) const;

  // The same, and other fields follow the same random draw. Throws unless the operation moves or
  // mixes images.
  Op on(std::string name, const Companions& companions) const;
  Op on(std::size_t index, const Companions& companions) const;

  const std::shared_ptr<const Operation>& operation() const { return operation_; }
  const Path& path() const { return path_; }

 private:
  Op with(const Companions& companions) const;

  std::shared_ptr<const Operation> operation_;
  Path path_;
};

}  // namespace headrace
#pragma GCC visibility pop
