// The secret that a page must show to give orders. It is random, and new at each start of the dashboard.
#pragma once

#include <string>
#include <string_view>

namespace aortc::dashboard {

class Token {
 public:
  Token();

  const std::string& text() const { return text_; }
  // Its time does not depend on how much of a guess is right.
  bool matches(std::string_view guess) const;

 private:
  std::string text_;
};

}  // namespace aortc::dashboard
