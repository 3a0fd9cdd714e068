#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tools/report/markup.h"
#include "tools/starve/report.h"

namespace headrace::starve {
namespace {

using absl::StrAppend;
using absl::StrAppendFormat;
using absl::StrCat;
using absl::StrFormat;
using report::bar_cell;
using report::escaped;
using report::page_start;

// Gaps are added up in this many columns, which bounds the page's size.
constexpr int kColumns = 900;
constexpr Seconds kLongestTimeline = 1;

std::string row_start(const Report::Trial& run) {
  return StrFormat(R"(<tr%s><th scope="row">%s</th>)",
                   run.feeder == "headrace" ? R"( class="headrace")" : "", escaped(run.feeder));
}

// A table in which each column is also a bar chart.
std::string charts(const Report::Section& section) {
  std::string html = R"(<div class="wide"><table><tr><th>feeder</th>)";
  for (const Column& column : columns()) StrAppend(&html, "<th>", column.heading, "</th>");
  for (const Report::Trial& run : section.runs) {
    StrAppend(&html, "\n", row_start(run));
    for (const Column& column : columns()) {
      double most = std::pow(10, -column.decimals);
      for (const Report::Trial& other : section.runs)
        most = std::max(most, column.of(other.measured));
      html += bar_cell(column.text(run.measured), column.of(run.measured) / most);
    }
  }
  return html += "\n</table></div>\n";
}

// The share of each column of the first `span` that was idle.
std::vector<double> idle_columns(const std::vector<Gap>& gaps, Seconds span) {
  std::vector<double> idle(kColumns);
  for (const Gap& gap : gaps) {
    const double begin = gap.start / span * kColumns;
    const double end = std::min<double>((gap.start + gap.length) / span * kColumns, kColumns);
    for (int column = static_cast<int>(begin); column < end; ++column) {
      idle[column] += std::min<double>(end, column + 1) - std::max<double>(begin, column);
    }
  }
  return idle;
}

std::string timeline(const Measurement& measured, Seconds span) {
  std::string path = "M0 100";
  for (const double share : idle_columns(measured.gaps, span)) {
    StrAppendFormat(&path, "V%.0fh1", 100 - 100 * share);
  }
  return StrFormat(R"(<svg class="timeline" role="img" aria-label="Idle gaps" viewBox="0 0 %d 100")"
                   R"( preserveAspectRatio="none"><path d="%sV100z"/></svg>)",
                   kColumns, path);
}

std::string timelines(const Report::Section& section) {
  Seconds span = std::max(kLongestTimeline, 50 * section.step);
  for (const Report::Trial& run : section.runs) span = std::min(span, run.measured.length);
  std::string html = R"(<h3>When the consumer was idle, in red</h3><div class="wide"><table>)";
  for (const Report::Trial& run : section.runs) {
    StrAppend(&html, "\n", row_start(run), "<td>", timeline(run.measured, span), "</td>");
  }
  StrAppendFormat(&html,
                  "\n<tr><td></td><td><div class=\"axis\"><span>0</span><span>%.3g s</span>"
                  "<span>%.3g s</span></div></td>\n</table></div>\n",
                  span / 2, span);
  return html;
}

}  // namespace

std::string as_html(const Report& report) {
  std::string html = StrCat(page_start("GPU starvation"), "<p>Each step is ",
                            escaped(report.consumer), ". Usable cores: ", report.cores, ".</p>\n");
  for (const Report::Section& section : report.cases) {
    StrAppendFormat(&html, "<h2>%s</h2>\n<p>%s. A step takes %.5g ms.</p>\n", escaped(section.name),
                    escaped(section.description), 1e3 * section.step);
    StrAppend(&html, charts(section), timelines(section));
    for (const auto& [feeder, measured] : section.runs) {
      if (measured.explanation.empty()) continue;
      StrAppend(&html, "<details><summary>What ", escaped(feeder),
                " says of this run, with its warm-up</summary><pre>", escaped(measured.explanation),
                "</pre></details>\n");
    }
  }
  return html += "</html>\n";
}

}  // namespace headrace::starve
