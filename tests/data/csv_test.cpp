#include <sstream>

#include "support/expect.h"
#include "support/files.h"
#include "support/log.h"

namespace tare::test {
namespace {

using data::ColumnKind;
using data::Missing;
using Texts = std::vector<std::string>;

/// Formats the rows as "a=1 b=x|a=2 b=y", with targets after a '>'.
std::string printed(const data::Dataset& rows) {
  std::ostringstream out;
  out.precision(12);
  const auto print = [&](const Fields& fields) {
    const char* space = "";
    for (const auto& [name, tensor] : fields) {
      if (!name.empty()) out << std::exchange(space, " ") << name << '=';
      if (tensor.dtype() == uint8) {
        out << data::to_text(tensor);
        continue;
      }
      for (const double value : values(tensor))
        out << (name.empty() ? std::exchange(space, " ") : "") << value;
    }
  };
  const char* bar = "";
  for (const data::Sample& row : rows) {
    out << std::exchange(bar, "|");
    print(row.inputs);
    if (!row.targets.empty()) out << '>';
    print(row.targets);
  }
  return out.str();
}

struct Csv : testing::Test {
  data::Dataset rows(const std::string& content, const data::CsvOptions& options = {}) const {
    return data::csv(folder.write("file", content), options);
  }
  std::string read(const std::string& content, const data::CsvOptions& options = {}) const {
    return printed(rows(content, options));
  }
  data::Table describe(const std::string& content, const data::CsvOptions& options = {}) const {
    return data::describe_csv(folder.write("file", content), options);
  }

  Folder folder;
  Log log;
};

TEST_F(Csv, DescribesColumns) {
  std::string content = "file,size,label,none\n";
  for (int i = 0; i < 30; ++i)
    content += std::to_string(i) + ".wav," + (i < 2 ? "NA" : "1.5") + (i < 9 ? ",dog,\n" : ",cat,\n");
  const data::Table table = describe(content);
  EXPECT_EQ(table.rows, 30);
  EXPECT_TRUE(table.header);
  EXPECT_EQ(table["file"].kind, ColumnKind::text);
  EXPECT_EQ(table["size"].kind, ColumnKind::numeric);
  EXPECT_EQ(table["size"].missing, 2);
  EXPECT_EQ(table["Label"].categories.words(), (Texts{"cat", "dog"}));
  EXPECT_EQ(table["none"].missing, 30);
  EXPECT_EQ(describe(content, {.categorical = {"file"}})["file"].categories.size(), 30);
  EXPECT_ERROR(table["age"], ValueError, "'age'", "'file', 'size'");
  EXPECT_ERROR(rows(content, {.packed = true}), FileError, "'file' is text", "`drop`");
}

TEST_F(Csv, ColumnsAreChosenNamedOrPacked) {
  const std::string content = "Body Mass,kind,n\n0.5,y,3\n-2,x,4\n";
  EXPECT_EQ(read(content), "Body Mass=0.5 kind=1 n=3|Body Mass=-2 kind=0 n=4");
  EXPECT_EQ(read(content, {.inputs = {"kind", "body_mass"}, .targets = {"n"}, .text = {"kind"}}),
            "kind=y body_mass=0.5>n=3|kind=x body_mass=-2>n=4");
  EXPECT_EQ(read(content, {.targets = {"n"}, .packed = true}), "0.5 0 1>3|-2 1 0>4");
  EXPECT_EQ(read(content, {.targets = {"kind"}, .drop = {"n"}, .packed = true}), "0.5>1|-2>0");

  const data::Batch numbers =
      *rows(content, {.targets = {"n"}, .packed = true, .dtype = float64}).batch(2).begin();
  EXPECT_EQ(Tensor(numbers.inputs).dtype(), float64);
  EXPECT_EQ(Tensor(numbers.targets).shape(), (Shape{2, 1}));
  const data::Batch labels =
      *rows(content, {.targets = {"n"}, .packed = true, .integer = {"n"}}).batch(2).begin();
  EXPECT_EQ(Tensor(labels.inputs).dtype(), float32);
  EXPECT_EQ(Tensor(labels.targets).dtype(), int64);
  EXPECT_EQ(Tensor(labels.targets).shape(), Shape{2});

  EXPECT_ERROR(read(content, {.targets = {"m"}}), FileError, "no column 'm'", "`targets`", "'kind', 'n'");
  EXPECT_ERROR(read(content, {.targets = {"n"}, .drop = {"N"}}), ValueError, "`targets`", "`drop`");
  EXPECT_ERROR(read(content, {.dtype = int32}), TypeError, "int32");
}

TEST_F(Csv, FilesAsPeopleSaveThemGiveTheSameRows) {
  for (const char* content : {
           "x,town,y\n1.5,Åby,-2\n1000,Berg,0.25\n",
           "\uFEFFx,town,y\r\n1.5,Åby,-2\r\n1e3,Berg,.25",
           "x;town;y\r1,5;Åby;-2\r1000;Berg;0,25\r",
           "x\ttown\ty\n+1.5\tÅby\t\u22122\n1,000.0\tBerg\t0.25\n",
           "sep=|\nx|town|y\n1,5|Åby|-2\n1\u00A0000|Berg|0,25\n",
           "\"x\",\"town\",\"y\"\n\"1,5\",\"Åby\",\"-2\"\n\"1.000,0\", \"Berg\" ,\"0,25\"\n",
           "\n x , town, y \n\n1.5, Åby ,-2\n   \n,,\n1000,Berg,0.25\n,,\n\n",
           "Report,,\nExported,2024,\n,,\nx,town,y\n1.5,Åby,-2\n1000,Berg,0.25\n",
           "Sales, by town\n\nx;town;y\n1,5;Åby;-2\n1000;Berg;0,25\n",
           "x,town,y,,\n1.5,Åby,-2,,\n1000,Berg,0.25,,\n",
           "x,town,y\n1.5,Åby,-2,\n1000,Berg,0.25,\n",
           "# x,town,y\n1.5,Åby,-2\n1000,Berg,0.25\n",
           "x,town,y\n1.5,Åby,-2\nx,town,y\n1000,Berg,0.25\n",
       }) {
    EXPECT_EQ(read(content, {.text = {"town"}}), "x=1.5 town=Åby y=-2|x=1000 town=Berg y=0.25") << content;
    EXPECT_EQ(read(gzipped(content)), "x=1.5 town=1 y=-2|x=1000 town=0 y=0.25") << content;
  }
  EXPECT_EQ(read("  1   2\n 3 \"4\" \n", {.separator = ' '}), "1=1 2=2|1=3 2=4");
}

TEST_F(Csv, Quotes) {
  const data::CsvOptions text{.text = {"t"}};
  EXPECT_EQ(read("t,n\n\"a, \"\"b\"\"\r\n\r\nc\",1\n5\" disk,2\n\"Hi\" she said,3\n", text),
            "t=a, \"b\"\n\nc n=1|t=5\" disk n=2|t=\"Hi\" she said n=3");
  EXPECT_ERROR(read("t,n\n\"a\nb\",1\nc,2\nd\n", text), FileError, "line 5", "1 fields, expected 2");
  EXPECT_ERROR(read("t,n\na,1\n\"b,2\nc,3\n", text), FileError, "line 3", "never closed", "`quotes`");
  EXPECT_ERROR(read("t,n\na,1\n\"b,2\n\"c,3\n", text), FileError, "line 3", "line 4");
  EXPECT_EQ(read("t,n\n\"b,2\n", {.text = {"t"}, .quotes = false}), "t=\"b n=2");
}

TEST_F(Csv, HeaderIsFoundOrStated) {
  EXPECT_EQ(read("1,5;2,5\n3,5;4\n"), "1=1.5 2=2.5|1=3.5 2=4");
  EXPECT_EQ(read("# made by hand\n1,a|b\n3,c|d\n", {.names = {"n", "t"}}), "n=1 t=0|n=3 t=1");
  EXPECT_EQ(read("1,,\n4,5,6\n7,8,9\n", {.missing = Missing::fill}), "1=1 2=0 3=0|1=4 2=5 3=6|1=7 2=8 3=9");
  EXPECT_ERROR(read("Report,\n,\n1,2\n3,4\n"), FileError, "`header`", "`skip_lines`");
  EXPECT_EQ(read("Report,\n,\n1,2\n3,4\n", {.skip_lines = 1}), "1=1 2=2|1=3 2=4");
  EXPECT_EQ(read(",a\n0,5\n"), "1=0 a=5");
  EXPECT_EQ(read("a.png,cat\nb.png,cat\n", {.header = false}), "1=0 2=0|1=1 2=0");
  EXPECT_EQ(read("file,label\na.png,cat\n", {.targets = {"label"}}), "file=0>label=0");
  EXPECT_EQ(log.lines, Texts{});

  const std::string years = "land,2020,2021\nChad,5,7\n";
  EXPECT_ERROR(read(years), FileError, "line 1", "`header`");
  EXPECT_EQ(read(years, {.header = true}), "land=0 2020=5 2021=7");
  EXPECT_EQ(read(years, {.drop = {"land"}}), "2020=5 2021=7");
  EXPECT_ERROR(read("0,1,2\n0.5,1.5,7\n"), FileError, "`header`");
  EXPECT_ERROR(read("x\n1,5\n2,5\n"), FileError, "line 1", "`skip_lines`", "`separator`");
  EXPECT_EQ(read("x\n1,5\n2,5\n", {.separator = ';'}), "x=1.5|x=2.5");
  EXPECT_EQ(read("x\n1,5\n2,5\n", {.skip_lines = 1}), "1=1 2=5|1=2 2=5");
  EXPECT_ERROR(read("a,a\n1,2\n"), FileError, "two columns are named 'a'", "`names`");
  EXPECT_EQ(read("a,a\n1,2\n", {.names = {"p", "q"}}), "p=1 q=2");
  EXPECT_ERROR(read("a,b\n1,2\n", {.names = {"p"}}), FileError, "2 columns", "has 1");
}

TEST_F(Csv, DoubtfulNumbersNeedTheDecimalMark) {
  const std::string comma = "a,b\n7,0.5\n\"1,234\",2\n";
  EXPECT_ERROR(read(comma), FileError, "file, line 3, column 'a': '1,234'", "`decimal`");
  EXPECT_EQ(read(comma, {.decimal = '.'}), "a=7 b=0.5|a=1234 b=2");
  EXPECT_ERROR(read(comma, {.decimal = ','}), FileError, "line 2, column 'b': '0.5'", "`decimal`");
  EXPECT_ERROR(read("a;b\n1.250;2\n"), FileError, "'1.250'", "`decimal`");
  EXPECT_EQ(read("a;b\n1.250;2\n", {.decimal = ','}), "a=1250 b=2");
  EXPECT_EQ(read("a,b\n1.250,2\n"), "a=1.25 b=2");
  EXPECT_EQ(read("a;b\n1,250;0,5\n"), "a=1.25 b=0.5");
  EXPECT_EQ(read("a;b\n1,250;1\n1,250,000;2\n"), "a=1250 b=1|a=1250000 b=2");
  EXPECT_ERROR(read("a;b\n1,5;1\n2.5;2\n"), FileError, "line 2", "'1,5'", "line 3", "'2.5'");
}

TEST_F(Csv, StrayWordsAreErrors) {
  const std::string content = "a,b\n1,2\n3,x\n5,6\n7,8\n";
  EXPECT_ERROR(read(content), FileError, "file, line 3, column 'b': 'x' is not a number", "`missing_values`");
  EXPECT_EQ(read(content, {.drop = {"b"}}), "a=1|a=3|a=5|a=7");
  EXPECT_EQ(read(content, {.inputs = {"b"}, .categorical = {"b"}}), "b=0|b=3|b=1|b=2");
  EXPECT_EQ(read(content, {.inputs = {"b"}, .missing = Missing::nan, .missing_values = {"x"}}),
            "b=2|b=nan|b=6|b=8");
  for (const std::string value : {"$5", "5%", "5 kg", "(5)", "5-"}) {
    EXPECT_ERROR(read("a,b\n1," + value), FileError, "line 2, column 'b'", value, "unit");
  }

  const std::string totals = "a,b\nx,2\nx,3\nTotal,5\n";
  EXPECT_ERROR(read(totals), FileError, "line 4", "`skip_totals`");
  EXPECT_EQ(read(totals, {.inputs = {"b"}, .skip_totals = true}), "b=2|b=3");
  EXPECT_EQ(read(totals, {.inputs = {"b"}, .skip_totals = false}), "b=2|b=3|b=5");
}

TEST_F(Csv, MissingValues) {
  const std::string content = "a,b,c\n1,x,p\nNA,,null\n";
  EXPECT_ERROR(read(content), FileError, "line 3, column 'a': 'NA'", "`missing`");
  EXPECT_EQ(read(content, {.text = {"c"}, .missing = Missing::nan}), "a=1 b=0 c=p|a=nan b=-1 c=");
  EXPECT_EQ(read(content, {.packed = true, .missing = Missing::fill, .fill = 9}), "1 1 1|9 0 0");
  EXPECT_ERROR(read(content, {.integer = {"a"}, .missing = Missing::nan}), FileError, "missing integer");
  EXPECT_EQ(read(content, {.inputs = {"a"}, .integer = {"a"}, .missing = Missing::fill, .fill = -1}),
            "a=1|a=-1");
}

TEST_F(Csv, IntegersKeepTheirDigits) {
  EXPECT_EQ(read("a\n16777216\n"), "a=16777216");
  EXPECT_ERROR(read("a\n16777217\n"), FileError, "line 2", "lose digits as float32", "float64", "`integer`");
  EXPECT_EQ(read("a\n16777217\n", {.dtype = float64}), "a=16777217");
  EXPECT_EQ(read("a\n16777217\n", {.round_integers = true}), "a=16777216");
  EXPECT_ERROR(read("a\n9007199254740993\n", {.dtype = float64}), FileError, "lose digits as float64");
  EXPECT_EQ(rows("a\n9007199254740993.0\n", {.integer = {"a"}}).begin()->inputs["a"].item<std::int64_t>(),
            9007199254740993);
  EXPECT_EQ(read("a\n2.0e+00\n", {.integer = {"a"}}), "a=2");
  EXPECT_ERROR(read("a\n2.5\n", {.integer = {"a"}}), FileError, "not a whole number");
  EXPECT_ERROR(read("a\n9223372036854775808\n", {.integer = {"a"}}), FileError, "int64");
  EXPECT_ERROR(read("a\n1e39\n"), FileError, "too large for float32");
}

TEST_F(Csv, ATestFileGetsTheTrainingFilesIds) {
  data::CsvOptions options{.packed = true};
  options.like = describe("n,kind\n1,x\n2,y\n3,z\n");
  EXPECT_EQ(read("note,KIND,n\nhello,z,7\n", options), "7 0 0 1");
  EXPECT_ERROR(read("n,kind\n7,w\n", options), FileError, "line 2, column 'kind': 'w'", "3 categories");
  EXPECT_ERROR(read("n\n7\n", options), FileError, "`like`", "'n', 'kind'");
  options.like->columns[1].categories = data::Vocabulary({"other", "x"}, {.unknown = 0});
  options.decimal = '.';
  EXPECT_EQ(read("n,kind\n7,w\n", options), "7 1 0");
  options.drop = {"kind"};
  EXPECT_EQ(read("n\n7\n", options), "7");
}

TEST_F(Csv, SeveralFilesMustAgree) {
  const std::string first = folder.write("first", "n,kind\n1,y\n");
  EXPECT_EQ(printed(data::csv({first, folder.write("second", "kind\tn\nx\t2\n")})), "n=1 kind=1|n=2 kind=0");
  EXPECT_ERROR(data::csv({first, folder.write("third", "n,sort\n3,x\n")}), FileError,
               "third: it has the columns 'n', 'sort'", "first has");
  EXPECT_ERROR(data::csv({first, folder.write("fourth", "n,kind,m\n3,x,4\n")}), FileError, "fourth");
}

TEST_F(Csv, BadRowsAreNamedAndCanBeSkipped) {
  const std::string content = "a,b\n1,2\n3,4,5\n6,x\n7,8\n9,10\n";
  const data::CsvOptions options{.numeric = {"b"}};
  EXPECT_EQ(describe(content, options).bad_rows, 2);
  EXPECT_TRUE(contains(log.lines.at(0), {"2 of the rows", "line 3"}));
  EXPECT_ERROR(read(content, options), FileError, "file, line 3", "3 fields, expected 2", "quotes");
  const data::Dataset good = rows(content, options).skip_errors();
  EXPECT_EQ(printed(good), "a=1 b=2|a=7 b=8|a=9 b=10");
  EXPECT_EQ(good.skipped(), 2);
  EXPECT_EQ(read("a,b\n1,2\n3,4,\n5,6\n"), "a=1 b=2|a=3 b=4|a=5 b=6");
  // Where the last column has gaps, the comma in 2,5 may have pushed an empty field off the end.
  EXPECT_ERROR(read("a,b,c\n1,2,3\n1,2,5,\n4,5,\n7,8,9\n"), FileError, "line 3", "4 fields");

  EXPECT_ERROR(read(""), FileError, "no rows");
  EXPECT_ERROR(read("a,b\n", {.header = true}), FileError, "no rows below the header");
  EXPECT_ERROR(read("<!DOCTYPE html>\n<p>a,b"), FileError, "web page");
  EXPECT_ERROR(read("{\"a\": 1, \"b\": 2}\n"), FileError, "JSON");
}

TEST_F(Csv, CodesThatAreOftenNumbersAreWords) {
  const data::Table table =
      describe("Ticket,Age\n100201,35\nAB 1759,38\n300450,35\nC/5 2117,22\n330877,2\nPC 17,9\n");
  EXPECT_NE(table["Ticket"].kind, ColumnKind::numeric);
  EXPECT_EQ(table.rows, 6);
  EXPECT_ERROR(rows("a,b\n1,2\n3,4\nunknown,5\n6,7\n"), FileError, "line 4", "'unknown' is not a number");
}

TEST_F(Csv, RunsOfSpacesSeparateNumbers) {
  EXPECT_EQ(read(" 0.5  18.00   2.25  0\n12.5   0.00 \t7.00  0\n 0.25  0.00   7.00  1\n", {.packed = true}),
            "0.5 18 2.25 0|12.5 0 7 0|0.25 0 7 1");
  EXPECT_EQ(read("# a b\n1.5 2\n3 4\n5 6\n", {.packed = true}), "1.5 2|3 4|5 6");
}

TEST_F(Csv, MissingValuesHaveManySpellings) {
  const data::CsvOptions filled{.packed = true, .missing = Missing::fill, .fill = -1};
  EXPECT_EQ(read("1,?,3\n2,3,4\n6,7,8\n", filled), "1 -1 3|2 3 4|6 7 8");
  EXPECT_EQ(read("a,b\n?,2\nna,3\nNONE,5\nNull,5\n1.5,6\n", filled), "-1 2|-1 3|-1 5|-1 5|1.5 6");
}

TEST_F(Csv, AFirstRowIsNeverDroppedOrTakenOnAGuess) {
  for (const auto& [content, has_header, count] :
       {std::tuple{",0,1\n0,0.5,1.5\n1,2.5,3.5\n2,4.5,5.5\n", true, 3},
        {"word,tag\nthe,DET\nword,NOUN\nis,VERB\n", true, 3},
        {"a.png,,,\nb.png,3,4,5\nc.png,7,8,9\nd.png,2,3,4\n", false, 4}}) {
    EXPECT_ERROR(describe(content), FileError, "line 1", "`header`");
    EXPECT_EQ(describe(content, {.header = has_header}).rows, count);
  }
}

TEST_F(Csv, AHeaderAboveWordsMustStandApartInEveryColumn) {
  std::string below;
  for (int i = 100; i < 200; ++i)
    below += "image" + std::to_string(i) + (i % 2 == 0 ? ".png,cat\n" : ".png,dog\n");
  EXPECT_EQ(describe("file,label\n" + below).rows, 100);
  for (const char* first : {"image001.png,bird\n", "a.png,cat\n"})
    EXPECT_ERROR(describe(first + below), FileError, "`header`");
}

TEST_F(Csv, GroupedNumbersAreReadAndCurrenciesAreNot) {
  EXPECT_EQ(read("a;b\n1 234,5;1\n2 345,5;2\n"), "a=1234.5 b=1|a=2345.5 b=2");
  EXPECT_EQ(read("a;b\n1,23,456.5;1\n"), "a=123456.5 b=1");
  EXPECT_ERROR(rows("price,x\n\"₹1,099\",1\n₹349,2\n₹199,3\n"), FileError, "line 2", "a sign or unit");
}

TEST_F(Csv, CaseMakesNoNewCategoryUnasked) {
  EXPECT_EQ(read("a,b\nTrue,1\nFalse,2\nTRUE,3\n"), "a=1 b=1|a=0 b=2|a=1 b=3");
  const std::string twins = "a,b\nÉté,1\nété,2\nhiver,3\n";
  EXPECT_ERROR(rows(twins), FileError, "'Été' and 'été'", "`categorical`");
  EXPECT_EQ(describe(twins, {.categorical = {"a"}})["a"].categories.size(), 3);
}

TEST_F(Csv, UnnamedColumnsMayBeUsedLate) {
  std::string content = "v1,v2,,,\n";
  for (int i = 0; i < 300; ++i) content += "ham,text " + std::to_string(i) + ",,,\n";
  content += "spam,one,two,three,four\n";
  const data::Table table = describe(content);
  EXPECT_EQ(table.rows, 301);
  EXPECT_EQ(table.columns.size(), 5);
  EXPECT_TRUE(read(content, {.targets = {"v1"}}).ends_with("v2=one 3=0 4=0 5=0>v1=1"));
}

TEST_F(Csv, AnotherEncodingMustBeNamed) {
  const std::string latin1 =
      "text,label\ncaf\xE9,1\nTxt \xCC\xBC"
      "1.20,0\n";
  EXPECT_ERROR(read(latin1), FileError, "line 2", "`encoding`");
  EXPECT_EQ(read(latin1, {.text = {"text"}, .encoding = "latin-1"}),
            "text=café label=1|text=Txt Ì¼1.20 label=0");
}

TEST_F(Csv, RowsOfTextMayQuoteTheSeparatorAndLineEnds) {
  const auto all =
      data::read_rows(folder.write("file", "\"a\tb\"\t\"c\nd\"\t\n\ne\tf\tg\n"), {.separator = '\t'});
  ASSERT_EQ(all.size(), 2);
  EXPECT_EQ(all[0].fields, (Texts{"a\tb", "c\nd"}));
  EXPECT_EQ(all[1].fields, (Texts{"e", "f", "g"}));
  EXPECT_EQ(all[1].line, 4);
}

}  // namespace
}  // namespace tare::test
