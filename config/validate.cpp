#include "config/validate.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/disk_array.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/arrays/array_name.hpp"
#include "formats/box_table.hpp"

namespace aortc {
namespace {

constexpr double kLargestNumber = std::numeric_limits<float>::max();
constexpr std::string_view kDigits = "0123456789";

// The comparisons are written so that NaN fails them.
bool fits(const KeySpec& spec, double number) {
  return number >= spec.min && number <= spec.max && (!wants_whole(spec) || number == std::floor(number));
}

std::string number_expectation(const KeySpec& spec) {
  const std::string_view noun = wants_whole(spec) ? "whole number" : "number";
  if (spec.min == spec.max) return fmt::format("{}", spec.min);
  if (spec.min == -kLargestNumber) return fmt::format("a finite {} within float32's range", noun);
  if (spec.max == kLargestNumber) {
    return spec.min == kAboveZero ? "a finite number above 0"
                                  : fmt::format("a finite number of {} or more", spec.min);
  }
  if (spec.min == kAboveZero) return fmt::format("a number above 0 and up to {}", spec.max);
  return fmt::format("a {} from {} to {}", noun, spec.min, spec.max);
}

struct Describe {
  std::string operator()(bool flag) const { return flag ? "true" : "false"; }
  std::string operator()(double number) const { return fmt::format("{}", number); }
  std::string operator()(const std::string& text) const { return excerpt(text); }
  std::string operator()(const Array& array) const { return describe(array); }
  template <class Item>
  std::string operator()(const std::vector<Item>& list) const {
    return list.empty() ? "an empty list" : fmt::format("a list of {}", list.size());
  }
};

[[noreturn]] void refuse_value(const Target& target, const Value& value) {
  target.refuse(std::visit(Describe{}, value));
}

[[noreturn]] void refuse_item(const Target& target, std::string_view found, std::string_view index) {
  throw InputError(
      target.origin, target.key,
      fmt::format("found {} at index {}, expected {}", found, index, number_expectation(target.spec)));
}

void check_each(const Target& target, std::span<const size_t> shape, std::span<const double> numbers) {
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (!fits(target.spec, numbers[i])) refuse_item(target, Describe{}(numbers[i]), index_text(shape, i));
  }
}

template <class Wanted>
Wanted& as(const Target& target, Value& value) {
  auto* wanted = std::get_if<Wanted>(&value);
  if (wanted == nullptr) refuse_value(target, value);
  return *wanted;
}

bool is_empty_list(const Value& value) {
  if (const auto* array = std::get_if<Array>(&value)) return array->values.empty();
  if (const auto* texts = std::get_if<std::vector<std::string>>(&value)) return texts->empty();
  const auto* numbers = std::get_if<std::vector<double>>(&value);
  return numbers != nullptr && numbers->empty();
}

double checked_number(const Target& target, Value& value) {
  const double number = as<double>(target, value);
  if (!fits(target.spec, number)) refuse_value(target, value);
  return number;
}

std::vector<double> checked_numbers(const Target& target, Value& value) {
  const bool is_pair = target.spec.kind == Kind::pair;
  std::vector<double> numbers;
  if (std::holds_alternative<double>(value)) {
    numbers.assign(is_pair ? 2 : 1, checked_number(target, value));
  } else if (const auto* array = std::get_if<Array>(&value)) {
    if (std::ranges::count(array->shape, array->values.size()) == 0) refuse_value(target, value);
    numbers.assign(array->values.begin(), array->values.end());
  } else if (!is_empty_list(value)) {
    numbers = as<std::vector<double>>(target, value);
  }
  if (is_pair && numbers.size() != 2) refuse_value(target, value);
  check_each(target, std::array{numbers.size()}, numbers);
  return numbers;
}

const std::string& checked_text(const Target& target, const std::string& text) {
  const auto is_control = [](unsigned char c) { return c < 0x20 || c == 0x7f; };
  if (text.empty() || std::ranges::any_of(text, is_control)) target.refuse(excerpt(text));
  return text;
}

std::vector<std::string> checked_texts(const Target& target, Value& value) {
  if (is_empty_list(value)) return {};
  if (const auto* text = std::get_if<std::string>(&value)) return {checked_text(target, *text)};
  for (const std::string& text : as<std::vector<std::string>>(target, value)) checked_text(target, text);
  return as<std::vector<std::string>>(target, value);
}

Value checked_scalar(const Target& target, Value& value) {
  if (const bool* flag = std::get_if<bool>(&value)) return std::string(*flag ? "true" : "false");
  if (std::holds_alternative<double>(value)) return checked_number(target, value);
  return checked_text(target, as<std::string>(target, value));
}

std::string checked_choice(const Target& target, const std::string& word) {
  std::string choice = lower_case(word);
  if (std::ranges::count(split(target.spec.choices, '|'), choice) == 0) target.refuse(excerpt(word));
  return choice;
}

std::string checked_name(const Target& target, const std::string& name) {
  const bool of_file = target.spec.of_file;
  const std::string allowed = std::string(kNameCharacters) + (of_file ? "." : "");
  if (name.empty() || name.size() > (of_file ? kMaxStreamNameLength : kMaxNameLength) ||
      name.starts_with('.') || name.find_first_not_of(allowed) != std::string::npos) {
    target.refuse(excerpt(name));
  }
  return name;
}

std::string absolute_path(const Target& target, const std::string& text,
                          const std::filesystem::path& directory) {
  if (text.starts_with('/') || text.starts_with("~/")) return with_home_folder(text).string();
  // With the directory's links resolved, a leading ".." folds away as the kernel would follow it.
  std::error_code error;
  const std::filesystem::path base = std::filesystem::canonical(directory, error);
  if (error) {
    throw InputError(target.origin, target.key,
                     fmt::format("cannot resolve {}: {}", excerpt(text), error.message()));
  }
  return text == "." ? base.string() : (base / text).lexically_normal().string();
}

bool is_host_and_port(std::string_view address) {
  const size_t colon = address.rfind(':');
  if (colon == 0 || colon == std::string_view::npos || address.find(' ') != std::string_view::npos)
    return false;
  const std::string_view port = address.substr(colon + 1);
  return port == "*" || (port.find_first_not_of(kDigits) == std::string_view::npos &&
                         parse_number(port).value_or(kLargestNumber) <= 65535);
}

std::string checked_endpoint(const Target& target, const std::string& text,
                             const std::filesystem::path& directory) {
  const size_t mark = checked_text(target, text).find("://");
  if (mark == std::string::npos || mark + 3 == text.size()) target.refuse(excerpt(text));
  const std::string scheme = text.substr(0, mark);
  const std::string address = text.substr(mark + 3);
  // '@' starts a name in Linux's abstract namespace, which is not a path.
  if (scheme == "ipc")
    return address.starts_with('@') ? text : "ipc://" + absolute_path(target, address, directory);
  if (scheme != "inproc" && (scheme != "tcp" || !is_host_and_port(address))) target.refuse(excerpt(text));
  return text;
}

Array as_array(const Target& target, Value& value) {
  if (is_empty_list(value)) target.refuse("an empty list");
  if (const auto* numbers = std::get_if<std::vector<double>>(&value)) {
    return rounded_array(target, {numbers->size()}, *numbers);
  }
  Array array = std::move(as<Array>(target, value));
  const size_t count = std::accumulate(array.shape.begin(), array.shape.end(), size_t{1}, std::multiplies{});
  if (array.shape.empty() || count != array.values.size()) {
    target.refuse(fmt::format("{} values for {}", array.values.size(), describe(array)));
  }
  return array;
}

Value checked_array(const Target& target, Value& value) {
  if (std::holds_alternative<double>(value)) return checked_number(target, value);
  Array array = as_array(target, value);
  if (target.spec.has_unused_cells) return array;
  for_each_piece(array, [&](size_t first, std::span<const float> piece) {
    check_range(target, array, first, piece.size());
  });
  return array;
}

Array checked_boxes(const Target& target, Value& value) {
  Array boxes = as_array(target, value);
  constexpr size_t kColumns = kBoxColumns.size();
  if (boxes.shape.size() == 1 && boxes.shape[0] % kColumns == 0)
    boxes.shape = {boxes.shape[0] / kColumns, kColumns};
  if (boxes.shape.size() != 2 || boxes.shape[1] != kColumns) target.refuse(describe(boxes));
  if (boxes.shape[0] > kMaxBoxes) {
    throw InputError(target.origin, target.key,
                     fmt::format("found {} boxes, expected at most {}", boxes.shape[0], kMaxBoxes));
  }
  for (size_t i = 0; i < boxes.values.size(); ++i) {
    const BoxColumn& column = kBoxColumns[i % kColumns];
    if (column.accepts(boxes.values[i])) continue;
    throw InputError(target.origin, target.key,
                     fmt::format("found {} as {} of box {}, expected {}", boxes.values[i], column.name,
                                 i / kColumns, column.expectation()));
  }
  return boxes;
}

std::string kind_expectation(const KeySpec& spec) {
  switch (spec.kind) {
    case Kind::flag:
      return "true or false";
    case Kind::integer:
    case Kind::number:
      return number_expectation(spec);
    case Kind::choice:
      return fmt::format("{}", fmt::join(split(spec.choices, '|'), " or "));
    case Kind::name:
      if (spec.of_file) {
        return fmt::format("a file's name of up to {} letters, digits, '_', '-' and, after the first, '.'",
                           kMaxStreamNameLength);
      }
      return fmt::format("a name of up to {} letters, digits, '_' and '-'", kMaxNameLength);
    case Kind::text:
      return "a text";
    case Kind::scalar:
      return "a number or a text";
    case Kind::path:
      return "a path";
    case Kind::endpoint:
      return "ipc://PATH or tcp://HOST:PORT";
    case Kind::pair:
      return number_expectation(spec) + ", or two as [x, y]";
    case Kind::integers:
      return "a list, each " + number_expectation(spec);
    case Kind::texts:
      return "a list of texts";
    case Kind::array:
      return number_expectation(spec) + ", a list of them or a file";
    case Kind::box_table:
      return "a CSV file, a list of [x0, y0, width, height], or the keys grid, pitch and size";
  }
  return {};
}

}  // namespace

std::string expectation(const KeySpec& spec) {
  return kind_expectation(spec) + (spec.may_be_none ? ", or none" : "");
}

bool says_none(const KeySpec& spec, std::string_view text) {
  return spec.may_be_none && lower_case(std::string(text)) == kNone;
}

void Target::refuse(std::string_view found) const {
  throw InputError(origin, key, fmt::format("found {}, expected {}", found, expectation(spec)));
}

Value validated(const Target& target, Value value, const std::filesystem::path& directory) {
  if (const auto* text = std::get_if<std::string>(&value); text != nullptr && says_none(target.spec, *text))
    return std::string(kNone);
  switch (target.spec.kind) {
    case Kind::flag:
      return as<bool>(target, value);
    case Kind::integer:
    case Kind::number:
      return checked_number(target, value);
    case Kind::choice:
      return checked_choice(target, as<std::string>(target, value));
    case Kind::name:
      return checked_name(target, as<std::string>(target, value));
    case Kind::text:
      return checked_text(target, as<std::string>(target, value));
    case Kind::scalar:
      return checked_scalar(target, value);
    case Kind::path:
      return absolute_path(target, checked_text(target, as<std::string>(target, value)), directory);
    case Kind::endpoint:
      return checked_endpoint(target, as<std::string>(target, value), directory);
    case Kind::pair:
    case Kind::integers:
      return checked_numbers(target, value);
    case Kind::texts:
      return checked_texts(target, value);
    case Kind::array:
      return checked_array(target, value);
    case Kind::box_table:
      return checked_boxes(target, value);
  }
  refuse_value(target, value);
}

void check_range(const Target& target, const Array& array, size_t first, size_t count) {
  const size_t position =
      first + first_outside(array.values.subspan(first, count), to_float32(target.spec.min, Rounding::up),
                            to_float32(target.spec.max, Rounding::down));
  if (position == first + count) return;
  refuse_item(target, fmt::format("{}", array.values[position]),
              index_text(array.shape, position) + (array.source.empty() ? "" : " of " + array.source));
}

Array rounded_array(const Target& target, std::vector<size_t> shape, std::span<const double> numbers) {
  if (!target.spec.has_unused_cells) check_each(target, shape, numbers);
  std::vector<float> values(numbers.size());
  std::ranges::transform(numbers, values.begin(),
                         [&](double number) { return to_float32(number, target.spec.rounding); });
  return Array::from(std::move(shape), std::move(values));
}

std::string describe(const Array& array) {
  return "shape " + shape_text(array.shape) + (array.source.empty() ? "" : " in " + array.source);
}

}  // namespace aortc
