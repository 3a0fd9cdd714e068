// The immutable graph behind a Dataset. Each stage that the user writes is one Node.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/context.h"
#include "runtime/cursor_bases.h"
#include "runtime/identity/identity.h"
#include "runtime/traits.h"
#include "storage/range_cache.h"

namespace headrace::internal {

// What a stage does. A Stage holds no reference to its inputs, so that rewrites can move it.
class Stage {
 public:
  virtual ~Stage() = default;

  // `node` is the stage's own, and outlives the cursor.
  virtual CursorPtr open(const Node& node, const Context& context) const = 0;

  // For a stage whose errors do not take their name from the node: a copy with another name.
  virtual std::shared_ptr<const Stage> renamed(const std::string& /*name*/) const {
    return nullptr;
  }
};

// Turns rows of a stage's output into the rows of its input that they come from.
using Reindexer = std::function<void(std::span<Row>)>;

// A stage that only picks and orders elements. When its input has random access, the stage is never
// opened: its arithmetic runs on positions, before any element is read.
class OrderStage : public Stage {
 public:
  virtual Reindexer reindexer(const Context& context) const = 0;
};

// A source that reads files, and can be made again in another way. Thread-safe.
class FileSource {
 public:
  virtual ~FileSource() = default;

  // The same source over the files whose place in its list is `index` modulo `count`.
  virtual Dataset part(std::int64_t count, std::int64_t index) const = 0;

  // The same elements with random access. This may take a while, and throws if it cannot be done.
  virtual Dataset indexed() const = 0;

  // The same, for a stage that will ask for the elements in that order.
  virtual Dataset indexed_for(const RunOrder& /*order*/) const { return indexed(); }
};

// What messages and explain() show of a stage.
struct Display {
  std::string name;     // Such as "batch(32)".
  std::string label{};  // If there is one, explain() shows this in place of the name.
  Role role = Role::kOther;
  bool hidden = false;  // Whether the stage is a part of the next one, and so is left out.
  std::function<std::string()> advice{};  // If it gives a sentence, explain() ends with that.
  bool adds_up_inputs = false;            // Whether its inputs are alike, and are shown as one.
  std::size_t sources = 0;                // How many inputs it reports the shares of.
  Meter* meter = nullptr;                 // Set in an iterator's own copy of the graph.
};

struct Node {
  using Opener = std::function<CursorPtr(const Node&, const Context&)>;

  // Starts describing a source, or a stage that follows others. Each sets identity.text to `name`.
  // With several inputs, the spec and the cardinality are left unknown. A flow that varies throws
  // after for_replica and to_device.
  static Node source(std::string name);
  static Node after(const Dataset& input, std::string name, Flow flow);
  static Node after(const std::vector<Dataset>& inputs, std::string name);

  // Says that the stage's output has no better access than `level`.
  void limit_access(Access level);

  // For a stage that changes no value, though its Flow does not say so.
  void keep_notes() { traits.notes = input()->traits.notes; }

  // For a source of files, or of their paths. Checkpoints must then match the files' names and
  // sizes, and caches their contents too.
  void depend_on_files(FileList list);

  // For a stage that draws an order, or its elements, at random.
  void keep_history();

  // For a stage whose state holds elements, which after for_replica are one replica's.
  void hold_elements();

  // Throws unless the input has random access and an end. `advice` says what to do instead.
  void require_random_access(std::string_view advice) const;

  // Throws if the stage, which takes batches apart by their rows, follows ragged_batch.
  void require_rows() const;

  // Throws if the stage follows to_device.
  void require_host() const;

  // Ends the description.
  Dataset finish(std::shared_ptr<const Stage> behaviour) &&;
  Dataset finish(Opener opener) &&;  // The opener's captures outlive its cursors.
  Dataset finish() && { return Dataset(std::move(*this)); }

  // The last stage of `dataset`.
  static const NodePtr& of(const Dataset& dataset);

  // The count of `dataset`'s epochs, which equal pipelines over one shuffled dataset share. The
  // first call decides which pipelines are equal: by each node's identity, or by `likeness` if a
  // binding gives one.
  static const std::shared_ptr<EpochCount>& epochs(const Dataset& dataset,
                                                   std::optional<std::uint64_t> likeness = {});

  // A copy of this stage, whose flow keeps positions, on an input with other access and length.
  Node on_input(NodePtr other) const;

  CursorPtr open(const Context& context) const;

  const std::string& name() const { return display.name; }
  const NodePtr& input() const { return inputs.front(); }

  // The stage, if it is a T.
  template <typename T>
  const T* as() const {
    return dynamic_cast<const T*>(stage.get());
  }

  Identity identity;
  Display display;
  Flow flow;
  Traits traits{};
  std::vector<NodePtr> inputs{};
  std::shared_ptr<const Stage> stage{};
  std::shared_ptr<const FileSource> file_source{};  // Set if the stage is one.
};

}  // namespace headrace::internal

namespace headrace {

struct Dataset::Shared {
  internal::NodePtr node;
  std::once_flag counting;
  std::shared_ptr<internal::EpochCount> epochs;  // Null until Node::epochs() is called.
};

}  // namespace headrace
