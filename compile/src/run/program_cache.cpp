#include "run/program_cache.h"

#include <malloc.h>

#include <algorithm>

#include "base/environment.h"
#include "base/log.h"
#include "device/headroom.h"
#include "run/check.h"

namespace tare {
namespace {

/// The limit on the host heap that one function's programs may use. An unrolled loop produces long programs,
/// and a separate program for each length.
constexpr Bytes most_heap = 64_MiB;
/// However large its model, a Trainer needs four programs: training and validation, on full and short
/// batches.
constexpr int least_programs = 4;
/// After this many cache misses in a row with the same argument shapes, new traces are not compiled at once.
constexpr int most_misses = 8;
constexpr std::size_t most_uncompiled = 64;

Execution parse_execution(const std::string& value) {
  const std::string name = lower_case(value);
  if (name == "eager") return Execution::eager;
  if (name == "recorded") return Execution::recorded;
  if (name == "checked") return Execution::checked;
  fail<ValueError>("got '{}', expected eager, recorded or checked", value);
}

}  // namespace

std::optional<ProgramCache::Rest> ProgramCache::find_rest(const Trace& trace, const MemoryPolicy& policy,
                                                          const Skip& skip) {
  for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
    const std::optional<Shortcut>& shortcut = entry->shortcut;
    if (!shortcut || entry->program.policy() != policy) continue;
    if (auto bindings = shortcut->bind(trace, skip.mark, skip.variant)) {
      entries_.splice(entries_.begin(), entries_, entry);
      return Rest{&*entry, std::move(*bindings)};
    }
    // The other replicas have already seen some of this shortcut's exchanges, and only tracing can continue
    // from that point.
    if (this_replica() != nullptr && !this_replica()->answered.empty()) break;
  }
  return std::nullopt;
}

Tensors ProgramCache::run(Trace& trace, Rest rest) {
  const Shortcut& shortcut = rest.entry->shortcut.value();
  const DrawsUndoneOnFailure undo;
  shortcut.begin(trace, rest.bindings);
  run_compiled(*rest.entry, trace, rest.bindings);
  trace.finish();
  return shortcut.results(rest.bindings);
}

Tensors ProgramCache::run(Trace& trace, const MemoryPolicy& policy, const std::optional<Skip>& skip) {
  if (!trace.reason_to_stop().empty()) return trace.finish();
  if (Entry* entry = find_or_compile(trace, policy)) {
    const bool may_skip = skip && options_.execution != Execution::checked;
    entry->shortcut = may_skip ? Shortcut::of(trace, skip->mark, skip->variant) : std::nullopt;
    run_compiled(*entry, trace, trace.bindings());
  } else {
    trace.interpret();
  }
  return trace.finish();
}

void ProgramCache::run_compiled(Entry& entry, Trace& trace, const std::vector<Binding>& bindings) {
  try {
    options_.execution == Execution::checked ? run_both_ways(entry.program, trace, arena_)
                                             : entry.program.run(bindings, arena_);
  } catch (...) {
    trace.note_failure(entry.program.executable().written());
    throw;
  }
}

ProgramCache::Entry* ProgramCache::find_or_compile(const Trace& trace, const MemoryPolicy& policy) {
  std::vector<bool> varies;
  const auto known = std::ranges::find_if(
      entries_, [&](const Entry& entry) { return entry.program.has_key_of(trace, policy); });
  if (known != entries_.end()) {
    misses_ = 0;
    entries_.splice(entries_.begin(), entries_, known);
    if (known->program.adapt_to(trace)) return &*known;
    varies = known->program.varies();
    entries_.pop_front();
  } else if (!is_worth_compiling(trace, policy)) {
    return nullptr;
  }

  entries_.push_front({CompiledProgram(trace, policy, std::move(varies))});
  for (const Buffer& buffer : entries_.front().program.executable().program().buffers) {
    if (!buffer.device.is_cpu()) gpus_used_ |= std::uint64_t{1} << buffer.device.index;
  }
  entries_.remove_if([&, count = 0, heap = Bytes()](const Entry& each) mutable {
    heap = heap + each.program.heap_bytes();
    ++count;
    return count > options_.max_recordings || (count > least_programs && heap > most_heap);
  });
  // Planning and compiling a large step leave tens of MiB of freed heap resident, on top of the arena.
  if (entries_.front().program.heap_bytes() > 1_MiB && is_limited(Device::cpu())) malloc_trim(0);
  return &entries_.front();
}

// Compiling takes longer than running op by op, so it pays off only for a key that recurs. Under a memory
// limit every trace is compiled, because only a compiled step follows its memory plan.
bool ProgramCache::is_worth_compiling(const Trace& trace, const MemoryPolicy& policy) {
  const std::span<const std::uint64_t> call = trace.key_of_call(), key = trace.key();
  misses_ = std::ranges::equal(call, last_missed_call_) ? misses_ + 1 : 1;
  last_missed_call_.assign(call.begin(), call.end());
  if (misses_ <= most_misses || policy != MemoryPolicy() || is_limited(default_device())) return true;

  const std::size_t hash =
      std::hash<std::string_view>()({reinterpret_cast<const char*>(key.data()), key.size_bytes()});
  if (std::ranges::count(uncompiled_, hash) > 0) return true;
  uncompiled_.push_back(hash);
  if (uncompiled_.size() > most_uncompiled) uncompiled_.pop_front();
  if (!std::exchange(has_warned_, true))
    write_log(LogLevel::info,
              "the ops or shapes of a step change at every call, so it will run op by op without being "
              "compiled, which is slower");
  return false;
}

std::vector<RecordingInfo> ProgramCache::describe() {
  const std::lock_guard lock(mutex_);
  std::vector<RecordingInfo> all;
  for (const Entry& entry : entries_) all.emplace_back(entry.program.info()).replica = replica_;
  return all;
}

void ProgramCache::clear() {
  const std::lock_guard lock(mutex_);
  entries_.clear();
  misses_ = 0;
  arena_.release();
}

bool ProgramCache::let_go(Device gpu) {
  if ((gpus_used_ >> gpu.index & 1U) == 0) return true;
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return false;
  entries_.remove_if([&](const Entry& entry) {
    return std::ranges::count(entry.program.executable().program().buffers, gpu, &Buffer::device) > 0;
  });
  return true;
}

ProgramCaches::ProgramCaches(const CompileOptions& options) : options_(options) {
  if (options.max_recordings < 1)
    fail<ValueError>("compile: got max_recordings of {}, expected at least 1", options.max_recordings);
  if (!options_.execution) options_.execution = environment("TARE_EXECUTION", parse_execution);
}

std::shared_ptr<ProgramCache> ProgramCaches::own() {
  return caches_.own([&] { return std::make_shared<ProgramCache>(options_); });
}

std::vector<RecordingInfo> ProgramCaches::describe() {
  std::vector<RecordingInfo> all;
  for (const auto& cache : caches_.all()) std::ranges::move(cache->describe(), std::back_inserter(all));
  return all;
}

void ProgramCaches::clear() {
  for (const auto& cache : caches_.all()) cache->clear();
}

void ProgramCaches::release_arenas() {
  for (const auto& cache : caches_.all()) cache->release_arena();
}

}  // namespace tare
