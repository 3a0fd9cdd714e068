#include "io/records/input.h"

#include <algorithm>

#include "core/errors.h"
#include "core/system/clocks.h"
#include "core/tensors.h"
#include "io/records/unpacking/encoding.h"

namespace headrace::internal {

Input::Input(std::unique_ptr<Readable> file, Settings settings)
    : settings_(std::move(settings)),
      contents_(
          as_utf8(Contents::open(std::move(file), settings_.compression), settings_.encoding)) {}

void Input::read(std::span<char> out) {
  const std::size_t ready = buffered().copy(out.data(), out.size());
  seek(offset_ + static_cast<std::int64_t>(ready));
  for (out = out.subspan(ready); !out.empty(); read_size_ = kLeastRead) {
    if (failure_) std::rethrow_exception(failure_);
    if (settings_.poll) settings_.poll();
    const std::size_t size = contents_->read(out.first(std::min(out.size(), 8 * kBlockSize)));
    if (size == 0) fail_cut_short();
    offset_ += static_cast<std::int64_t>(size);
    out = out.subspan(size);
  }
}

void Input::fail_cut_short() const {
  fail(Code::kDataLoss, "the file is cut short, at byte ", offset_);
}

void Input::seek(std::int64_t offset) {
  while (true) {
    advance(std::min<std::size_t>(offset - offset_, end_ - position_));
    start_ = position_;
    offset_ += contents_->jump(offset - offset_);
    if (offset_ == offset) return;
    if (peek(1).empty()) fail_cut_short();
  }
}

Tensor Input::cut() {
  const std::size_t start = std::exchange(start_, position_);
  return Tensors::view({{static_cast<std::int64_t>(position_ - start)}, DType::kUInt8}, block_,
                       data_ + start);
}

bool Input::fill(std::size_t count) {
  while (end_ - position_ < count) {
    if (ended_ || contents_->left() == 0) return false;
    if (settings_.poll) settings_.poll();
    if (end_ == capacity_) move_to_new_block();
    const Seconds start = now();
    std::size_t size = 0;
    try {
      size = contents_->read({data_ + end_, std::min(capacity_ - end_, read_size_)});
    } catch (const Error&) {
      failure_ = std::current_exception();
    }
    if (settings_.block_size < settings_.slow_block_size && now() - start > kSlowRead)
      settings_.block_size *= 2;
    end_ += size;
    read_size_ = std::min(2 * read_size_, kUnlimited);
    ended_ = size == 0;
  }
  return true;
}

// Other threads may be reading what has been cut from the old one.
void Input::move_to_new_block() {
  const std::size_t held = end_ - start_;
  const std::size_t wanted = std::max(settings_.block_size, 2 * held) - held;
  const std::size_t capacity = held + std::min<std::size_t>(wanted, contents_->left());
  BlockPool::Loan loan = settings_.memory->acquire(capacity);
  char* data = reinterpret_cast<char*>(loan.block->data());
  std::copy_n(data_ + start_, held, data);
  block_ = std::move(loan.reference);
  data_ = data;
  position_ -= std::exchange(start_, 0);
  end_ = held;
  capacity_ = capacity;
}

}  // namespace headrace::internal
