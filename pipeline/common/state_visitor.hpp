#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>

#include "formats/message.hpp"

namespace aortc {

// Visits all that a Corrector remembers from one command to the next, to save it or to put it back. The names
// are part of the format of a recording.
class StateVisitor {
 public:
  virtual ~StateVisitor() = default;

  // Of the recording. An older one lacks the parts that came later.
  virtual uint64_t format() const noexcept { return UINT64_MAX; }

  // Whose parts follow: "controller", or "mirror" and its place.
  void enter(std::string_view owner, std::optional<size_t> place = {}) noexcept {
    owner_ = owner;
    place_ = place;
  }

  template <class T>
  void values(std::string_view name, std::span<T> values) {
    static_assert(std::is_floating_point_v<T> || std::is_same_v<T, uint32_t>);
    const DataType dtype = std::is_same_v<T, float>    ? DataType::float32
                           : std::is_same_v<T, double> ? DataType::float64
                                                       : DataType::uint32;
    if (!values.empty()) visit({owner_, place_, name}, dtype, std::as_writable_bytes(values));
  }

  // A flag, a count or a fraction, from 0 to `most`.
  template <class T>
  void number(std::string_view name, T& value, double most = 1) {
    auto wide = static_cast<double>(value);
    values(name, std::span(&wide, 1));
    if (wide >= 0 && wide <= most) {
      value = static_cast<T>(wide);
    } else {
      refuse({owner_, place_, name});
    }
  }

  void counter(std::string_view name, std::optional<uint64_t>& value) {
    const uint64_t whole = value.value_or(0);
    uint32_t words[] = {value ? 1U : 0U, static_cast<uint32_t>(whole >> 32), static_cast<uint32_t>(whole)};
    values(name, std::span<uint32_t>(words));
    value = words[0] != 0 ? std::optional(uint64_t{words[1]} << 32 | words[2]) : std::nullopt;
  }

  void require(std::string_view name, bool fits) {
    if (!fits) refuse({owner_, place_, name});
  }

 protected:
  struct Name {
    std::string_view owner;
    std::optional<size_t> place;
    std::string_view part;
  };

  virtual void visit(const Name& name, DataType dtype, std::span<std::byte> values) = 0;
  // What was put back is out of range.
  virtual void refuse(const Name& /*name*/) {}

 private:
  std::string_view owner_;
  std::optional<size_t> place_;
};

}  // namespace aortc
