#include "absl/strings/str_cat.h"
#include "tests/io/files.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;

class Csv : public ::testing::Test {
 protected:
  Dataset open(std::string_view text, const io::CsvOptions& options = {}) const {
    return io::csv(dir_.write("t.csv", text), options);
  }
  Strings read(std::string_view text, const io::CsvOptions& options = {}) const {
    return rows(open(text, options));
  }

  // The dtype that is inferred for a column of these lines.
  DType dtype_of(const std::string& cells) const {
    return first_of(open("x\n" + cells))["x"].tensor().dtype();
  }

  const TempDir dir_;
};

TEST_F(Csv, ReadsTheSameHoweverItWasSaved) {
  const char* const files[] = {
      "id,name,x\n1,Ann,0.5\n2,Bo Li,-3\n",
      "\xEF\xBB\xBFid,name,x\r\n1,Ann,0.5\r\n2,Bo Li,-3",
      "id,name,x\r1,Ann,0.5\r2,Bo Li,-3\r",
      "\n\nid,name,x\n\n1,Ann,0.5\n,,\n  \n2,Bo Li,-3\n\n",
      "id;name;x\n1;Ann;0.5\n2;Bo Li;-3\n",
      "id\tname\tx\n1\tAnn\t0.5\n2\tBo Li\t-3\n",
      "id|name|x\n1|Ann|0.5\n2|Bo Li|-3\n",
      "Sales in May\n\nid,name,x\n1,Ann,0.5\n2,Bo Li,-3\n",
      "Sales in May,,\nid,name,x\n1,Ann,0.5\n2,Bo Li,-3\n",
      " id , name,x \n1,Ann,0.5\n2,Bo Li,-3\n",
      "id, name, x\n1, Ann, 0.5\n2,\"Bo Li\", -3\n",
      "\"id\",\"name\",\"x\"\n\"1\",\"Ann\",\"0.5\"\n\"2\",\"Bo Li\",\"-3\"\n",
      "x,id,name,,\n.5,+1,Ann,,\n-3e0,2,Bo Li,,\n"};
  for (const char* file : files)
    EXPECT_THAT(read(file), ElementsAre("id=1 name=Ann x=0.5", "id=2 name=Bo Li x=-3")) << file;
}

TEST_F(Csv, KeepsWhatIsQuotedAndCountsItsLines) {
  EXPECT_THAT(read("a,b\n\"x,\n\ny\",\"say \"\"hi\"\"\"\n5\" disk,z\nshort\n"),
              ElementsAre("a=x,\n\ny b=say \"hi\"", "a=5\" disk b=z",
                          error_with("has 1 cell, but the table has 2 columns", "t.csv, line 6")));
  EXPECT_THAT(read("a\tb\n\"x\ty\n", {.quotes = false}), ElementsAre("a=\"x b=y"));
}

TEST_F(Csv, InfersOnlyWhatLosesNothing) {
  EXPECT_EQ(dtype_of("1\n-2\n"), DType::kInt64);
  EXPECT_EQ(dtype_of("1\n2.5\n"), DType::kFloat64);
  EXPECT_EQ(dtype_of("TRUE\nfalse\n"), DType::kBool);
  EXPECT_EQ(dtype_of("90210\n01234\n"), DType::kText);
  EXPECT_EQ(dtype_of("123456789012345678901\n"), DType::kText);
}

TEST_F(Csv, NeverTurnsNumbersIntoTextUnnoticed) {
  Warnings warnings;
  for (const std::string cell : {"#DIV/0!", "$1234.5", "12 %", "(5.00)"}) {
    const std::string text = "x\n1\n2\n" + cell + "\n";
    EXPECT_ERROR(open(text), "looks like numbers, but has \"" + cell);
    EXPECT_THAT(read(text, {.dtypes = {{"x", DType::kText}}}),
                ElementsAre("x=1", "x=2", "x=" + cell));
  }
  EXPECT_ERROR(open("x;y\n1\u00A0234,5;1\n0,5;2\n"), "column \"x\"");
  EXPECT_THAT(read("x\n1\n2\nPC 17599\n"), ElementsAre("x=1", "x=2", "x=PC 17599"));
  EXPECT_THAT(warnings.take(),
              ElementsAre(::testing::HasSubstr(R"("x" has numbers, but also "PC 17599")")));
}

TEST_F(Csv, NeverRetypesALateValue) {
  std::string text = "x\n";
  for (int i = 0; i < 10'000; ++i) text += "1\n";
  text += "2.5\n007\n3\n";
  EXPECT_THAT(rows(open(text).skip(10'000)),
              ElementsAre(error_with("int64, which cannot hold \"2.5\"", "dtypes", "line 10002"),
                          error_with("\"007\""), "x=3"));
  EXPECT_THAT(rows(open(text, {.dtypes = {{"x", DType::kFloat32}}}).skip(10'000)),
              ElementsAre("x=2.5", "x=7", "x=3"));
  EXPECT_THAT(read("x\n255\n256\n", {.dtypes = {{"x", DType::kUInt8}}}),
              ElementsAre("x=255", error_with("uint8")));
}

TEST_F(Csv, KeepsWholeUnits) {
  std::string text = "x\n";
  for (int i = 0; i < 10'000; ++i) text += "0.5\n";
  EXPECT_THAT(rows(open(text + "9007199254740993\n").skip(10'000)),
              ElementsAre(error_with("float64, which cannot hold")));
  EXPECT_THAT(read("x\n10.0\n1.05\n", {.dtypes = {{"x", DType::kInt64}}}),
              ElementsAre("x=10", error_with("1.05")));
}

TEST_F(Csv, WarnsOfATitleThatCouldBeAHeader) {
  Warnings warnings;
  const char* text = "tags\nAction|Drama\nComedy|Romance\nHorror|Drama\n";
  EXPECT_EQ(read(text).size(), 2);
  EXPECT_EQ(read(text, {.skip_lines = 0}).size(), 3);
  read("Sales\nid,name\n1,Ann\n2,Bo\n");
  EXPECT_THAT(warnings.take(), ElementsAre(::testing::HasSubstr("\"tags\" is taken for a title")));
}

TEST_F(Csv, FillsEmptyCellsOnlyFromDefaults) {
  const char* text = "n,s\n1,\nNA,b\n,c\n";
  EXPECT_THAT(read(text),
              ElementsAre("n=1 s=", error_with("\"n\" has no value", "defaults", "line 3"),
                          error_with("line 4")));
  EXPECT_THAT(read(text, {.defaults = {{"n", Tensor::scalar(-1)}, {"s", Tensor::scalar("?")}}}),
              ElementsAre("n=1 s=?", "n=-1 s=b", "n=-1 s=c"));
}

TEST_F(Csv, FindsColumnsByNameInEachFile) {
  const Files files = {dir_.write("a", "id,x,y\n1,2,3\n"), dir_.write("b", "Y;ID\n6;4\n")};
  EXPECT_THAT(rows(io::csv(files, {.columns = {"id", "y"}})), ElementsAre("id=1 y=3", "id=4 y=6"));
  EXPECT_THAT(rows(io::csv(files)),
              ElementsAre("id=1 x=2 y=3", error_with("no column \"x\"", "/b")));
  EXPECT_THAT(rows(io::csv(files, {.defaults = {{"x", Tensor::scalar(0)}}})),
              ElementsAre("id=1 x=2 y=3", "id=4 x=0 y=6"));
  EXPECT_ERROR(io::csv(files, {.columns = {"z"}}), R"(no column "z", only "id", "x", "y")");
}

TEST_F(Csv, RefusesToDropAColumnThatOnlyALaterFileHas) {
  const Files files = {dir_.write("a", "id,label\n1,2\n"), dir_.write("b", "id,target\n3,4\n")};
  EXPECT_THAT(rows(io::csv(files, {.defaults = {{"label", Tensor::scalar(0)}}})),
              ElementsAre("id=1 label=2", error_with("\"target\" is one more", "/b")));
  EXPECT_THAT(rows(io::csv(files, {.columns = {"id"}})), ElementsAre("id=1", "id=3"));

  const Files empty_first = {dir_.write("c", "id,label,old\n"), dir_.write("a", "id,label\n1,2\n")};
  EXPECT_THAT(rows(io::csv(empty_first)), ElementsAre("id=1 label=2"));
  const Files headless = {dir_.write("d", "1,2\n"), dir_.write("e", "3,4,\n5,6,7\n")};
  EXPECT_THAT(rows(io::csv(headless, {.header = false})),
              ElementsAre("0=1 1=2", "0=3 1=4", error_with("3 cells", "line 2")));
}

TEST_F(Csv, RefusesGivenNamesThatWouldSwapColumnsOrLoseARow) {
  EXPECT_ERROR(read("B,a\nx,y\n", {.names = {"a", "b"}}), "in another order");
  const io::CsvOptions renamed{.header = true, .names = {"a", "b"}};
  EXPECT_ERROR(read("b,a\n1,2\n", renamed), "in another order");
  EXPECT_ERROR(read(",a\n1,2\n", renamed), "in another order");
  EXPECT_THAT(read("a,a\n1,2\n", renamed), ElementsAre("a=1 b=2"));
  EXPECT_ERROR(read("# x y\ncat,dog\nant,bee\n", renamed), "could be the header");
  EXPECT_THAT(read("Sales\nx,y\n1,2\n", renamed), ElementsAre("a=1 b=2"));
}

TEST_F(Csv, RefusesGivenNamesForAFileThatDiffersFromTheFirst) {
  const Files files = {dir_.write("a", "h,w\n180,75\n"), dir_.write("b", "w,h\n60,165\n"),
                       dir_.write("c", "165,60\n170,70\n"), dir_.write("d", "cm,kg\n1,2\n")};
  EXPECT_THAT(rows(io::csv(files, {.header = true, .names = {"a", "b"}})),
              ElementsAre("a=180 b=75", error_with("in another order", "/b"),
                          error_with("give every file its header", "/c"), "a=1 b=2"));
}

TEST_F(Csv, MatchesNamesInAnyCaseOfAnyAlphabet) {
  const Files files = {dir_.write("a", "Äge,Цена\n1,2\n"),
                       dir_.write("b", "ЦЕНА,äge\u00A0\n4,3\n")};
  EXPECT_THAT(rows(io::csv(files)), ElementsAre("Äge=1 Цена=2", "Äge=3 Цена=4"));
}

TEST_F(Csv, ARepeatedHeaderIsNoRow) {
  EXPECT_THAT(
      read("q,r\r\nhi,there\r\nq,r\r\nfoo,bar\r\n"),
      ElementsAre("q=hi r=there", error_with("repeats the header", "line 3"), "q=foo r=bar"));
  EXPECT_THAT(read("\uFEFFq,r\n\uFEFFq,r\n"), ElementsAre(error_with("repeats the header")));
  EXPECT_THAT(read("q,r\n\"Q\", \"r\",\n"), ElementsAre(error_with("repeats the header")));
  EXPECT_THAT(read("Sales, 2024\nq,r\nhi,there\n", {.header = true, .names = {"q", "r"}}),
              ElementsAre(error_with("set skip_lines", "line 2"), "q=hi r=there"));
}

TEST_F(Csv, ARepeatedHeaderDoesNotMakeNumbersText) {
  EXPECT_EQ(first_of(open("id,n\n1,2\nid,n\n3,4\n"))["n"].tensor().dtype(), DType::kInt64);
}

TEST_F(Csv, SpellingsThatMatchAcrossFilesAlsoMatchWithinOne) {
  const std::pair<std::string, std::string> headers[] = {
      {"Цена,вес", "ВЕС,цена"},        {"Straße,Ort", "ORT,STRASSE"},
      {"âge,nom", "nom,a\u0302ge"},    {"first,last", "last\u00A0,first"},
      {"ύψος,βάρος", "ΒΆΡΟΣ,ΎΨΟΣ"},    {"il,sayı", "SAYI,İL"},
      {"2020,2021", "2021,2020"},      {"%,#", "#,%"},
      {"名前,都市", "\uFEFF都市,名前"}};
  for (const auto& [first, later] : headers) {
    SCOPED_TRACE(later);
    const Files files = {dir_.write("a", first + "\nx,y\n"), dir_.write("b", later + "\ny,x\n")};
    const Strings apart = rows(io::csv(files, {.header = true}));
    ASSERT_EQ(apart.size(), 2);
    EXPECT_EQ(apart[0], apart[1]);
    EXPECT_THAT(read(absl::StrCat(first, "\nx,y\n", later, "\ny,x\n"), {.header = true}),
                ElementsAre(apart[0], error_with("in another order")));
  }
}

TEST_F(Csv, NamesThatTheFirstFileTellsApartStayApart) {
  const Files files = {dir_.write("a", "id,t,T\n0,1,2\n"), dir_.write("b", "id,T\n1,20\n")};
  EXPECT_THAT(rows(io::csv(files, {.columns = {"t"}, .defaults = {{"t", Tensor::scalar(0)}}})),
              ElementsAre("t=1", "t=0"));
}

TEST_F(Csv, DataMayLookLikeAHeader) {
  EXPECT_THAT(read("word\nword\n"), ElementsAre("word=word"));
  EXPECT_THAT(read("0,1\n0,1\n1,0\n", {.header = true}),
              ElementsAre(error_with("set header to false"), "0=1 1=0"));
  EXPECT_THAT(read("0,1\n0,1\n", {.header = false, .skip_lines = 1}), ElementsAre("0=0 1=1"));
  EXPECT_ERROR(read("name,city\nAnn,Oslo\n", {.names = {"name", "town"}}), "set header to true");
  EXPECT_THAT(read("x,5\n", {.names = {"x", "y"}}), ElementsAre("x=x y=5"));
  EXPECT_THAT(read("a,b\nb,a\n", {.header = false, .names = {"a", "b"}}),
              ElementsAre("a=a b=b", "a=b b=a"));
}

TEST_F(Csv, NoRowIsReadBelowAHeaderInAnotherOrder) {
  const Files files = {dir_.write("a", "h,w\n180,75\n\n\"W\",\"H\"\n60,165\n"),
                       dir_.write("b", "w,h\n70,170\n")};
  for (const bool index : {false, true}) {
    EXPECT_THAT(rows(io::csv(files, {.read = {.index = index}})),
                ElementsAre("h=180 w=75", error_with("in another order", "line 4"), "h=170 w=70"));
  }

  const Files titled = {dir_.write("c", "h,w\n180,75\n"),
                        dir_.write("d", "Club, north\nw,h\n60,165\n")};
  EXPECT_THAT(rows(io::csv(titled, {.names = {"h", "w"}})),
              ElementsAre("h=180 w=75", error_with("line 1"), error_with("in another order")));
  EXPECT_THAT(rows(io::csv(titled, {.header = true, .names = {"a", "b"}})),
              ElementsAre("a=180 b=75", error_with("in another order", "line 2")));
}

TEST_F(Csv, NamesTheOptionThatSettlesADoubt) {
  EXPECT_ERROR(read("1,2\n3,4\n"), "set header");
  EXPECT_THAT(read("1,2\n3,4\n", {.header = false}), ElementsAre("0=1 1=2", "0=3 1=4"));
  EXPECT_THAT(read("1,2\n", {.names = {"a", "b"}}), ElementsAre("a=1 b=2"));

  EXPECT_ERROR(read("a,b;c\nx,y;z\n"), "say which with delimiter");
  EXPECT_THAT(read("a,b;c\nx,y;z\n", {.delimiter = ';'}), ElementsAre("a,b=x,y c=z"));

  EXPECT_ERROR(read("a;b\n1,5;2\n"), "set decimal");
  EXPECT_THAT(read("a;b\n1,5;2\n", {.decimal = ','}), ElementsAre("a=1.5 b=2"));

  const char* titled = "Sales, May\na,b,c\n1,2,3\n";
  EXPECT_ERROR(read(titled), "set skip_lines");
  EXPECT_THAT(read(titled, {.skip_lines = 1}), ElementsAre("a=1 b=2 c=3"));

  const char* stray = "s\tn\n\"good\t1\nbad\"\t0\nfair\t1\n";
  EXPECT_THAT(read(stray),
              ElementsAre(error_with("could be several rows; set quotes"), "n=1 s=fair"));
  EXPECT_EQ(read(stray, {.quotes = false}).size(), 3);
  EXPECT_EQ(read(stray, {.quotes = true}).size(), 2);

  EXPECT_THAT(read("a,b\n1,2\n", {.names = {"a", "b"}}), ElementsAre("a=1 b=2"));
  EXPECT_ERROR(read("Gr\xF6sse,b\n1,2\n"), "is not UTF-8");
  EXPECT_ERROR(read("PK\3\4"), "a zip file");
  EXPECT_ERROR(read("a,a\n1,2\n"), "more than one column is called \"a\"");
  EXPECT_ERROR(read(""), "the file is empty");
}

TEST_F(Csv, AMalformedRowFailsItsBatchAndNoOther) {
  const Dataset table = open("a,b\n1,x\n2,x\n3,x,y\n4,\"x\"y\n5,x\n6,x\n7,\"open\n8,x\n");
  EXPECT_THAT(rows(table.batch(2)),
              ElementsAre("a=[1 2] b=[x x]", error_with("3 cells", "line 4"), "a=[5 6] b=[x x]",
                          error_with("none closes it", "line 8")));
  const Warnings silenced;
  EXPECT_THAT(rows(table.ignore_errors().batch(3)),
              ElementsAre("a=[1 2 5] b=[x x x]", "a=[6] b=[x]"));
}

}  // namespace
}  // namespace headrace::testing
