// A scope in which the calling thread flushes denormal numbers to 0, so that its time does not depend on the
// data.
#pragma once

#include <cstdint>

namespace aortc {

// While it lives, this thread treats denormal numbers as 0: some cores need a hundred times as long for them.
// The Guard does not use it, since its bounds must be exact.
class FlushDenormals {
 public:
  FlushDenormals() noexcept {
    if (!already()) write(before_ | kFlushing);
  }
  ~FlushDenormals() {
    if (!already()) write(before_);
  }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

 private:
#if defined(__x86_64__)
  using Word = uint32_t;
  static constexpr Word kFlushing = 0x8040;  // results, and operands
  static Word read() noexcept { return __builtin_ia32_stmxcsr(); }
  static void write(Word word) noexcept { asm volatile("ldmxcsr %0" : : "m"(word) : "memory"); }
#elif defined(__aarch64__)
  using Word = uint64_t;
  static constexpr Word kFlushing = Word{1} << 24;
  static Word read() noexcept {
    Word word = 0;
    asm volatile("mrs %0, fpcr" : "=r"(word));
    return word;
  }
  static void write(Word word) noexcept { asm volatile("msr fpcr, %0" : : "r"(word) : "memory"); }
#else
#error "the control word of this processor's floating-point unit is not known"
#endif

  bool already() const noexcept { return (before_ & kFlushing) == kFlushing; }

  const Word before_ = read();
};

}  // namespace aortc
