#include <set>

#include "tests/support/helpers.h"
#include "tools/starve/report.h"

namespace headrace::testing {
namespace {

using namespace starve;
using ::testing::HasSubstr;
using ::testing::Not;

TEST(Starve, WorksOutItsFiguresFromTheGaps) {
  std::vector<Gap> gaps;
  for (int i = 200; i > 0; --i) gaps.push_back({0, i * 1e-3});
  const Figures figures = figures_of(gaps, 40);
  EXPECT_DOUBLE_EQ(figures.steps_per_second, 5);
  EXPECT_NEAR(figures.idle_share, 20.1 / 40, 1e-9);
  EXPECT_DOUBLE_EQ(figures.median_wait, 0.1);
  EXPECT_DOUBLE_EQ(figures.p99_wait, 0.198);
}

TEST(Starve, EveryFeederDoesTheSameWork) {
  const std::unique_ptr<Consumer> consumer = make_consumer(Device::cpu());
  const Case work{"count", "", 0, [](std::int64_t index) { return Tensor::scalar(index); }};
  for (const std::string& name : feeder_names(Device::cpu())) {
    const std::unique_ptr<Feeder> feeder = make_feeder(name, work, *consumer);
    std::set<std::int64_t> seen;
    for (int i = 0; i < 100; ++i) seen.insert(feeder->next().item<std::int64_t>());
    EXPECT_EQ(seen.size(), 100) << name;
  }
}

TEST(Starve, NamesStayText) {
  const std::string name = "</pre><script>\"&\\";
  Measurement measured{.length = 1, .gaps = {{0.5, 0.25}}, .explanation = name};
  const Report report{name, 2, {{name, name, 0.01, {{name, measured}}}}};
  EXPECT_THAT(as_html(report), Not(HasSubstr("<script")));
  EXPECT_THAT(as_html(report), HasSubstr("<pre>&lt;/pre&gt;&lt;script&gt;&quot;&amp;\\</pre>"));
  EXPECT_THAT(as_json(report), HasSubstr(R"("explanation": "</pre><script>\u0022&\u005c")"));
  EXPECT_THAT(as_html(report), HasSubstr("V100h1V0h1")) << "the gap begins";
}

}  // namespace
}  // namespace headrace::testing
