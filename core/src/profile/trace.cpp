// A profile in the Trace Event Format. Events are written one by one, as there may be very many.
#include <array>
#include <cerrno>
#include <fstream>
#include <nlohmann/json.hpp>

#include "profile/session.h"
#include "runtime/fail.h"

namespace tare {
namespace {

using profiling::Category;
using profiling::Entry;

constexpr std::array category_names = {"op", "copy", "collective", "input", "scope", "memory"};

std::string in_quotes(const std::string& words) {
  return nlohmann::json(words).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string arguments_of(const Entry& entry) {
  if (!entry.is_kernel) return entry.category == Category::memory ? text(R"("bytes":{})", entry.bytes) : "";
  return text(R"("layer":{},"device":"{}","backward":{},"flops":{},"bytes":{})",
              in_quotes(entry.layer != nullptr ? *entry.layer : ""), entry.device,
              entry.is_backward ? "true" : "false", entry.flops, entry.bytes);
}

std::string event_of(const Entry& entry) {
  const std::string phase = entry.category == Category::memory
                                ? R"("ph":"C")"
                                : text(R"("ph":"X","dur":{:.3f})", entry.seconds * 1e6);
  return text(R"({{"name":{},"cat":"{}",{},"ts":{:.3f},"pid":1,"tid":{},"args":{{{}}}}})",
              in_quotes(*entry.name), category_names.at(static_cast<std::size_t>(entry.category)), phase,
              entry.start * 1e6, entry.track, arguments_of(entry));
}

}  // namespace

void Profile::write_trace(const std::string& path) const {
  if (timeline == nullptr)
    fail<ValueError>("write_trace: the profile is empty; get one from Profiler::stop()");
  std::ofstream file(path);
  file << R"({"traceEvents":[{"name":"process_name","ph":"M","pid":1,"args":{"name":"Tare"}})";
  for (std::size_t i = 0; i < timeline->tracks.size(); ++i) {
    file << ",\n"
         << text(R"({{"name":"thread_name","ph":"M","pid":1,"tid":{},"args":{{"name":{}}}}})", i + 1,
                 in_quotes(timeline->tracks[i]));
  }
  for (const Entry& entry : timeline->entries) file << ",\n" << event_of(entry);
  if (!(file << "]}\n").flush())
    fail<FileError>("{}: cannot write the file: {}", path, std::generic_category().message(errno));
}

}  // namespace tare
