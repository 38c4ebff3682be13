#include "formats/arrays/text_table.hpp"

#include <csv.h>
#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"

namespace aortc {
namespace {

constexpr std::string_view kFieldBreaks = " \t,;|\"";
constexpr std::string_view kDecimalDigits = "0123456789";

// Removes and returns the first word, which is empty if none is left.
std::string_view take_word(std::string_view& text, std::string_view breaks) {
  text.remove_prefix(std::min(text.find_first_not_of(breaks), text.size()));
  const std::string_view word = text.substr(0, text.find_first_of(breaks));
  text.remove_prefix(word.size());
  return word;
}

// A spreadsheet's error, such as #N/A, stands for a missing value and must not pass for a comment.
std::string_view without_comment(std::string_view line) {
  if (line.starts_with('%')) return {};
  const size_t mark = line.find('#');
  if (mark == std::string_view::npos) return line;
  for (const char* error : {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"}) {
    if (line.substr(mark).starts_with(error)) return line;
  }
  return trimmed(line.substr(0, mark));
}

// Also takes Fortran's 1.5D-3, a typeset minus sign and a decimal comma.
std::optional<double> parse_field(std::string_view field) {
  if (const auto number = parse_number(field)) return number;
  constexpr size_t kLongestField = 400;
  constexpr std::string_view kMinusSign = "\u2212";
  if (field.size() > kLongestField) return std::nullopt;
  std::string plain(field);
  if (plain.starts_with(kMinusSign)) plain.replace(0, kMinusSign.size(), "-");
  for (char& c : plain) c = c == ',' ? '.' : c == 'D' || c == 'd' ? 'e' : c;
  return parse_number(plain);
}

// Only a line that is mostly words is a title, so that a mistyped first row is refused and not skipped.
bool is_title(std::string_view line) {
  constexpr size_t kMostWordsJudged = 100;
  size_t words = 0, numbers = 0;
  for (size_t at = 0; at < kMostWordsJudged; ++at) {
    const std::string_view word = take_word(line, kFieldBreaks);
    if (word.empty()) break;
    const bool is_number = parse_field(word).has_value();
    if (at == 0 && (is_number || word.starts_with('#'))) return false;
    if (is_number) ++numbers;
    if (!is_number && word.find_first_of("0123456789+-.") != 0) ++words;
  }
  return words > 0 && words >= numbers;
}

// Whether the comma could be one between thousands, as in 1,234.
bool may_group_thousands(std::string_view field) {
  if (field.find_first_of("+-") == 0) field.remove_prefix(1);
  const size_t comma = field.find(',');
  return comma >= 1 && comma <= 3 && field[0] != '0' && field.size() == comma + 4 &&
         field.find_first_not_of(kDecimalDigits, comma + 1) == std::string_view::npos;
}

class TableParser {
 public:
  TableParser(const std::string& file, const std::function<void(double)>& take) : file_(file), take_(take) {
    csv_init(&csv_, CSV_STRICT | CSV_STRICT_FINI);
  }
  TableParser(const TableParser&) = delete;
  TableParser& operator=(const TableParser&) = delete;
  ~TableParser() { csv_free(&csv_); }

  std::optional<TextTable> parse(std::string_view text) {
    constexpr size_t kMostTitleLines = 1000;
    size_t last_title_line = 0;
    for (size_t titles = 0; !text.empty() && titles <= kMostTitleLines;) {
      const std::string_view whole = text.substr(0, text.find('\n'));
      text.remove_prefix(std::min(whole.size() + 1, text.size()));
      ++line_;
      const std::string_view line = without_comment(trimmed(whole));
      if (line.find_first_not_of(kFieldBreaks) == std::string_view::npos) continue;
      if (rows_ == 0 && is_title(line)) {
        ++titles;
        last_title_line = line_;
      } else {
        add_row(line);
      }
    }
    if (rows_ == 0) return std::nullopt;
    check_decimal_marks();
    return TextTable{rows_ == 1 || columns_ == 1 ? ArrayShape{rows_ * columns_} : ArrayShape{rows_, columns_},
                     last_title_line};
  }

 private:
  struct Example {
    size_t line;
    std::string field;
  };

  [[noreturn]] void refuse(size_t line, const std::string& problem) const {
    throw InputError(fmt::format("{}:{}", file_, line), {}, problem);
  }

  void add_row(std::string_view line) {
    if (rows_ == 0) {
      // The comma comes last, since beside any of the others it is a decimal mark.
      for (const char delimiter : {';', '|', '\t', ','}) {
        const bool is_padding = delimiter == '\t' && line.find(",\t") != std::string_view::npos;
        if (delimiter_ == ' ' && line.find(delimiter) != std::string_view::npos && !is_padding)
          delimiter_ = delimiter;
      }
    }
    fields_ = gaps_ = 0;
    if (delimiter_ == ' ') {
      for (auto word = take_word(line, " \t"); !word.empty(); word = take_word(line, " \t"))
        add_field(trimmed(word, "\""));
    } else {
      add_delimited_fields(line);
    }
    if (rows_++ == 0) columns_ = fields_;
    if (fields_ != columns_ || fields_ == 0)
      refuse(line_, fmt::format("found {} number(s), expected {} as in the first row", fields_, columns_));
  }

  void add_delimited_fields(std::string_view line) {
    // An exception must not unwind through libcsv.
    const auto on_field = [](void* field, size_t bytes, void* self) {
      auto& parser = *static_cast<TableParser*>(self);
      try {
        if (!parser.failure_) parser.add_field(trimmed({static_cast<const char*>(field), bytes}));
      } catch (...) {
        parser.failure_ = std::current_exception();
      }
    };
    csv_set_delim(&csv_, delimiter_);
    const bool is_sound =
        csv_parse(&csv_, line.data(), line.size(), on_field, nullptr, this) == line.size() &&
        csv_fini(&csv_, on_field, nullptr, this) == 0;
    if (failure_) std::rethrow_exception(failure_);
    if (!is_sound) refuse(line_, "found a misplaced quote, expected numbers");
  }

  void add_field(std::string_view field) {
    if (field.empty()) return static_cast<void>(++gaps_);  // harmless at the end of a row
    const auto number = parse_field(field);
    if (gaps_ > 0 || !number) {
      refuse(line_, fmt::format("found {} in column {}, expected a number",
                                gaps_ > 0 ? "nothing" : excerpt(field), fields_ + 1));
    }
    if (field.find(',') != std::string_view::npos) {
      if (!comma_) comma_ = {line_, std::string(field)};
      commas_are_decimal_ = commas_are_decimal_ || (delimiter_ != ',' && !may_group_thousands(field));
    }
    has_point_ = has_point_ || field.find('.') != std::string_view::npos;
    ++fields_;
    take_(*number);
  }

  void check_decimal_marks() const {
    if (!comma_ || (commas_are_decimal_ && !has_point_)) return;
    refuse(comma_->line, fmt::format("found {}, whose comma may or may not be a decimal mark; expected "
                                     "decimal points, and no mark between thousands",
                                     excerpt(comma_->field)));
  }

  const std::string& file_;
  const std::function<void(double)>& take_;
  csv_parser csv_{};
  std::exception_ptr failure_;
  char delimiter_ = ' ';  // a space stands for any run of blanks
  size_t line_ = 0, rows_ = 0, columns_ = 0;
  size_t fields_ = 0, gaps_ = 0;  // in this row
  std::optional<Example> comma_;  // the first number that has one
  bool commas_are_decimal_ = false, has_point_ = false;
};

}  // namespace

std::optional<TextTable> parse_text_table(std::string_view text, const std::string& file,
                                          const std::function<void(double)>& take) {
  return TableParser(file, take).parse(text);
}

}  // namespace aortc
