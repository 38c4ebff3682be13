// A lock-free mailbox with one slot, for a request to the loop thread and its answer. One asking thread polls
// for the answer; the loop thread never waits.
#pragma once

#include <atomic>
#include <chrono>
#include <optional>
#include <thread>

namespace aortc {

template <class Question, class Answer>
class Mailbox {
 public:
  // Posts the question and calls `wake`. If `give_up()` turns true before the loop takes the question, this
  // withdraws it and returns nothing.
  template <class Wake, class GiveUp>
  std::optional<Answer> ask(const Question& question, Wake wake, GiveUp give_up) {
    question_ = question;
    stage_.store(Stage::asked);  // publishes the question
    wake();
    // Polling spares the loop thread a system call.
    while (stage_.load() != Stage::answered) {
      Stage asked = Stage::asked;
      if (give_up() && stage_.compare_exchange_strong(asked, Stage::empty)) return std::nullopt;
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
    stage_.store(Stage::empty);
    return answer_;
  }

  bool asked() const noexcept { return stage_.load(std::memory_order_relaxed) == Stage::asked; }

  template <class Respond>
  void answer(Respond respond) noexcept {
    Stage asked = Stage::asked;
    if (!this->asked() || !stage_.compare_exchange_strong(asked, Stage::taken)) return;
    answer_ = respond(question_);
    stage_.store(Stage::answered);  // publishes the answer, and all that the loop did to give it
  }

 private:
  enum class Stage { empty, asked, taken, answered };
  alignas(64) std::atomic<Stage> stage_{Stage::empty};
  Question question_{};
  Answer answer_{};
};

}  // namespace aortc
