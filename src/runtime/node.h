// The immutable graph behind a Dataset.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "headrace/dataset.h"
#include "runtime/context.h"
#include "runtime/cursor.h"

namespace headrace::internal {

// How cheaply the element at a given position can be found. Each level includes those before it.
enum class Access : std::uint8_t {
  kStream,   // Only by reading everything before it.
  kForward,  // By arithmetic, which is cheap while positions ascend.
  kRandom,   // By arithmetic, in any order.
};

// A position in a stage's output, in the pass that has the key `context`.
struct Row {
  std::int64_t index;
  Key context;
};

// Turns rows of a stage's output into the rows of its input that they come from.
using Reindexer = std::function<void(std::span<Row>)>;

struct Node;
using NodePtr = std::shared_ptr<const Node>;

// What a stage does. It holds no reference to its input, so that rewrites can move it.
class Stage {
 public:
  virtual ~Stage() = default;

  // `input` is null for a source. The stage and its input outlive the cursor.
  virtual CursorPtr open(const NodePtr& input, const Context& context) const = 0;
};

// A stage that only picks and orders elements. When its input has random access it is never
// opened: its arithmetic runs on positions, before any element is read.
class OrderStage : public Stage {
 public:
  virtual Reindexer reindexer(const Context& context) const = 0;
};

// Where to_device leaves elements.
struct Placement {
  Device device;
  Stream stream;
  bool limited;  // Whether it has a memory limit, which later stages must not spend on reading
                 // ahead.
};

// What is known about a stream without reading it. A stage starts from its input's, and amends it.
struct Traits {
  std::optional<Spec> spec;
  std::int64_t cardinality = kUnknown;
  Access access = Access::kStream;
  std::string obstacle;   // The first stage without random access.
  bool batched = false;   // Whether elements are batches that no function has had since.
  int random_stages = 0;  // How many so far: the number of the next one.
  std::optional<Placement> placement;
  Options options;
};

struct Node {
  // `dataset`'s last stage.
  static const NodePtr& of(const Dataset& dataset);

  // Starts describing a source, or a stage that follows `input`. Both set `identity` to `name`.
  static Node source(std::string name);
  static Node after(const Dataset& input, std::string name);

  // Lowers the access to `level`, if it is higher.
  void limit_access(Access level);

  // Throws if the stage follows to_device.
  void require_host() const;

  // Ends the description.
  Dataset finish(std::shared_ptr<const Stage> behaviour) &&;

  CursorPtr open(const Context& context) const { return stage->open(input, context); }

  // The stage, if it is a T.
  template <typename T>
  const T* as() const {
    return dynamic_cast<const T*>(stage.get());
  }

  std::string name;  // For messages, such as "batch(32)".

  // What a checkpoint must match. It is empty if the stage does not affect the output. `length`
  // is a count that only decides where the stream ends, and matters only if a stage downstream
  // `depends_on_length`.
  std::string identity;
  std::int64_t length = 0;
  bool depends_on_length = false;

  // Whether it hands its input's elements on unchanged, and holds no more than a Window does.
  bool relays = false;

  Traits traits;
  NodePtr input;
  std::shared_ptr<const Stage> stage;
};

}  // namespace headrace::internal

namespace headrace {

struct Dataset::Shared {
  internal::NodePtr node;
  std::atomic<std::int64_t> next_epoch = 0;
};

}  // namespace headrace
