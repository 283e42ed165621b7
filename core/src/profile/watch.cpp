#include "profile/watch.h"

#include <atomic>
#include <set>

#include "base/environment.h"
#include "base/log.h"
#include "device/backend.h"
#include "profile/session.h"

namespace tare {
namespace profiling {
namespace {

enum Watcher : std::uint8_t { profiler = 1, placement = 2, nvtx = 4 };

std::atomic<unsigned>& watchers() {
  static std::atomic<unsigned> all = (environment_switch("TARE_LOG_PLACEMENT", false) ? placement : 0) |
                                     (environment_switch("TARE_NVTX", false) ? nvtx : 0);
  return all;
}

bool has(unsigned some) { return (watchers().load(std::memory_order_relaxed) & some) != 0; }

bool set(Watcher one, bool on) {
  return ((on ? watchers().fetch_or(one) : watchers().fetch_and(~unsigned{one})) & one) != 0;
}

struct Shared {
  std::mutex mutex;
  std::shared_ptr<Session> session;
  std::set<std::string> placements;
};

Shared& shared() {
  static auto* one = new Shared;
  return *one;
}

std::shared_ptr<Session> current_session() {
  if (!has(profiler)) return nullptr;
  const std::lock_guard lock(shared().mutex);
  return shared().session;
}

void end_session() {
  const std::lock_guard lock(shared().mutex);
  set(profiler, false);
  shared().session = nullptr;
}

void log_placement(const Op& op, const Signature& signature, OwnerTag owner) {
  std::string line = text("{}: {}(", signature.device, op.name());
  for (const TensorSpec& spec : signature.inputs)
    line += text("{}{} {}", line.ends_with('(') ? "" : ", ", spec.dtype, spec.shape);
  line += owner.layer != nullptr ? text(") in {}", *owner.layer) : ")";
  std::unique_lock lock(shared().mutex);
  if (!shared().placements.insert(line).second) return;
  lock.unlock();
  write_log(LogLevel::info, line);
}

/// Returns the total size of the tensors. A broadcast axis uses no memory, so it is not counted.
std::size_t bytes_of(const Specs& specs) {
  std::size_t total = 0;
  for (const TensorSpec& spec : specs) {
    std::size_t bytes = spec.shape.elements() > 0 ? size_of(spec.dtype) : 0;
    for (int axis = 0; axis < spec.shape.rank(); ++axis)
      bytes *= spec.strides[axis] != 0 ? spec.shape[axis] : 1;
    total += bytes;
  }
  return total;
}

}  // namespace

bool is_watched() { return has(profiler | placement | nvtx); }
bool watches_kernels() { return has(profiler | placement); }

Span::Span(Category category, std::string_view name) : entry{category, nullptr}, session_(current_session()) {
  has_range_ = has(nvtx) && gpus().driver != nullptr;
  if (session_ == nullptr && !has_range_) return;
  entry.name = intern(name);
  if (has_range_) gpus().driver->begin_range(entry.name->c_str());
  if (session_ != nullptr) entry.start = session_->now();
}

Span::Span(Category category, std::string_view name, Device device, Stream& stream, std::string_view lane)
    : Span(category, name) {
  entry.device = device;
  if (session_ == nullptr || device.is_cpu()) return;
  entry.track = session_->track_of(device, lane);
  start_ = stream.timestamp();
  stream_ = &stream;
}

Span::~Span() {
  if (has_range_) gpus().driver->end_range();
  if (session_ == nullptr) return;
  try {
    if (stream_ != nullptr) {
      session_->add_queued(entry, std::move(start_), stream_->timestamp());
    } else {
      entry.seconds = session_->now() - entry.start;
      session_->add(entry);
    }
  } catch (const DeviceError& error) {  // The device has failed, and its next use will report that.
    write_log(LogLevel::debug, error.what());
  }
}

void run_watched(const Op& op, const Signature& signature, OwnerTag owner, const Kernel& kernel,
                 const Launch& launch) {
  if (has(placement)) log_placement(op, signature, owner);
  Backend& device = backend(signature.device);
  if (const auto session = current_session())
    session->note_level(signature.device, Session::Level::live, device.allocator().stats().live.count());
  const Category category = op.traits().is_collective     ? Category::collective
                            : op.traits().crosses_devices ? Category::copy
                                                          : Category::op;
  const double flops = op.flops(signature);
  Span span(category, op.name(), signature.device, device.stream(), "ops");
  span.entry.is_kernel = true;
  span.entry.layer = owner.layer;
  span.entry.is_backward = owner.kind == memory::Kind::gradient;
  span.entry.flops = flops;
  span.entry.bytes = bytes_of(signature.inputs) + bytes_of(signature.outputs);
  device.run(kernel, launch);
}

void note_arena_use(Device device, std::size_t bytes) {
  if (const auto session = current_session()) session->note_level(device, Session::Level::arena, bytes);
}

}  // namespace profiling

Profiler::Profiler(const ProfilerOptions& options)
    : session_(std::make_shared<profiling::Session>(options.max_events)) {
  const std::lock_guard lock(profiling::shared().mutex);
  if (set(profiling::profiler, true)) fail<ValueError>("Profiler: another is running; stop() that one first");
  profiling::shared().session = session_;
}

Profiler::~Profiler() {
  if (session_ != nullptr) profiling::end_session();
}

Profile Profiler::stop() {
  if (session_ == nullptr) fail<ValueError>("Profiler: this profiler has been stopped already");
  profiling::end_session();
  return std::exchange(session_, nullptr)->finish();
}

bool Profiler::active() { return has(profiling::profiler); }

ProfileScope::ProfileScope(std::string_view name) {
  if (profiling::is_watched()) span_ = std::make_unique<profiling::Span>(profiling::Category::scope, name);
}

ProfileScope::~ProfileScope() = default;

bool set_placement_log(bool on) {
  const std::lock_guard lock(profiling::shared().mutex);
  profiling::shared().placements.clear();
  return set(profiling::placement, on);
}

bool set_nvtx_ranges(bool on) { return set(profiling::nvtx, on); }

}  // namespace tare
