#include "formats/box_table.hpp"

#include <csv.h>
#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"

namespace aortc {
namespace {

using Row = std::vector<std::string>;

// In this order of preference. A space stands for any run of spaces and tabs.
constexpr std::array kDelimiters{',', ';', '\t', '|', ' '};

// Puts one tab between columns that are aligned with blanks, since libcsv would see empty fields there.
std::string blanks_to_tabs(std::string_view line) {
  std::string tabbed;
  bool quoted = false;
  for (const char letter : trimmed(line, " \t\n")) {
    if (letter == '"') quoted = !quoted;
    if (quoted || (letter != ' ' && letter != '\t')) {
      tabbed += letter;
    } else if (!tabbed.ends_with('\t')) {
      tabbed += '\t';
    }
  }
  return tabbed + '\n';
}

// libcsv, fed a line at a time so that each row's line is known.
class RowParser {
 public:
  explicit RowParser(char delimiter) : between_blanks_(delimiter == ' ') {
    csv_init(&parser_, CSV_STRICT);
    csv_set_delim(&parser_, between_blanks_ ? '\t' : delimiter);
  }
  RowParser(const RowParser&) = delete;
  RowParser& operator=(const RowParser&) = delete;
  ~RowParser() { csv_free(&parser_); }

  // Returns false if the line has a misplaced quote.
  bool feed(std::string_view line) {
    const std::string tabbed = between_blanks_ ? blanks_to_tabs(line) : "";
    if (between_blanks_) line = tabbed;
    return csv_parse(&parser_, line.data(), line.size(), on_field, on_row, this) == line.size();
  }
  // Returns no row after a blank line, or while a quoted field continues on the next line.
  std::optional<Row> take_row() {
    if (!std::exchange(complete_, false)) return std::nullopt;
    return std::exchange(row_, {});
  }

 private:
  static void on_field(void* field, size_t bytes, void* self) {
    static_cast<RowParser*>(self)->row_.emplace_back(trimmed({static_cast<const char*>(field), bytes}));
  }
  static void on_row(int /*terminator*/, void* self) { static_cast<RowParser*>(self)->complete_ = true; }

  bool between_blanks_;
  csv_parser parser_{};
  Row row_;
  bool complete_ = false;
};

// Removes and returns the first line, with its '\n'.
std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n') + 1);
  text.remove_prefix(line.size());
  return line;
}

Row fields_of(std::string_view line, char delimiter) {
  RowParser parser(delimiter);
  return parser.feed(line) ? parser.take_row().value_or(Row{}) : Row{};
}

struct Header {
  char delimiter = ',';
  size_t line = 0;
  Row names;
  size_t known_columns = 0;
};

Header parse_header(std::string_view text, size_t line, char delimiter) {
  // numpy.savetxt writes its header as a comment.
  Header header{.delimiter = delimiter,
                .line = line,
                .names = fields_of(delimiter == ' ' ? trimmed(text, "# \t") : text, delimiter)};
  for (std::string& name : header.names) name = lower_case(trimmed(name, "# "));
  header.known_columns = std::ranges::count_if(kBoxColumns, [&](const BoxColumn& column) {
    return std::ranges::find(header.names, column.name) != header.names.end();
  });
  return header;
}

// Consumes `text` up to and including the first line that names every column: titles may come before it.
Header find_header(std::string_view& text, const std::string& file) {
  constexpr size_t kMaxTitleLines = 1000;
  Header best;
  // Spaces are tried only if nothing else gives a header, since a title may mention the columns.
  for (const auto delimiters : {std::span<const char>(kDelimiters).first(kDelimiters.size() - 1),
                                std::span<const char>(kDelimiters).last(1)}) {
    std::string_view rest = text;
    for (size_t line = 1; !rest.empty() && line <= kMaxTitleLines; ++line) {
      const std::string_view line_text = take_line(rest);
      for (const char delimiter : delimiters) {
        Header header = parse_header(line_text, line, delimiter);
        if (header.known_columns == kBoxColumns.size()) {
          text = rest;
          return header;
        }
        if (header.known_columns > best.known_columns) best = std::move(header);
      }
    }
  }
  constexpr std::string_view kExpected =
      "expected the columns x0, y0, width and height, between commas, semicolons, tabs or spaces";
  if (best.known_columns == 0) throw InputError(file, {}, fmt::format("found no header row, {}", kExpected));
  throw InputError(
      fmt::format("{}:{}", file, best.line), {},
      fmt::format("found {}, {}", excerpt(fmt::format("{}", fmt::join(best.names, ", "))), kExpected));
}

// numpy.savetxt takes its header as it is typed, so the first row may have another delimiter.
char delimiter_of_rows(std::string_view text, const Header& header) {
  while (!text.empty()) {
    const std::string_view line = take_line(text);
    if (const auto start = trimmed(line, " \t\n"); start.empty() || start.starts_with('#')) continue;
    if (fields_of(line, header.delimiter).size() != 1) break;
    for (const char delimiter : kDelimiters) {
      if (fields_of(line, delimiter).size() == header.names.size()) return delimiter;
    }
    break;
  }
  return header.delimiter;
}

class BoxRows {
 public:
  BoxRows(const Header& header, const std::string& file) : header_(header), file_(file) {
    for (size_t i = 0; i < kBoxColumns.size(); ++i) {
      const std::string_view name = kBoxColumns[i].name;
      if (std::ranges::count(header.names, name) > 1) fail(header.line, name, "repeated column");
      positions_[i] = std::ranges::find(header.names, name) - header.names.begin();
    }
  }

  void add(Row row, size_t line) {
    while (!row.empty() && row.back().empty()) row.pop_back();
    if (row.empty()) return;
    // Between spaces an empty field cannot be seen, and would shift those after it.
    if (header_.delimiter == ' ' ? row.size() != header_.names.size() : row.size() > header_.names.size()) {
      fail(line, {},
           fmt::format("found {} fields, expected the header's {}", row.size(), header_.names.size()));
    }
    if (values_.size() == kMaxBoxes * kBoxColumns.size())
      fail(line, {}, fmt::format("found more than {} boxes", kMaxBoxes));
    row.resize(header_.names.size());
    for (size_t i = 0; i < kBoxColumns.size(); ++i)
      values_.push_back(number(row[positions_[i]], kBoxColumns[i], line));
  }

  bool is_comment(std::string_view text, size_t line) const {
    text = trimmed(text, " \n");
    if (!text.starts_with('#')) return false;
    const size_t fields = std::ranges::count(text, header_.delimiter) + 1;
    if (text.starts_with("# ") || fields < kBoxColumns.size()) return true;
    // Dropping a box that starts with "#REF!" or "#3" would renumber every slope after it.
    fail(line, {},
         fmt::format("found {}, which may be a box or a comment; start a comment with '# '", excerpt(text)));
  }

  Array finish() {
    if (values_.empty()) fail(header_.line, {}, "found no boxes below the header, expected at least one");
    const size_t boxes = values_.size() / kBoxColumns.size();
    return Array::from({boxes, kBoxColumns.size()}, std::move(values_), file_);
  }

  [[noreturn]] void fail(size_t line, std::string_view column, std::string_view problem) const {
    throw InputError(fmt::format("{}:{}", file_, line), column, problem);
  }

 private:
  float number(const std::string& field, const BoxColumn& column, size_t line) const {
    std::string text = field;
    if (header_.delimiter != ',') {  // as saved where the comma is the decimal mark
      std::ranges::replace(text, ',', '.');
      if (text.size() == 5 && text[1] == '.' && text[0] != '0') {
        fail(line, column.name,
             fmt::format("found {}, which may mean thousands or decimals; write plain digits",
                         excerpt(field)));
      }
    }
    const std::optional<double> parsed = parse_number(text);
    if (!parsed || !column.accepts(*parsed)) {
      fail(line, column.name,
           fmt::format("found {}, expected {}", field.empty() ? "nothing" : excerpt(field),
                       column.expectation()));
    }
    return static_cast<float>(*parsed);
  }

  const Header& header_;
  const std::string& file_;
  std::array<size_t, kBoxColumns.size()> positions_{};
  std::vector<float> values_;
};

}  // namespace

bool BoxColumn::accepts(double number) const {
  return number >= min && number <= max && number == std::floor(number);
}

std::string BoxColumn::expectation() const { return fmt::format("a whole number from {} to {}", min, max); }

Array read_box_table(const std::filesystem::path& file) {
  const std::string name = file.string();
  const std::string contents = read_text_file(file, kMaxCsvBytes) + '\n';
  std::string_view text = contents;
  Header header = find_header(text, name);
  header.delimiter = delimiter_of_rows(text, header);
  BoxRows boxes(header, name);
  RowParser parser(header.delimiter);
  size_t row_line = 0;  // where the row being read began; 0 between rows
  for (size_t line = header.line + 1; !text.empty(); ++line) {
    const std::string_view line_text = take_line(text);
    if (row_line == 0) {
      if (trimmed(line_text, " \t\n").empty() || boxes.is_comment(line_text, line)) continue;
      row_line = line;
    }
    if (!parser.feed(line_text))
      boxes.fail(row_line, {}, "found a stray '\"', expected quotes around whole fields");
    if (std::optional<Row> row = parser.take_row()) boxes.add(std::move(*row), std::exchange(row_line, 0));
  }
  if (row_line != 0) boxes.fail(row_line, {}, "found a '\"' that is never closed");
  return boxes.finish();
}

std::string box_table_text(const Array& boxes) {
  std::string text = "x0,y0,width,height\n";
  for (size_t i = 0; i < boxes.values.size(); i += kBoxColumns.size()) {
    text += fmt::format("{}\n", fmt::join(boxes.values.subspan(i, kBoxColumns.size()), ","));
  }
  return text;
}

}  // namespace aortc
