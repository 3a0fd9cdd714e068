#include "tools/starve/report.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/encoding/json.h"
#include "core/encoding/table.h"
#include "tools/report/markup.h"

namespace headrace::starve {
namespace {

using absl::StrAppend;
using absl::StrAppendFormat;
using internal::json_string;
using report::csv_text;

}  // namespace

std::string Column::text(const Measurement& measured) const {
  return absl::StrFormat("%.*f", decimals, of(measured));
}

const std::vector<Column>& columns() {
  using Trial = const Measurement&;
  static const std::vector<Column> all{
      {"steps_per_second", "steps/s", 1, [](Trial run) { return run.steps_per_second; }},
      {"idle_percent", "idle %", 2, [](Trial run) { return 100 * run.idle_share; }},
      {"median_wait_ms", "median wait ms", 3, [](Trial run) { return 1e3 * run.median_wait; }},
      {"p99_wait_ms", "p99 wait ms", 3, [](Trial run) { return 1e3 * run.p99_wait; }},
      {"cpu_cores", "CPU cores", 2, [](Trial run) { return run.cores; }},
      {"added_mib", "added MiB", 1, [](Trial run) { return run.added_mib; }}};
  return all;
}

std::string as_table(const Report& report) {
  std::string text =
      absl::StrFormat("Each step is %s. Usable cores: %d.\n", report.consumer, report.cores);
  for (const Report::Section& section : report.cases) {
    StrAppendFormat(&text, "\n%s: %s. A step takes %.5g ms.\n", section.name, section.description,
                    1e3 * section.step);
    std::vector<internal::TableRow> rows{{"feeder"}};
    for (const Column& column : columns()) rows.front().emplace_back(column.heading);
    for (const auto& [feeder, measured] : section.runs) {
      rows.push_back({feeder});
      for (const Column& column : columns()) rows.back().push_back(column.text(measured));
    }
    StrAppend(&text,
              internal::format_table(rows, absl::StrCat("-", std::string(columns().size(), 'n'))));
  }
  return text;
}

std::string as_json(const Report& report) {
  std::vector<std::string> results;
  for (const Report::Section& section : report.cases) {
    for (const auto& [feeder, measured] : section.runs) {
      std::string& result = results.emplace_back(
          absl::StrFormat(R"(  {"case": %s, "feeder": %s, "step_ms": %.3f)",
                          json_string(section.name), json_string(feeder), 1e3 * section.step));
      for (const Column& column : columns()) {
        StrAppendFormat(&result, R"(, "%s": %s)", column.key, column.text(measured));
      }
      StrAppend(&result, R"(, "explanation": )", json_string(measured.explanation), "}");
    }
  }
  return absl::StrFormat("{\"consumer\": %s, \"cores\": %d, \"results\": [\n%s\n]}\n",
                         json_string(report.consumer), report.cores, absl::StrJoin(results, ",\n"));
}

std::string as_csv(const Report& report) {
  std::string text = "case,feeder,consumer,step_ms";
  for (const Column& column : columns()) StrAppend(&text, ",", column.key);
  for (const Report::Section& section : report.cases) {
    for (const auto& [feeder, measured] : section.runs) {
      StrAppendFormat(&text, "\n%s,%s,%s,%.3f", section.name, feeder, csv_text(report.consumer),
                      1e3 * section.step);
      for (const Column& column : columns()) StrAppend(&text, ",", column.text(measured));
    }
  }
  return text += '\n';
}

}  // namespace headrace::starve
