#include "io/lane.h"

#include <algorithm>

#include "core/random.h"
#include "core/tensors.h"
#include "io/read_ahead.h"
#include "runtime/work.h"

namespace headrace::internal {
namespace {

constexpr std::size_t kMostRecords = 8192;

struct LoadSlot final : Slot {
  Lane::Load load;
  std::shared_ptr<const Syntax> syntax;  // Null if the file could not be opened.
  std::size_t footprint = 0;
  std::exception_ptr fatal;  // From a lack of memory.
};

// The files from `first` up to `end`, in the order of the pass.
std::vector<ReadAhead::Entry> files_of(const Lane::Pass& pass, std::int64_t first,
                                       std::int64_t end) {
  const auto& [format, paths, options, versions] = pass.files;
  std::vector<ReadAhead::Entry> files;
  for (std::int64_t file = first; file < end; ++file) {
    const std::int64_t index =
        options.shuffle_files ? permute(file, std::ssize(paths), pass.order) : file;
    files.push_back({&paths[index], versions[index]});
  }
  return files;
}

// Scans chunks. It gives no items, and its position is of no use, as the lane knows its own.
class ScanCursor final : public StatefulCursor {
 public:
  ScanCursor(const Lane::Pass& pass, const Lane::Position& start, std::int64_t end, Context context)
      : pass_(pass),
        at_(start),
        first_(start.file),
        end_(end),
        context_(std::move(context)),
        files_(files_of(pass, first_, end), pass.slow, context_.with_meter(pass.reading)) {}

  // Returns false at the end.
  bool scan(LoadSlot& slot) {
    if (at_.file == end_) return false;
    context_.throw_if_stopped();
    const Span span(context_.resources->profile.account(pass_.reading));
    Chunk& chunk = slot.load.chunk;
    bool more = false;
    try {
      if (scanner_ == nullptr) open();
      more = scan_records(chunk);
    } catch (const Error&) {
      context_.throw_if_stopped();
      chunk.records.push_back({.place = place(), .error = std::current_exception()});
    }
    if (input_) chunk.bytes = input_->cut();
    slot.footprint = input_ ? input_->capacity() : 0;
    slot.syntax = syntax_;
    slot.load.file = at_.file;
    slot.load.path = path_;
    if (!more) close();
    slot.load.next = {at_.file, place()};
    if (pass_.reading != nullptr) pass_.reading->count(std::ssize(chunk.records));
    return true;
  }

  bool next(Item& /*out*/) override { return false; }
  bool seeks() const override { return true; }

 private:
  void visit(State& /*state*/) override {}

  Place place() const { return scanner_ != nullptr ? scanner_->place() : at_.place; }

  void open() {
    const std::shared_ptr<const Format>& format = pass_.files.format;
    path_ = Tensor::scalar(files_.path(at_.file - first_));
    input_.emplace(files_.open(at_.file - first_),
                   Input::Settings{.packing = format->packing,
                                   .encoding = format->encoding,
                                   .memory = context_.resources->memory,
                                   .poll = [this] { context_.throw_if_stopped(); }});
    syntax_ = format->syntax(*input_);
    if (at_.place.offset <= syntax_->start().offset) at_.place = syntax_->start();
    input_->seek(at_.place.offset);
    scanner_ = syntax_->scanner(*input_, at_.place.number);
  }

  void close() {
    scanner_ = nullptr;
    syntax_ = nullptr;
    input_.reset();
    at_ = {at_.file + 1};
  }

  // Returns whether the file may have more. It stops before a record that is likely to cross the
  // end of the buffer, as that would move the whole chunk to a new one.
  bool scan_records(Chunk& chunk) {
    const std::int64_t start = scanner_->place().offset;
    std::size_t largest = 0;
    // Records that are copied out keep no buffer alive, and more of them make fewer hand-overs.
    const auto most = [&] { return Input::kBlockSize * (chunk.elements.empty() ? 1 : 4); };
    std::size_t made = 0;  // It may be far more than was read, for a sparse file.
    do {
      if (!scanner_->scan(chunk)) return false;
      largest = std::max(largest, chunk.records.back().size);
      if (!chunk.elements.empty()) made += nbytes(chunk.elements.back());
    } while (input_->buffered().size() >= largest + largest / 4 &&
             chunk.records.size() < kMostRecords && made < most() &&
             scanner_->place().offset - start < static_cast<std::int64_t>(most()));
    return true;
  }

  const Lane::Pass& pass_;
  Lane::Position at_;  // Where the open file was entered.
  const std::int64_t first_;
  const std::int64_t end_;
  const Context context_;
  ReadAhead files_;
  Tensor path_;
  std::optional<Input> input_;
  std::shared_ptr<const Syntax> syntax_;
  std::unique_ptr<Scanner> scanner_;
};

class LoadWork final : public Work {
 public:
  LoadWork(bool costly, BlockPool& memory, Lane::Load& target)
      : costly_(costly), memory_(memory), target_(target) {}

  std::unique_ptr<Slot> make_slot() const override { return std::make_unique<LoadSlot>(); }

  bool pull(Cursor& input, Slot& slot) override {
    if (!static_cast<ScanCursor&>(input).scan(static_cast<LoadSlot&>(slot))) return false;
    slot.parts = costly_ ? 1 : 0;
    if (!costly_) fill(slot, 0, 1);
    return true;
  }

  void fill(Slot& any, std::int64_t /*begin*/, std::int64_t /*end*/) const noexcept override {
    auto& slot = static_cast<LoadSlot&>(any);
    Chunk& chunk = slot.load.chunk;
    try {
      if (slot.syntax != nullptr) slot.syntax->decode(chunk, memory_);
    } catch (...) {
      slot.fatal = std::current_exception();
    }
    for (const Tensor& column : chunk.columns.tensors())
      slot.footprint += array_bytes(column.spec());
    for (const Element& element : chunk.elements) slot.footprint += nbytes(element);
  }

  void finish(Slot& any) override {
    auto& slot = static_cast<LoadSlot&>(any);
    if (slot.fatal) std::rethrow_exception(slot.fatal);
    std::swap(target_, slot.load);
    slot.load.chunk.clear();
  }

  std::size_t bytes(const Slot& slot) const override {
    return static_cast<const LoadSlot&>(slot).footprint;
  }

 private:
  const bool costly_;
  BlockPool& memory_;
  Lane::Load& target_;
};

}  // namespace

Lane::Lane(const Pass& pass, const Position& start, std::int64_t end)
    : pass_(pass), end_(end), load_{.next = start} {
  const bool costly = pass.files.format->costly;
  const auto open = [&](const Context& upstream) {
    return std::make_unique<ScanCursor>(pass, start, end, upstream);
  };
  loads_ = open_work(std::make_unique<LoadWork>(costly, *pass.context.resources->memory, load_),
                     {costly ? Schedule::Kind::kPool : Schedule::Kind::kAhead}, open, pass.context);
}

Lane::Position Lane::position() const {
  return waiting() > 0 ? Position{load_.file, load_.chunk.records[row_].place} : load_.next;
}

Lane::Witness Lane::witness() const {
  constexpr std::size_t kEndBytes = 256;
  if (row_ == 0) return earlier_;
  const Record& record = load_.chunk.records[row_ - 1];
  if (record.error) return {};
  const std::string_view text = load_.chunk.text(record);
  const std::size_t size = std::min(text.size(), kEndBytes);
  const std::uint64_t hash = stable_hash(text.substr(0, size), record.mark + text.size());
  return {{load_.file, record.place}, stable_hash(text.substr(text.size() - size), hash) | 1};
}

void Lane::pass_witness(const Witness& saved) {
  Item found;
  if (fill()) {
    describe(found);
    found.error = load_.chunk.records[row_++].error;
  }
  if (witness().hash == saved.hash) return;
  throw Error(Code::kFailedPrecondition,
              "the checkpoint is from other data: the record before its position " +
                  (found.error ? "cannot be read: " + found.as_error().cause() : "has changed"),
              {}, found.from.origin());
}

Readiness Lane::await(std::chrono::milliseconds limit) {
  if (waiting() > 0) return Readiness::kReady;
  // The next chunk may prove to be empty.
  return loads_->await(limit) == Readiness::kPending ? Readiness::kPending : Readiness::kUnknown;
}

bool Lane::fill() {
  for (Item nothing; waiting() == 0; row_ = 0) {
    earlier_ = witness();
    if (!loads_->next(nothing)) return false;
  }
  return true;
}

void Lane::describe(Item& out) const {
  const Record& record = load_.chunk.records[row_];
  out.from.set_file(load_.path);
  const Origin::Unit unit = pass_.files.format->unit;
  if (unit == Origin::Unit::kLine && record.place.number == 0) return;  // Before the first line.
  out.from.index = record.place.number;
  out.from.unit = unit;
}

void Lane::take(Item& out) {
  describe(out);
  try {
    if (const auto& error = load_.chunk.records[row_].error) std::rethrow_exception(error);
    load_.chunk.take(row_, pass_.context.borrows, *pass_.context.resources->memory, out.element);
  } catch (...) {
    out.fail_in(pass_.files.format->name);
  }
  ++row_;
}

std::int64_t Lane::take_run(std::int64_t most, Item& out) {
  const auto rows = std::span(load_.chunk.records).subspan(row_, std::min(most, waiting()));
  const std::int64_t count =
      std::ranges::find_if(rows, [](const Record& record) { return record.error != nullptr; }) -
      rows.begin();
  if (count == 0) return 0;
  describe(out);
  const Element& columns = load_.chunk.columns;
  std::ranges::transform(columns.tensors(),
                         Tensors::reset(out.element, columns.structure()).begin(),
                         [&](const Tensor& column) { return Tensors::rows(column, row_, count); });
  return skip(count);
}

std::int64_t Lane::skip(std::int64_t most) {
  const std::int64_t count = std::min(most, waiting());
  row_ += count;
  return count;
}

}  // namespace headrace::internal
