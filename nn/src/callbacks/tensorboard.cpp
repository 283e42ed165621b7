// The TensorBoard callback.
#include <tare/core/profiler.h>
#include <tare/nn/tensorboard.h>

#include <array>
#include <cmath>
#include <ctime>

#include "base/fail.h"
#include "base/log.h"
#include "files/files.h"
#include "logs/run_file.h"
#include "model/state.h"
#include "pipeline/stage.h"
#include "profile/session.h"

namespace tare::nn {
namespace {

using Clock = std::chrono::steady_clock;

std::string date_and_time() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> words{};
  std::strftime(words.data(), words.size(), "%Y%m%d-%H%M%S", localtime_r(&now, &parts));
  return words.data();
}

/// Creates and returns a new run folder. Creating a folder is atomic, so two processes never share one.
std::string claim_folder(const std::string& log_dir, const std::string& name) {
  const std::string wanted = std::filesystem::path(log_dir) / (name.empty() ? date_and_time() : name);
  std::string folder = wanted;
  for (int number = 2; !make_folder(folder); ++number) folder = text("{}-{}", wanted, number);
  return folder;
}

void sum_up(RunRecord& run, const History& history) {
  run.last = run.lowest = run.highest = {};
  run.seconds = 0;
  for (const Timing& timing : history.timings) run.seconds += timing.seconds;
  for (const Scores& scores : history.epochs) {
    for (const auto& entry : scores.entries) {
      const auto place = [&](Scores& of) -> double& {
        const auto found =
            std::ranges::find(of.entries, entry.first, &decltype(of.entries)::value_type::first);
        return (found != of.entries.end() ? *found : of.entries.emplace_back(entry)).second;
      };
      place(run.last) = entry.second;
      place(run.lowest) = std::fmin(place(run.lowest), entry.second);
      place(run.highest) = std::fmax(place(run.highest), entry.second);
    }
  }
}

/// The callback's open files during one call of fit(). Ranks other than rank 0 only contribute to the
/// profiler's trace.
class Log {
 public:
  void begin(Fit& fit, const std::string& log_dir, const TensorBoardOptions& options) {
    options_ = options;
    if (fit.is_chief()) open(fit, log_dir);
    profile(fit.steps() + 1);
  }

  void step(Fit& fit) {
    profile(fit.steps() + 1);
    if (!writer_) return;
    if (!recorded_at_) record(fit, "unfinished");
    if (options_.update_freq == 0 || fit.steps() % options_.update_freq != 0) return;
    for (const auto& [name, value] : fit.scores().entries)
      writer_->scalar("step/" + name, value, fit.steps());
  }

  void epoch(Fit& fit) {
    if (!writer_) return;
    const std::int64_t step = fit.steps();
    for (const auto& [name, value] : fit.scores().entries) writer_->scalar(name, value, step);
    const Timing& timing = fit.history().timings.back();
    const double seconds = std::max(timing.seconds, 1e-9);
    writer_->scalar("run/epoch", static_cast<double>(fit.epochs()), step);
    if (initial_.contains("learning_rate"))
      writer_->scalar("run/learning_rate", fit.optimizer().learning_rate(), step);
    writer_->scalar("run/samples_per_second", static_cast<double>(timing.samples) / seconds, step);
    writer_->scalar("run/input_wait", timing.input_seconds / seconds, step);
    writer_->scalar("run/peak_bytes", static_cast<double>(timing.peak.count()), step);
    if (options_.histogram_freq > 0 && fit.epochs() % options_.histogram_freq == 0) {
      for (const auto& [name, parameter] : fit.model().parameters()) {
        const OwnerScope outside_the_cap(memory::Kind::data);
        if (existing_value(parameter).defined()) writer_->histogram(name, value_on_host(parameter), step);
      }
    }
    if (options_.on_epoch_end) options_.on_epoch_end(fit, *writer_);
    // Recording waits for the disk, and epochs may be very short, so do it at most once a second.
    if (!recorded_at_ || Clock::now() - *recorded_at_ > std::chrono::seconds(1)) record(fit, "unfinished");
  }

  void end(Fit& fit, const std::string& status, const std::string& error = "") {
    run_.error = error;
    if (writer_) record(fit, status);
    profile(INT64_MAX);
  }

 private:
  void open(Fit& fit, const std::string& log_dir) {
    auto& texts = fit.notes().texts;
    const std::string asked = text("{}/{}", log_dir, options_.name);
    const bool goes_on = texts["asked"] == asked && std::filesystem::exists(texts["folder"]);
    if (!goes_on) texts = {{"asked", asked}, {"folder", claim_folder(log_dir, options_.name)}};
    folder_ = texts["folder"];
    writer_.emplace(folder_);
    if (goes_on) {
      remove_abandoned_files(folder_);
      writer_->forget_after(fit.steps());
      if (std::filesystem::exists(text("{}/{}", folder_, run_file_name)))
        run_.hyperparameters = read_run(folder_).hyperparameters;
    }
    initial_ = fit.hyperparameters();
    write_log(LogLevel::info, text("Logging to {}", folder_));
  }

  void record(Fit& fit, const std::string& status) {
    if (run_.hyperparameters.empty()) {
      run_.hyperparameters = options_.hyperparameters;
      // The parameter count is known only after a step. The other values are from the start, before any
      // callback changed the learning rate.
      run_.hyperparameters.emplace("parameters", fit.hyperparameters().at("parameters"));
      run_.hyperparameters.insert(initial_.begin(), initial_.end());
      writer_->hyperparameters(run_.hyperparameters);
    }
    run_.status = status;
    run_.epochs = fit.epochs();
    run_.steps = fit.steps();
    sum_up(run_, fit.history());
    write_run(folder_, run_);
    recorded_at_ = Clock::now();
  }

  void profile(std::int64_t next_step) {
    const std::optional<StepRange>& range = options_.profile_steps;
    if (range && next_step == range->first) {
      try {
        profiler_.emplace();
      } catch (const ValueError& error) {
        write_log(LogLevel::warning, text("{} gets no profile: {}", folder_, error.what()));
      }
    }
    if (!profiler_ || next_step <= range->last) return;
    const Profile profile = profiler_->stop();
    profiler_.reset();
    if (writer_) replace_file(folder_ + "/profile.txt", to_string(profile));
    profiling::write_trace(profiling::Timeline::of(profile), writer_ ? folder_ + "/trace.json" : "",
                           "TensorBoard's trace");
  }

  TensorBoardOptions options_;
  std::string folder_;
  std::optional<SummaryWriter> writer_;
  Hyperparameters initial_;
  RunRecord run_;
  std::optional<Clock::time_point> recorded_at_;
  std::optional<Profiler> profiler_;
};

}  // namespace

TensorBoard::TensorBoard(const std::string& log_dir, const TensorBoardOptions& options)
    : Callback{"TensorBoard"} {
  if (log_dir.empty()) fail<ValueError>("TensorBoard: got an empty log_dir");
  data::require_at_least(name, "update_freq", options.update_freq, 0);
  data::require_at_least(name, "histogram_freq", options.histogram_freq, 0);
  if (const auto& range = options.profile_steps; range && (range->first < 1 || range->last < range->first))
    fail<ValueError>(
        "TensorBoard: got profile_steps of {} to {}, expected a first step of at least 1, and a last step "
        "that is not before it",
        range->first, range->last);
  on_fit_begin = [=](Fit& fit) { fit.local<Log>().begin(fit, log_dir, options); };
  on_step_end = [](Fit& fit) { fit.local<Log>().step(fit); };
  on_epoch_end = [](Fit& fit) { fit.local<Log>().epoch(fit); };
  on_fit_end = [](Fit& fit) { fit.local<Log>().end(fit, to_string(fit.history().ending)); };
  on_failure = [](Fit& fit, const std::exception& error) {
    fit.local<Log>().end(fit, "failed", error.what());
  };
}

}  // namespace tare::nn
