#include "io/records/format.h"

#include <algorithm>

#include "core/errors.h"
#include "core/tensors.h"

namespace headrace::internal {

void Chunk::take(std::size_t row, bool borrow, BlockPool& memory, Element& out) {
  if (!elements.empty()) return std::swap(out, elements[row]);
  const std::span<Tensor> tensors = Tensors::reset(out, columns.structure());
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const Tensor& column = columns.tensors()[i];
    if (!is_string(column.dtype())) {
      tensors[i] = column.row(static_cast<std::int64_t>(row));
      continue;
    }
    const std::string_view text = column.data<std::string_view>()[row];
    if (borrow) {
      tensors[i] = Tensors::bytes(text, column, column.dtype());
    } else {
      const Tensor copy = allocate(memory, {{std::ssize(text)}, DType::kUInt8});
      std::ranges::copy(text, reinterpret_cast<char*>(Tensors::writable(copy)));
      tensors[i] = Tensors::bytes(text_of(copy), copy, column.dtype());
    }
  }
}

void Chunk::clear() {
  records.clear();
  bytes = {};
  Tensors::clear(columns);
  elements.clear();
}

void Codec::decode(Chunk& chunk, BlockPool& /*memory*/) const {
  const char* bytes = text_of(chunk.bytes).data();
  std::vector<std::string_view> strings;
  strings.reserve(chunk.records.size());
  for (const Record& record : chunk.records)
    strings.emplace_back(bytes + record.begin, record.size);
  chunk.columns = Tensors::share_strings({{std::ssize(chunk.records)}, DType::kBytes},
                                         std::move(strings), {chunk.bytes});
}

SizeLimit::SizeLimit(const io::ReadOptions& options, std::int64_t usual) {
  const std::int64_t limit = options.max_record_bytes.value_or(usual);
  if (limit < 1) fail(Code::kInvalidArgument, "max_record_bytes must be at least 1");
  bytes_ = std::min(limit, kInt64Max / 4);  // So that sums of sizes cannot overflow.
}

void SizeLimit::refuse(const char* what) const {
  fail(Code::kResourceExhausted, what, " is over the limit of ", bytes_,
       " bytes; if the file is sound, raise max_record_bytes");
}

void sample_records(const Codec& codec, Input& input,
                    const std::function<bool(std::string_view)>& visit, std::int64_t most_bytes) {
  input.seek(codec.start().offset);
  const std::unique_ptr<Scanner> scanner = codec.scanner(input, codec.start().number);
  Chunk chunk;
  for (bool first = true; input.offset() < most_bytes || first; first = false) {
    chunk.clear();
    try {
      if (!scanner->scan(chunk)) return;
    } catch (const Error&) {
      if (first) throw;
      return;  // It will be met again, at its place in the stream.
    }
    chunk.bytes = input.cut();
    const Record& record = chunk.records.front();
    if (!record.error && !visit(chunk.text(record))) return;
  }
}

}  // namespace headrace::internal
