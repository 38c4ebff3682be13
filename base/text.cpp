#include "base/text.hpp"

#include <spdlog/fmt/fmt.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <memory>

#include "base/error.hpp"

namespace aortc {
namespace {

struct CloseFile {
  void operator()(std::FILE* stream) const { std::fclose(stream); }
};
using Stream = std::unique_ptr<std::FILE, CloseFile>;

[[noreturn]] void fail_with_errno(const std::filesystem::path& file, std::string_view action) {
  const std::string reason = std::generic_category().message(errno);
  throw InputError(file.string(), {}, fmt::format("cannot {} the file: {}", action, reason));
}

std::string with_unix_line_ends(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  char previous = 0;
  for (const char c : text) {
    if (c != '\n' || previous != '\r') result += c == '\r' ? '\n' : c;
    previous = c;
  }
  return result;
}

}  // namespace

void require_regular_file(const std::filesystem::path& file) {
  if (access(file.c_str(), R_OK) != 0) fail_with_errno(file, "read");
  std::error_code ignored;
  const auto status = std::filesystem::status(file, ignored);
  if (is_regular_file(status)) return;
  throw InputError(file.string(), {},
                   fmt::format("found {}, expected a regular file",
                               is_directory(status) ? "a directory" : "a pipe, socket or device"));
}

std::string read_text_file(const std::filesystem::path& file, size_t max_bytes) {
  require_regular_file(file);
  const Stream stream(std::fopen(file.c_str(), "rbe"));
  if (!stream) fail_with_errno(file, "read");
  std::string bytes(max_bytes + 1, '\0');
  bytes.resize(std::fread(bytes.data(), 1, bytes.size(), stream.get()));
  if (std::ferror(stream.get()) != 0) fail_with_errno(file, "read");
  if (bytes.size() > max_bytes) {
    throw InputError(file.string(), {}, fmt::format("the file is over the limit of {} MB", max_bytes >> 20));
  }
  if (bytes.find('\0') != std::string::npos) {
    throw InputError(file.string(), {}, "found binary data or UTF-16, expected text saved as UTF-8");
  }
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  std::string_view text = bytes;
  while (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  return with_unix_line_ends(text);
}

void write_new_text_file(const std::filesystem::path& file, std::string_view text) {
  const Stream stream(std::fopen(file.c_str(), "wbxe"));
  if (!stream) fail_with_errno(file, "create");
  if (std::fwrite(text.data(), 1, text.size(), stream.get()) != text.size() ||
      std::fflush(stream.get()) != 0 || fsync(fileno(stream.get())) != 0) {
    const int cause = errno;
    unlink(file.c_str());
    errno = cause;
    fail_with_errno(file, "write");
  }
}

void replace_text_file(const std::filesystem::path& file, std::string_view text) {
  const std::filesystem::path draft = fmt::format("{}.{}.part", file.string(), getpid());
  try {
    write_new_text_file(draft, text);
    std::filesystem::rename(draft, file);
  } catch (...) {
    std::error_code ignored;
    std::filesystem::remove(draft, ignored);
    throw;
  }
}

std::optional<double> parse_number(std::string_view text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  if (text.starts_with('-')) return std::nullopt;
  if (text.size() == 4 && (lower_case(text) == ".nan" || lower_case(text) == ".inf")) text.remove_prefix(1);
  double value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc{} || stop != end) return std::nullopt;
  return negative ? -value : value;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string_view trimmed(std::string_view text, std::string_view unwanted) {
  const size_t first = text.find_first_not_of(unwanted);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(unwanted) - first + 1);
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return result;
}

}  // namespace aortc
