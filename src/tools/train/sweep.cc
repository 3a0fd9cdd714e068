#include "tools/train/sweep.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/arithmetic.h"
#include "core/encoding/table.h"
#include "tools/report/markup.h"

namespace headrace::train {
namespace {

using internal::TableRow;

constexpr std::size_t kRate = 3;  // The first column that is measured.

TableRow headings() {
  return {"model",  "batch size",     "input",        "images/sec", "+/-",
          "jitter", "% of synthetic", "input wait %", "error"};
}

TableRow cells_of(const Trial& trial, const std::vector<Trial>& trials) {
  TableRow cells{trial.model, absl::StrCat(trial.batch_size), name_of(trial.feed)};
  if (trial.error.empty()) {
    const auto base = std::ranges::find_if(trials, [&](const Trial& other) {
      return other.model == trial.model && other.batch_size == trial.batch_size &&
             other.feed == FeedKind::kSynthetic && other.error.empty();
    });
    const Speed& speed = trial.report.speed;
    for (const double figure : {speed.mean(), speed.uncertainty(), speed.jitter()})
      cells.push_back(absl::StrFormat("%.2f", figure));
    cells.push_back(
        base == trials.end()
            ? ""
            : absl::StrFormat("%.1f",
                              100 * internal::ratio(speed.mean(), base->report.speed.mean())));
    cells.push_back(absl::StrFormat("%.1f", 100 * trial.report.input_wait));
  }
  cells.resize(headings().size());
  cells.back() = trial.error;
  return cells;
}

bool has_errors(const std::vector<Trial>& trials) {
  return std::ranges::any_of(trials, [](const Trial& trial) { return !trial.error.empty(); });
}

}  // namespace

std::string as_table(const std::vector<Trial>& trials) {
  std::vector<TableRow> rows{headings()};
  for (const Trial& trial : trials) rows.push_back(cells_of(trial, trials));
  if (!has_errors(trials)) {
    for (TableRow& row : rows) row.pop_back();
  }
  return internal::format_table(rows, "-n-nnnnn-");
}

std::string as_csv(const std::vector<Trial>& trials) {
  std::string text =
      "model,batch_size,input,images_per_second,uncertainty,jitter,percent_of_synthetic,input_wait_"
      "percent,error\n";
  for (const Trial& trial : trials) {
    TableRow cells = cells_of(trial, trials);
    if (!trial.error.empty()) cells.back() = report::csv_text("failed: " + trial.error);
    absl::StrAppend(&text, absl::StrJoin(cells, ","), "\n");
  }
  return text;
}

std::string as_html(const std::vector<Trial>& trials, const std::string& setting) {
  using report::escaped;
  const TableRow names = headings();
  std::string html =
      absl::StrCat(report::page_start("Training speed"), "<p>", escaped(setting), "</p>\n");
  for (auto first = trials.begin(); first != trials.end();) {
    const auto end = std::find_if(first, trials.end(),
                                  [&](const Trial& trial) { return trial.model != first->model; });
    double most = 0;
    for (const Trial& trial : std::span(first, end))
      most = std::max(most, trial.report.speed.mean());
    absl::StrAppend(&html, "<h2>", escaped(first->model),
                    "</h2>\n<div class=\"wide\"><table><tr><th>",
                    absl::StrJoin(names.begin() + 1, names.end() - 1, "</th><th>"), "</th>");
    for (const Trial& trial : std::span(first, end)) {
      const TableRow cells = cells_of(trial, trials);
      absl::StrAppend(&html,
                      trial.feed == FeedKind::kHeadrace ? "\n<tr class=\"headrace\">" : "\n<tr>",
                      "<td>", cells[1], "</td><td>", cells[2], "</td>");
      if (!trial.error.empty()) {
        absl::StrAppend(&html, R"(<td colspan="5">)", escaped(trial.error), "</td>");
        continue;
      }
      absl::StrAppend(
          &html, report::bar_cell(cells[kRate], internal::ratio(trial.report.speed.mean(), most)),
          "<td>", absl::StrJoin(cells.begin() + kRate + 1, cells.end() - 1, "</td><td>"), "</td>");
    }
    html += "\n</table></div>\n";
    first = end;
  }
  return html += "</html>\n";
}

}  // namespace headrace::train
