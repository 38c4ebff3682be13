#include "adapt/survey.hpp"

#include <spdlog/fmt/fmt.h>

#include "adapt/block_collector.hpp"
#include "adapt/law_lease.hpp"
#include "adapt/spare_cores.hpp"
#include "base/error.hpp"
#include "cli/progress.hpp"
#include "client/sample_stream.hpp"
#include "pipeline/control/adapted_law.hpp"
#include "pipeline/control/algebra.hpp"
#include "pipeline/mirror/basis.hpp"
#include "pipeline/mirror/mirror_parameters.hpp"
#include "telemetry/recording/reader.hpp"

namespace aortc::adapt {
namespace {

class Survey {
 public:
  Survey(const Settings& settings, const SurveyOptions& options)
      : model_(settings), options_(options), tuner_(model_.operators, tuner_options()) {
    follow_settings(settings);
  }

  size_t blocks() const { return blocks_; }
  size_t block_frames() const { return model_.block_frames; }

  // The settings differ from the first only in what adapt sets.
  void follow_settings(const Settings& settings) {
    laws_ = model_.running_laws(settings);
    const bool uses_probe =
        settings.has(kProbeKey) && options_.delay_frames == 0 && options_.optical_gain == 0;
    probe_sizes_ = uses_probe ? settings.vector(kProbeKey, model_.modes, "mode") : std::vector<float>();
  }

  void take(const ModalFrame& frame) {
    if (collector_.follow(frame) == nullptr) return;
    collector_.keep(probe_sizes_);
    if (collector_.frames() < model_.block_frames) return;
    const ModalBlock block = collector_.take().by_mode();
    const Series zeros = model_.plain_overlay().held_modes;
    Proposal proposal = tuner_.refit(block, {laws_, zeros, zeros});
    if (proposal.comparison.as_run == 0) return;
    // Once there is a measured plant, blocks under a guessed one would only blur the figures.
    if (!block.probe.empty() && !std::exchange(has_measured_, true)) {
      sums_ = {};
      blocks_ = 0;
    }
    sums_.add(proposal.comparison);
    ++blocks_;
    last_ = std::move(proposal);
  }

  void print() const {
    const auto count = [&](LawKind kind) { return std::ranges::count(last_.laws, kind, &ModeLaw::kind); };
    const auto source = [&](double given, std::string_view flag) {
      return has_measured_ ? "measured" : given > 0 ? "given" : fmt::format("assumed; {} gives it", flag);
    };
    const double optical_gain = mean_optical_gain(last_.plants);
    const double delay_frames = last_.plants[0].delay_frames;
    fmt::print("{} modes, {} frames; delay {:.2f} frames ({}), optical gain {:.2f} ({})\n", model_.modes,
               blocks_ * model_.block_frames, delay_frames, source(options_.delay_frames, "--delay"),
               optical_gain, source(options_.optical_gain, "--optical-gain"));
    Eigen::Index best = 0;
    const double single = sums_.single_gains.minCoeff(&best);
    const auto row = [&](std::string_view law, double sum) {
      fmt::print("{:<28}{:>16.4g}{:>12.2f}\n", law, sum / static_cast<double>(blocks_), single / sum);
    };
    fmt::print("{:<28}{:>16}{:>12}\n", "law", "sensed variance", "times less");
    row("as it ran", sums_.as_run);
    row("as configured", sums_.operators);
    row(fmt::format("best single gain, {:.3f}", trial_gains(delay_frames)[best] / optical_gain), single);
    row("a gain for each mode", sums_.best_gains);
    if (options_.tuner.fits_predictors) row("predictors", sums_.chosen);
    fmt::print("adapt would give {} modes a predictor and {} a tuned gain, and leave {} as configured\n",
               count(LawKind::predictor), count(LawKind::integrator), count(LawKind::operators));
  }

 private:
  TunerOptions tuner_options() const {
    TunerOptions options = options_.tuner;
    options.is_survey = true;
    options.guess = {options_.delay_frames > 0 ? options_.delay_frames : model_.guess.delay_frames,
                     options_.optical_gain > 0 ? options_.optical_gain : model_.guess.optical_gain};
    return options;
  }

  const LoopModel model_;
  const SurveyOptions options_;
  Tuner tuner_;
  BlockCollector collector_{model_};
  std::vector<ModeLaw> laws_;
  std::vector<float> probe_sizes_;
  Comparison sums_;
  size_t blocks_ = 0;
  bool has_measured_ = false;
  Proposal last_;
};

// A recording has no applied modes, so they come from its commands.
class ModesOfCommands {
 public:
  explicit ModesOfCommands(const Settings& settings)
      : inverse_(least_squares_inverse(configured_basis(settings))) {
    for (const MirrorParameters& mirror : compile_mirrors(settings))
      offset_.insert(offset_.end(), mirror.offset.begin(), mirror.offset.end());
  }

  size_t modes() const { return inverse_.shape[0]; }
  size_t actuators() const { return offset_.size(); }
  Eigen::VectorXf operator()(std::span<const float> commands) const {
    using Vector = Eigen::Map<const Eigen::VectorXf>;
    const Eigen::Index size = std::ssize(offset_);
    return Eigen::Map<const Eigen::MatrixXf>(inverse_.values.data(), size, static_cast<Eigen::Index>(modes()))
               .transpose() *
           (Vector(commands.data(), size) - Vector(offset_.data(), size));
  }

 private:
  Array inverse_;
  std::vector<float> offset_;
};

std::vector<float> row_of(ArrayReader& stream, size_t row, size_t width) {
  std::vector<float> values(width);
  stream.read_floats(row * width, values);
  return values;
}

bool changes_loop(const std::string& key) {
  return !key.starts_with(kAdaptedSection) &&
         (key.starts_with("controller.") || key.starts_with("reconstructor."));
}

// Surveys each stretch of a recording in which the operator's law and matrices stay the same.
class RecordingSurvey {
 public:
  RecordingSurvey(const std::filesystem::path& folder, const SurveyOptions& options)
      : recording_(folder), options_(options) {}

  void run() {
    for (const Segment& segment : recording_.manifest().segments) read(segment);
    finish_stretch();
    if (!has_printed_) {
      throw InputError(recording_.folder().string(), "",
                       fmt::format("found too few closed frames under one law, expected at least {}",
                                   survey_ ? survey_->block_frames() : 1));
    }
  }

 private:
  void read(const Segment& segment) {
    std::unique_ptr<ArrayReader> products, commands;
    const std::vector<Step> steps = recording_.frames(segment);
    Progress progress(segment.folder, steps.size());
    for (size_t row = 0; row < steps.size(); ++row, progress.advance()) {
      const Step& step = steps[row];
      if (step.closed == 0) continue;
      follow_generation(step.generation);
      if (!products) {
        products = recording_.open(segment, "modes", to_modes_->modes());
        commands = recording_.open(segment, "commands", to_modes_->actuators());
      }
      if (!products || !commands)
        throw InputError(recording_.folder().string(), "", "found no modes or no commands, expected both");
      const Eigen::VectorXf applied = (*to_modes_)(row_of(*commands, row, to_modes_->actuators()));
      survey_->take({step.frame, step.sequence, row_of(*products, row, to_modes_->modes()),
                     std::span(applied.data(), applied.size())});
    }
  }

  void follow_generation(uint64_t generation) {
    if (generation_ == generation) return;
    Settings settings = recording_.settings(generation);
    if (!generation_ || std::ranges::any_of(changed_keys(settings_, settings), changes_loop)) {
      finish_stretch();
      survey_.emplace(settings, options_);
      to_modes_.emplace(settings);
    }
    survey_->follow_settings(settings);
    settings_ = std::move(settings);
    generation_ = generation;
  }

  void finish_stretch() {
    if (!survey_ || survey_->blocks() == 0) return;
    if (std::exchange(has_printed_, true)) fmt::print("\n");
    survey_->print();
  }

  Recording recording_;
  const SurveyOptions& options_;
  std::optional<uint64_t> generation_;
  Settings settings_;
  std::optional<Survey> survey_;
  std::optional<ModesOfCommands> to_modes_;
  bool has_printed_ = false;
};

}  // namespace

void survey_loop(const LiveLoopArguments& link, const SurveyOptions& options) {
  constexpr size_t kBlocks = 3, kMostBlocks = 12;
  const LiveLoop loop(link);
  keep_off_cores(loop.settings());
  Settings settings = LawLease(loop).settings();
  // The probe of a running adapt changes with each of its blocks, which this would not follow.
  settings.erase(kAdaptedSection);
  Survey survey(settings, options);
  loop.require_state("closed", "to see what adapt would do");
  SampleStream samples(loop, {"modes", "modes.applied"});
  Progress progress("frames", kBlocks * survey.block_frames());
  for (size_t frames = 0; survey.blocks() < kBlocks; ++frames, progress.advance()) {
    if (frames > kMostBlocks * survey.block_frames())
      throw std::runtime_error("the modes have no signal, or too many frames of telemetry are lost");
    const Sample sample = samples.next();
    sample.require_state(LoopState::closed);
    survey.take(
        {sample.header.frame, sample.header.sequence, sample.arrays[0].values, sample.arrays[1].values});
  }
  survey.print();
}

void survey_recording(const std::filesystem::path& folder, const SurveyOptions& options) {
  RecordingSurvey(folder, options).run();
}

}  // namespace aortc::adapt
