#include <algorithm>
#include <atomic>
#include <optional>

#include "core/random.h"
#include "io/arrow/arrow_sources.h"

namespace headrace::internal {
namespace {

struct ArrowStream {
  std::function<ArrowPass()> begin;
  std::shared_ptr<std::atomic<bool>> has_rows = std::make_shared<std::atomic<bool>>(false);
};

// A hash of the start of each value of `rows` rows, the first of which is at `position`. The hashes
// of runs add up to the same, wherever the runs are cut.
std::uint64_t glance_at_rows(const Element& columns, std::int64_t position, std::int64_t rows) {
  constexpr std::size_t kBytes = 32;
  std::uint64_t sum = 0;
  for (std::uint64_t number = 0; const Tensor& column : columns.tensors()) {
    const std::uint64_t seed = split_mix(0, number++);
    const std::size_t count = column.shape().count() / rows;
    const std::size_t size = count * size_of(column.dtype());
    for (std::int64_t row = 0; row < rows && count > 0; ++row) {
      const char* start = static_cast<const char*>(column.raw_data()) + row * size;
      const std::string_view value = is_string(column.dtype())
                                         ? *reinterpret_cast<const std::string_view*>(start)
                                         : std::string_view(start, size);
      sum += stable_hash(value.substr(0, kBytes), split_mix(seed + value.size(), position + row));
    }
  }
  return sum;
}

// Restoring reads the rows before the position again, and checks that they are the same.
class ArrowStreamCursor final : public StatefulCursor {
 public:
  ArrowStreamCursor(const ArrowStream& stream, const Spec& spec, Context context)
      : stream_(stream), spec_(spec), context_(std::move(context)) {}

  bool next(Item& out) override {
    if (rows_waiting() == 0) return false;
    out.start(context_.key, position_);
    try {
      pass_->columns.read(*batch_, row_, *context_.resources->memory, out.element);
      seen_ += glance_at_rows(out.element, position_, 1);
    } catch (const Error&) {
      out.fail_in(kFromArrow);
    }
    ++row_;
    ++position_;
    return true;
  }

  bool next_run(std::int64_t most, RowRun& out) override {
    const std::int64_t count = std::min(most, rows_waiting());
    if (count == 0 || position_ < doubtful_until_) return false;
    out.start(context_.key, position_, count);
    try {
      const ArrowColumns::Stretch rows{batch_.get(), row_, count};
      pass_->columns.read({&rows, 1}, *context_.resources->memory, out.columns);
    } catch (const Error&) {
      doubtful_until_ = position_ + count;
      return false;
    }
    seen_ += glance_at_rows(out.columns, position_, count);
    row_ += count;
    position_ += count;
    return true;
  }

 private:
  // How many rows the open batch has left, after opening another if need be. 0 at the end.
  std::int64_t rows_waiting() {
    context_.throw_if_stopped();
    while (!ended_ && (batch_ == nullptr || row_ == batch_->length)) {
      if (!pass_) begin();
      batch_ = nullptr;
      batch_ = pass_->next(pass_->columns);
      context_.throw_if_stopped();
      row_ = 0;
      ended_ = batch_ == nullptr;
      if (ended_) end();
    }
    return ended_ ? 0 : batch_->length - row_;
  }

  void begin() {
    pass_ = stream_.begin();
    if (pass_->columns.spec().to_string() == spec_.to_string()) return;
    throw Error(Code::kInvalidArgument,
                absl::StrCat("the first reader had ", spec_.to_string(), ", but this one has ",
                             pass_->columns.spec().to_string()),
                kFromArrow);
  }

  void end() {
    pass_.reset();
    if (position_ > 0) *stream_.has_rows = true;
    if (position_ > 0 || !*stream_.has_rows) return;
    throw Error(Code::kFailedPrecondition,
                "this pass is empty, though an earlier one was not, so the reader seems to be used "
                "up; have the function open a new one each time that it is called",
                kFromArrow);
  }

  // The layout is that of a generator with no state hooks.
  void visit(State& state) override {
    std::int64_t position = position_;
    bool ended = ended_;
    std::optional<std::string> no_state;
    std::uint64_t seen = seen_;
    state(position, ended, no_state);
    state.since_format2(seen);
    if (!state.restoring()) return;
    skip_exactly(position);
    if (seen == 0 || seen == seen_) return;
    fail(Code::kFailedPrecondition, "the checkpoint is from other data: the first ", position,
         " rows of the Arrow stream are not those that it saw");
  }

  const ArrowStream& stream_;
  const Spec& spec_;
  const Context context_;
  std::optional<ArrowPass> pass_;  // Empty before the start and after the end.
  ArrowBatch batch_;
  std::int64_t row_ = 0;  // In that batch.
  std::int64_t position_ = 0;
  std::int64_t doubtful_until_ = 0;  // The end of a run in which some row fails.
  std::uint64_t seen_ = 0;           // A hash of the rows so far.
  bool ended_ = false;
};

}  // namespace

Dataset arrow_stream(const ArrowColumns& columns, std::function<ArrowPass()> begin) {
  Node node = Node::source(kFromArrow);
  node.display.role = Role::kGenerator;
  node.limit_access(Access::kStream);
  if (is_complete(columns.spec())) node.flow.runs = Flow::Runs::kGives;
  describe_columns(columns, node);
  return std::move(node).finish([stream = ArrowStream{std::move(begin)}, spec = columns.spec()](
                                    const Node& /*self*/, const Context& context) {
    return std::make_unique<ArrowStreamCursor>(stream, spec, context);
  });
}

}  // namespace headrace::internal
