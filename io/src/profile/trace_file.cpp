// Writes a profile in the Trace Event Format. Each rank appears as one process.
#include <array>
#include <cerrno>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "files/files.h"
#include "profile/session.h"
#include "replica/ranks.h"

namespace tare {
namespace {

using profiling::Category;
using profiling::Entry;

constexpr std::array category_names = {"op", "copy", "collective", "input", "scope", "memory", "transfer"};

std::string in_quotes(const std::string& words) {
  return nlohmann::json(words).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string arguments_of(const Entry& entry) {
  if (entry.category == Category::transfer) return text(R"("sent_bytes":{})", entry.bytes);
  if (!entry.is_kernel) return entry.category == Category::memory ? text(R"("bytes":{})", entry.bytes) : "";
  return text(R"("layer":{},"device":"{}","backward":{},"flops":{},"bytes":{})",
              in_quotes(entry.layer != nullptr ? *entry.layer : ""), entry.device,
              entry.is_backward ? "true" : "false", entry.flops, entry.bytes);
}

std::string event_of(const Entry& entry, int process, double shift) {
  const std::string phase = entry.category == Category::memory
                                ? R"("ph":"C")"
                                : text(R"("ph":"X","dur":{:.3f})", entry.seconds * 1e6);
  return text(R"({{"name":{},"cat":"{}",{},"ts":{:.3f},"pid":{},"tid":{},"args":{{{}}}}})",
              in_quotes(*entry.name), category_names.at(static_cast<std::size_t>(entry.category)), phase,
              (entry.start + shift) * 1e6, process, entry.track, arguments_of(entry));
}

std::string events_of(const profiling::Timeline& timeline, const Ranks& ranks, double shift) {
  const int process = ranks.index() + 1;
  std::string events = text(R"({{"name":"process_name","ph":"M","pid":{},"args":{{"name":"{}"}}}})", process,
                            ranks.are_several() ? text("rank {}", ranks.index()) : "Tare");
  for (std::size_t i = 0; i < timeline.tracks.size(); ++i) {
    events += ",\n" + text(R"({{"name":"thread_name","ph":"M","pid":{},"tid":{},"args":{{"name":{}}}}})",
                           process, i + 1, in_quotes(timeline.tracks[i]));
  }
  for (const Entry& entry : timeline.entries) events += ",\n" + event_of(entry, process, shift);
  return events;
}

}  // namespace

void profiling::write_trace(const Timeline& timeline, const std::string& path, std::string_view purpose) {
  Ranks& ranks = Ranks::of_job();
  const std::vector<int> company = ranks.find_company(purpose);
  // Machines have no common clock, so the timelines are aligned on a rendezvous, which all ranks leave at
  // nearly the same moment.
  const double age = std::chrono::duration<double>(std::chrono::steady_clock::now() - timeline.start).count();
  const std::vector<std::string> ages = ranks.gather_in_company(purpose, nlohmann::json(age).dump());
  double oldest = age;
  for (const int rank : company) oldest = std::max(oldest, nlohmann::json::parse(ages[rank]).get<double>());

  // After a failed write, the writing rank must still take part in the remaining gathers, so the error is
  // thrown at the end.
  std::optional<ReplacementFile> file;
  std::exception_ptr failure;
  const auto write = [&](std::string_view part) {
    if (failure || ranks.index() != company[0] || (path.empty() && !ranks.is_chief())) return;
    try {
      (file ? *file : file.emplace(path)).write(std::as_bytes(std::span(part)));
    } catch (const FileError&) {
      failure = std::current_exception();
    }
  };
  for (const int rank : company) {  // One rank at a time, as there may be very many events.
    const std::string own = rank == ranks.index() ? events_of(timeline, ranks, oldest - age) : "";
    write(rank == company[0] ? R"({"traceEvents":[)" : ",\n");
    write(ranks.gather_in_company(purpose, own)[rank]);
  }
  write("]}\n");
  ranks.once(text("the end of {}", purpose), [&] {
    if (failure) std::rethrow_exception(failure);
    if (file) file->commit();
  });
}

void Profile::write_trace(const std::string& path) const {
  if (timeline_ == nullptr)
    fail<ValueError>("write_trace: the profile is empty; get one from Profiler::stop()");
  profiling::write_trace(*timeline_, path, "writing " + path);
}

}  // namespace tare
