#include <algorithm>
#include <bit>

#include "core/errors.h"
#include "runtime/cursor_bases.h"

namespace headrace::internal {
namespace {

// Such an error would not recur, and may stand for several items, so it cannot be passed over.
void throw_if_out_of_memory(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::bad_alloc&) {
    throw;
  } catch (...) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace

std::int64_t Cursor::skip(std::int64_t count) {
  Item discarded;
  std::int64_t skipped = 0;
  for (; skipped < count && next(discarded); ++skipped) {
    if (discarded.error) throw_if_out_of_memory(discarded.error);
    discarded.clear();
  }
  return skipped;
}

void State::expect(bool plausible) {
  if (!plausible) fail(Code::kDataLoss, "the checkpoint does not fit this pipeline's stages");
}

void State::visit(std::uint64_t& bits) {
  if (!restoring()) return target_->numbers.push_back(bits);
  expect(numbers_read_ < source_->numbers.size());
  bits = source_->numbers[numbers_read_++];
}

void State::visit(std::int64_t& count) {
  auto bits = static_cast<std::uint64_t>(count);
  visit(bits);
  count = static_cast<std::int64_t>(bits);
  expect(count >= 0);
}

void State::visit(double& number) {
  auto bits = std::bit_cast<std::uint64_t>(number);
  visit(bits);
  number = std::bit_cast<double>(bits);
}

void State::visit(bool& flag) {
  std::int64_t number = flag ? 1 : 0;
  visit(number);
  flag = number != 0;
}

void State::visit(std::optional<std::string>& bytes) {
  Item item;
  if (bytes) item.element = Tensor::scalar(*bytes);
  visit(item);
  if (!restoring()) return;
  bytes.reset();
  if (!item.element.tensors().empty()) bytes = item.element.item<std::string_view>();
}

void State::visit(Item& item) {
  if (!restoring()) return target_->items.push_back(item);
  expect(items_read_ < source_->items.size());
  item = source_->items[items_read_++];
}

void State::visit(std::vector<Item>& items) {
  std::int64_t count = std::ssize(items);
  visit(count);
  if (restoring()) {
    expect(static_cast<std::size_t>(count) <= source_->items.size() - items_read_);
    const auto saved = std::span(source_->items).subspan(items_read_, count);
    items.assign(saved.begin(), saved.end());
    items_read_ += count;
  } else {
    target_->items.insert(target_->items.end(), items.begin(), items.end());
  }
}

void State::visit(Cursor& input) {
  if (!restoring()) return target_->inputs.push_back(input.save());
  expect(inputs_read_ < source_->inputs.size());
  input.restore(source_->inputs[inputs_read_++]);
}

Snapshot StatefulCursor::save() {
  auto data = std::make_shared<Snapshot::Data>();
  State state;
  state.target_ = data.get();
  visit(state);
  return {std::move(data)};
}

void StatefulCursor::restore(const Snapshot& snapshot) {
  State state;
  state.source_ = snapshot.data.get();
  std::optional<Snapshot::Data> converted;
  if (convert_ && snapshot.data != nullptr) {
    state.source_ = &converted.emplace(*snapshot.data);
    std::ranges::for_each(converted->items, convert_);
  }
  visit(state);
  if (const Snapshot::Data* data = state.source_) {
    State::expect(state.numbers_read_ == data->numbers.size() &&
                  state.items_read_ == data->items.size() &&
                  state.inputs_read_ == data->inputs.size());
  }
  skip_exactly(snapshot.skip);
}

void StatefulCursor::skip_exactly(std::int64_t count) {
  if (skip(count) < count) fail_past_end();
}

void StatefulCursor::fail_past_end() {
  fail(Code::kFailedPrecondition, "the data ends before the saved position");
}

}  // namespace headrace::internal
