#include "tools/inspect/report.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/encoding/table.h"
#include "core/numbers.h"
#include "io/columns/values.h"

namespace headrace::inspect {
namespace {

using namespace internal;

constexpr std::size_t kShownValues = 8;
constexpr std::size_t kShownErrors = 5;

std::string name_of_field(const Structure& structure, std::size_t index) {
  return structure.kind() == Structure::Kind::kTensor ? "value" : printable(structure.path(index));
}

std::string show_string(std::string_view text) {
  const auto binary = [](unsigned char byte) {
    return byte >= 0xF8 || (byte < ' ' && !absl::ascii_isspace(byte));
  };
  if (std::ranges::none_of(text.substr(0, 256), binary)) return excerpt(text);
  return absl::StrCat(text.size(), " bytes, from ",
                      absl::BytesToHexString(std::string(text.substr(0, 8))));
}

std::string show_value(const Tensor& tensor, std::size_t index) {
  if (is_string(tensor.dtype())) return show_string(tensor.values<std::string_view>()[index]);
  return visit_number(tensor.dtype(), [&]<typename T>(T /*type*/) -> std::string {
    const T value = tensor.values<T>()[index];
    if constexpr (std::is_same_v<T, bool>) {
      return value ? "true" : "false";
    } else if constexpr (std::is_integral_v<T>) {
      return std::to_string(value);
    } else {
      return absl::StrFormat("%.*g", sizeof(T) == 8 ? 15 : 7, convert<double>(value));
    }
  });
}

std::string show(const Tensor& tensor) {
  if (tensor.shape().rank() == 0) return show_value(tensor, 0);
  const auto count = static_cast<std::size_t>(tensor.shape().count());
  std::vector<std::string> values;
  for (std::size_t i = 0; i < std::min(count, kShownValues); ++i)
    values.push_back(show_value(tensor, i));
  if (count > kShownValues) values.emplace_back("...");
  return absl::StrCat("[", absl::StrJoin(values, ", "), "]");
}

// What the records have in one field, of one dtype and rank.
struct FieldSummary {
  std::string shape() const {
    std::vector<std::string> sizes;
    for (const auto& [least, most] : ranges)
      sizes.push_back(least == most ? absl::StrCat(least) : absl::StrCat(least, " to ", most));
    return absl::StrCat("[", absl::StrJoin(sizes, ", "), "]");
  }

  std::vector<std::pair<std::int64_t, std::int64_t>> ranges;
  std::int64_t records = 0;
};

class Survey {
 public:
  void add(const Element& record) {
    std::vector<std::string>& names = names_[&record.structure()];
    while (names.size() < record.tensors().size())
      names.push_back(name_of_field(record.structure(), names.size()));
    for (std::size_t i = 0; const Tensor& tensor : record.tensors()) {
      FieldSummary& field = fields_[{names[i++], tensor.dtype(), tensor.shape().rank()}];
      ++field.records;
      for (std::size_t axis = 0; const std::int64_t size : tensor.shape()) {
        if (axis == field.ranges.size()) field.ranges.emplace_back(size, size);
        auto& [least, most] = field.ranges[axis++];
        least = std::min(least, size);
        most = std::max(most, size);
      }
    }
  }

  std::string table(std::int64_t records) const {
    std::vector<TableRow> rows = {{"field", "dtype", "shape", ""}};
    for (const auto& [key, field] : fields_) {
      const auto& [name, dtype, rank] = key;
      rows.push_back(
          {name, std::string(name_of(dtype)), field.shape(),
           field.records < records ? absl::StrCat("in ", field.records, " of ", records) : ""});
    }
    return format_table(rows, "ssss");
  }

 private:
  std::map<StructureRef, std::vector<std::string>> names_;
  std::map<std::tuple<std::string, DType, std::size_t>, FieldSummary> fields_;
};

std::string show_record(const Element& record, std::int64_t number) {
  std::vector<TableRow> rows;
  for (const Tensor& tensor : record.tensors())
    rows.push_back(
        {absl::StrCat("  ", name_of_field(record.structure(), rows.size())), show(tensor)});
  return absl::StrCat("\nrecord ", number, "\n", rows.empty() ? "" : format_table(rows, "ss"));
}

}  // namespace

std::string printable(const std::string& text) {
  const bool plain =
      std::ranges::none_of(text, [](unsigned char byte) { return byte < ' ' || byte == 0x7F; });
  return plain ? text : absl::Utf8SafeCEscape(text);
}

std::int64_t report(const std::string& path, const Part& part, std::int64_t shown,
                    std::ostream& out) {
  // Rows of arrays are all alike, and cannot be bad.
  const std::int64_t known = part.records.cardinality();
  Iterator records =
      part.records.take(known >= 0 ? std::max<std::int64_t>(shown, 1) : -1).iterator();
  Survey survey;
  std::string first_records;
  std::vector<std::string> errors;
  std::int64_t good = 0;
  std::int64_t bad = 0;
  for (Element record;;) {
    try {
      if (!records.next(record)) break;
      survey.add(record);
      if (good < shown) first_records += show_record(record, good + bad);
      ++good;
    } catch (const Error& error) {
      if (errors.size() < kShownErrors) errors.push_back(printable(error.what()));
      ++bad;
    }
  }
  const std::int64_t count = known >= 0 ? known : good;
  out << printable(path) << ": " << part.type << ", " << count
      << (count == 1 ? " record" : " records");
  if (bad > 0) out << " and " << bad << " bad";
  out << '\n';
  if (good > 0) out << '\n' << survey.table(good) << first_records;
  if (bad > 0)
    out << '\n' << absl::StrJoin(errors, "\n") << (bad > std::ssize(errors) ? "\n...\n" : "\n");
  return bad;
}

}  // namespace headrace::inspect
