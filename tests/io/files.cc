#include "tests/io/files.h"

#include <zlib.h>

#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace headrace::testing {
namespace {

template <typename Number>
std::string bytes_of(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof(number)};
}

std::string checksum(std::string_view bytes) {
  std::uint32_t crc = ~0U;
  for (const char byte : bytes) {
    crc ^= static_cast<std::uint8_t>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (0x82F63B78 * (crc & 1));
  }
  return bytes_of<std::uint32_t>((~crc >> 15 | ~crc << 17) + 0xA282EAD8);
}

std::string text_of(const Tensor& tensor) {
  const std::string text =
      is_string(tensor.dtype())
          ? absl::StrJoin(Strings(tensor.values<std::string_view>().begin(),
                                  tensor.values<std::string_view>().end()),
                          " ")
          : absl::StrJoin(vector_of<double>(applied(ops::cast(DType::kFloat64), tensor)), " ");
  return tensor.shape().rank() == 0 ? text : absl::StrCat("[", text, "]");
}

void list(const Structure& structure, std::span<const Tensor> tensors, const std::string& name,
          Strings& out) {
  if (structure.kind() == Structure::Kind::kTensor)
    out.push_back(name + (name.empty() ? "" : "=") + text_of(tensors[0]));
  for (const Structure::Child& child : structure.children()) {
    list(*child.structure, tensors.subspan(child.offset),
         name + (name.empty() ? "" : ".") + child.name, out);
  }
}

}  // namespace

std::string tfrecord_file(const Strings& records) {
  std::string file;
  for (const std::string& record : records) {
    const std::string size = bytes_of<std::uint64_t>(record.size());
    absl::StrAppend(&file, size, checksum(size), record, checksum(record));
  }
  return file;
}

std::string tar_file(const Members& members) {
  std::string file;
  for (const auto& [name, data] : members) {
    std::string header(512, '\0');
    const auto put = [&](std::size_t at, const std::string& text) {
      text.copy(&header[at], text.size());
    };
    put(0, name);
    put(100, "0000644");
    put(124, absl::StrFormat("%011o", data.size()));
    put(148, "        ");
    put(156, name.ends_with('/') ? "5" : "0");
    put(257, "ustar");
    put(263, "00");
    const auto add = [](int sum, char byte) { return sum + static_cast<std::uint8_t>(byte); };
    put(148, absl::StrFormat("%06o", std::accumulate(header.begin(), header.end(), 0, add)));
    absl::StrAppend(&file, header, data, std::string(-data.size() % 512, '\0'));
  }
  return file + std::string(1024, '\0');
}

std::string gzipped(std::string_view bytes) {
  z_stream stream{};
  deflateInit2(&stream, 1, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
  std::string out(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
  stream.avail_in = bytes.size();
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = out.size();
  deflate(&stream, Z_FINISH);
  out.resize(stream.total_out);
  deflateEnd(&stream);
  return out;
}

std::string npy_file(const std::string& type, const std::string& shape, std::string_view values,
                     bool fortran_order) {
  std::string header = absl::StrFormat("{'descr': '%s', 'fortran_order': %s, 'shape': %s, }", type,
                                       fortran_order ? "True" : "False", shape);
  header.resize(117, ' ');
  return absl::StrCat("\x93NUMPY", bytes_of<std::uint16_t>(1), bytes_of<std::uint16_t>(118), header,
                      "\n", std::string(values));
}

Strings rows(const Dataset& dataset) {
  Strings results;
  Iterator iterator = dataset.iterator(0);
  for (Element element;;) {
    try {
      if (!iterator.next(element)) return results;
      Strings fields;
      list(element.structure(), element.tensors(), "", fields);
      results.push_back(absl::StrJoin(fields, " "));
    } catch (const Error& error) {
      results.push_back(absl::StrCat("error: ", error.what()));
    }
  }
}

}  // namespace headrace::testing
