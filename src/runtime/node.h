// The immutable graph behind a Dataset.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "headrace/dataset.h"
#include "runtime/context.h"
#include "runtime/cursor.h"
#include "runtime/file_list.h"
#include "runtime/file_log.h"
#include "runtime/history.h"

namespace headrace::internal {

// How cheaply the element at a given position can be found. Each level includes those before it.
enum class Access : std::uint8_t {
  kStream,   // Only by reading everything before it.
  kForward,  // By arithmetic, which is cheap while positions ascend.
  kRandom,   // By arithmetic, in any order.
};

// A position in a stage's output, in the pass that has the key `context`.
struct Row {
  static constexpr std::int64_t kAbsent = -1;  // See Item::absent.

  std::int64_t index;
  Key context;
};

// Turns rows of a stage's output into the rows of its input that they come from.
using Reindexer = std::function<void(std::span<Row>)>;

// What a stage does. It holds no reference to its inputs, so that rewrites can move it.
class Stage {
 public:
  virtual ~Stage() = default;

  // `node` is the stage's own, and outlives the cursor.
  virtual CursorPtr open(const Node& node, const Context& context) const = 0;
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

// One of `count` replicas.
struct Replica {
  std::int64_t rank;
  std::int64_t count;
};

// What is known about a stream without reading it. A stage starts from its input's, and amends it.
struct Traits {
  std::optional<Spec> spec;
  std::int64_t cardinality = kUnknown;
  Access access = Access::kStream;
  std::string obstacle;         // The first stage without random access.
  std::string unrepeatable;     // A source that may give other elements when it is opened again.
  bool batched = false;         // Whether elements are batches that no function has had since.
  std::int64_t batch_size = 0;  // Of the last batches that were made, if it is fixed.
  int random_stages = 0;        // How many so far: the number of the next one.
  bool reshuffled = false;      // Whether each epoch has its own order.
  std::vector<std::uint64_t> shuffle_seeds;  // The user's own, of the shuffles since any cache.
  bool substitutes = false;          // Whether ignore_errors may put one row in another's place.
  bool divided = false;              // Whether it is one process's share of a reshuffled order.
  std::shared_ptr<History> history;  // From the first stage that draws an order at random.
  std::uint64_t shard = 0;           // Stands for each shard so far, if there is one.
  std::optional<Replica> replica;
  bool padded_rows = false;  // Whether for_replica may have added rows that are not real.
  std::optional<Placement> placement;
  Options options;
};

// A source that reads files, and can be made again in another way. Thread-safe.
class FileSource {
 public:
  virtual ~FileSource() = default;

  // The same source over the files whose place in its list is `index` modulo `count`.
  virtual Dataset part(std::int64_t count, std::int64_t index) const = 0;

  // The same elements with random access. It may take a while, and throws if it cannot be done.
  virtual Dataset indexed() const = 0;
};

// How much of a source's data goes into a hash of it.
enum class Depth : std::uint8_t { kGlance, kWhole };

// What a stage was in a stored file of format 1, whose floats may have been float32.
struct Format1Form {
  std::string part;                         // Of the stage's identity,
  std::string was;                          // and what stood in its place.
  std::function<std::uint64_t()> digest{};  // Of a source's arrays, for a cache.
};

struct Node {
  using Opener = std::function<CursorPtr(const Node&, const Context&)>;

  // `dataset`'s last stage.
  static const NodePtr& of(const Dataset& dataset);

  // The count of `dataset`'s epochs, which equal pipelines over one shuffled dataset share. The
  // first call decides which are equal: by each node's `likeness`, or by `likeness` if a binding
  // gives one.
  static const std::shared_ptr<EpochCount>& epochs(const Dataset& dataset,
                                                   std::optional<std::uint64_t> likeness = {});

  // Starts describing a source, or a stage that follows others. All set `identity` to `name`. With
  // several inputs, the spec and the cardinality are left unknown.
  static Node source(std::string name);
  static Node after(const Dataset& input, std::string name);
  static Node after(const std::vector<Dataset>& inputs, std::string name);

  // For a source of files, or of their paths. Checkpoints must then match their names and sizes,
  // and caches their contents too.
  void depend_on_files(FileList list);

  // For a stage that draws an order, or its elements, at random.
  void keep_history();

  // Lowers the access to `level`, if it is higher.
  void limit_access(Access level);

  // Throws unless the input has random access and an end. `advice` says what to do instead.
  void require_random_access(std::string_view advice) const;

  // For a stage whose number of elements depends on the data. Throws if it follows for_replica.
  void vary_length();

  // For a stage whose state holds elements, which after for_replica are one replica's.
  void hold_elements();

  // Throws if the stage follows to_device.
  void require_host() const;

  // Ends the description.
  Dataset finish(std::shared_ptr<const Stage> behaviour) &&;
  Dataset finish(Opener opener) &&;  // Its captures outlive its cursors.
  Dataset finish() && { return Dataset(std::move(*this)); }

  CursorPtr open(const Context& context) const;

  // The stage's own cursor, with nothing around it to count and time it.
  CursorPtr open_bare(const Context& context) const;
  const NodePtr& input() const { return inputs.front(); }

  // The stage, if it is a T.
  template <typename T>
  const T* as() const {
    return dynamic_cast<const T*>(stage.get());
  }

  std::string name;  // For messages, such as "batch(32)".

  // For explain(). The label, if there is one, stands in for the name.
  std::string label;
  Role role = Role::kOther;
  Meter* meter = nullptr;  // Set in an iterator's copy of the graph.
  bool unwritten = false;  // Whether it is a part of the next stage, and left out.

  // What a checkpoint must match. It is empty if the stage does not affect the output. `length`
  // is a count that only decides where the stream ends, and matters only if a stage downstream
  // `depends_on_length`.
  std::string identity;
  std::int64_t length = 0;
  bool depends_on_length = false;

  // Settings that affect the output, but may change between saving and restoring.
  std::string adjustable;

  std::shared_ptr<const FileList> listed;       // See depend_on_files.
  std::shared_ptr<FileWatchers> file_watchers;  // If it is an operation that may read files.

  // For a source with random access, a hash of its data. The whole may take a while, and leaves out
  // what is in files.
  std::function<std::uint64_t(Depth)> digest;

  // Its functions, and the settings that do not affect the output. See epochs().
  std::string likeness;

  std::shared_ptr<const Cut> cut;

  NodePtr remote;  // If it is a source that stands for a graph in other processes, that graph.
  bool varies_length = false;

  // If it may have had another identity in format 1, the candidates, likeliest first.
  std::function<std::vector<Format1Form>()> format1_forms;

  // Whether its state holds elements. They are like its input's, unless `held_spec` describes them.
  bool holds_elements = false;
  std::optional<Spec> held_spec;

  // Whether it hands its input's elements on unchanged, and holds no more than a Window does.
  bool relays = false;

  // Whether it makes one element of each, in order, with no regard to the others.
  bool one_to_one = false;

  // If it makes one element of every so many, with no regard to the others: how many.
  std::int64_t group_size = 0;

  // Whether it relies on its inputs' order, so that deterministic = false must not apply to them.
  bool needs_order = false;

  // Whether its cursors have a next_run() worth calling. It then has a spec with every size known.
  bool gives_runs = false;

  std::shared_ptr<const FileSource> files;  // If it is one.

  // If it is to_device, the fields that it has been given operations for.
  std::optional<std::vector<Op::Path>> device_fields;

  Traits traits;
  std::vector<NodePtr> inputs;
  std::shared_ptr<const Stage> stage;
};

}  // namespace headrace::internal

namespace headrace {

struct Dataset::Shared {
  internal::NodePtr node;
  std::once_flag counting;
  std::shared_ptr<internal::EpochCount> epochs;  // Null until Node::epochs() is called.
};

}  // namespace headrace
