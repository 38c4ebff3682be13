#include "cli/signature.hpp"

#include <spdlog/fmt/fmt.h>

#include <fstream>

#include "base/hash.hpp"
#include "base/version.hpp"
#include "formats/box_table.hpp"

namespace aortc {
namespace {

constexpr size_t kHeadBytes = 2880;  // one block of a FITS header

FitsCard command_card(std::string_view command) {
  constexpr std::string_view kCalibrate = "calibrate ";
  if (command.starts_with(kCalibrate))
    return {"STEP", std::string(command.substr(kCalibrate.size())), "of aortc calibrate"};
  return {"COMMAND", std::string(command), "of aortc"};
}

std::string first_bytes(const std::filesystem::path& file, size_t most) {
  std::string bytes(most, '\0');
  bytes.resize(std::ifstream(file, std::ios::binary).read(bytes.data(), std::ssize(bytes)).gcount());
  return bytes;
}

bool is_signed_table(std::string_view command, const std::filesystem::path& file) {
  std::error_code error;
  const size_t bytes = file_size(file, error), line_bytes = signed_table(command, "").size();
  if (error || bytes > kMaxCsvBytes || bytes < line_bytes) return false;
  const std::string text = first_bytes(file, bytes);
  return text == signed_table(command, text.substr(0, bytes - line_bytes));
}

}  // namespace

FitsCards signature_cards(std::string_view command) {
  return {{"CREATOR", "aortc " + program_version(), "the program"}, command_card(command)};
}

std::string signature_text(std::string_view command) { return fmt::format("<!-- aortc {} -->", command); }

std::string signed_table(std::string_view command, const std::string& table) {
  return fmt::format("{}# written by aortc {} with checksum {:016x}\n", table, command,
                     StableHash().add_bytes(std::as_bytes(std::span(table))).value());
}

bool is_signed_by(std::string_view command, const std::filesystem::path& file) {
  const std::string head = first_bytes(file, kHeadBytes);
  const auto has = [&](const std::string& mark) { return head.find(mark) != std::string::npos; };
  if (!head.starts_with("SIMPLE  =")) return has(signature_text(command)) || is_signed_table(command, file);
  const FitsCard card = command_card(command);
  return has("CREATOR = 'aortc ") &&
         has(fmt::format("{:<8}= '{:<8}'", card.key, std::get<std::string>(card.value)));
}

}  // namespace aortc
