// Implements Communicator with NCCL. Each GPU runs its collectives on a second stream, so that they overlap
// with the main stream's work.
//
// Replicas rendezvous before each launch and, if they are threads of one process, again after it. Otherwise a
// call that waits for the device, such as cudaFree, could deadlock while another replica had yet to launch
// its side of the collective.
#include "collectives/communicator.h"

#include <deque>
#include <thread>

#include "base/fail.h"
#include "base/log.h"
#include "collectives/rank.h"
#include "device/gpu.h"
#include "profile/watch.h"

namespace tare::cuda {
namespace {

struct Queued {
  std::int64_t number;
  std::string description;
  /// Recorded on the main stream before the collective, and on the second stream after it.
  std::unique_ptr<Event> reached, done;
};

struct Member {
  Member(Device device, int rank, int ranks) : gpu(Gpu::of(device)), nccl(rank, ranks) {}

  /// Drops the collectives that have completed. The caller must hold the mutex.
  void forget_finished() {
    while (!unfinished.empty() && unfinished.front().done->passed()) unfinished.pop_front();
  }

  Gpu& gpu;
  CudaStream stream{gpu.index()};
  NcclRank nccl;
  bool main_is_ahead = false;  ///< The main stream does not yet wait for the last collective.
  std::mutex mutex;            ///< Guards the members below.
  std::int64_t started = 0;
  std::deque<Queued> unfinished;
};

class Nccl final : public Communicator {
 public:
  explicit Nccl(ReplicaGroup& group) : group_(group) {
    const NcclApi& api = nccl();
    // Creating the id opens the socket that all ranks then connect to.
    const ncclResult_t result = group.ranks.is_chief() ? api.ncclGetUniqueId(&id_) : ncclSuccess;
    if (result != ncclSuccess) throw DeviceError(describe(result, "ncclGetUniqueId"));
    id_ = group.ranks.from_chief("NCCL's id", id_);
    for (const Device device : group.devices)
      members_.emplace_back(device, group.index_of(static_cast<int>(members_.size())), group.replicas());
    const OnDevice current(group.devices[0].index);
    is_aborted_ = pinned_buffer(1);
    mark_aborted(false);
  }

  ~Nccl() override {
    on_each_device([](Member& member) { member.stream.synchronize(); });
    nccl().ncclGroupStart();
    on_each_device([](Member& member) { member.nccl.begin_closing(); });
    nccl().ncclGroupEnd();  // Any failure shows in each rank's own state.
    on_each_device([](Member& member) { member.nccl.end_closing(); });
    on_each_device([&](Member& /*member*/) { is_aborted_ = nullptr; });  // Some device must be current.
  }
  Nccl(const Nccl&) = delete;
  Nccl& operator=(const Nccl&) = delete;

  void connect(int replica) override {
    const OnDevice current(members_[replica].gpu.index());
    group_.meet(replica, "the start of NCCL");
    members_[replica].nccl.connect(id_);
  }

  void start(int replica, const Collective& collective, const Operands& operands) override {
    Member& own = members_[replica];
    std::unique_ptr<Event> reached = own.gpu.stream().record();
    own.stream.wait(*reached);
    const profiling::Span span(profiling::Category::collective, collective.description,
                               Device::cuda(own.gpu.index()), own.stream, "collectives");
    group_.meet(replica, collective.description);
    own.main_is_ahead = true;
    own.nccl.enqueue(collective, operands, own.stream.get());
    if (members_.size() > 1) group_.meet(replica, "the end of a launch");

    // An aborted collective leaves wrong values, but the stream keeps running. So the barrier before a commit
    // ends by copying the abort flag into the status word, which makes the commit all-or-nothing. Gathered
    // weights are committed too, and need the same check.
    if (collective.kind == Collective::Kind::barrier || collective.kind == Collective::Kind::gather_parts) {
      check(cudaMemcpyAsync(reinterpret_cast<std::byte*>(operands.status) + status_abort_byte,
                            is_aborted_.get(), 1, cudaMemcpyHostToDevice, own.stream.get()),
            "cudaMemcpyAsync");
    }
    std::unique_ptr<Event> done = own.stream.record();
    const std::lock_guard lock(own.mutex);
    own.forget_finished();
    own.unfinished.push_back({own.started++, collective.description, std::move(reached), std::move(done)});
  }

  void finish(int replica) override {
    Member& own = members_[replica];
    if (own.main_is_ahead) own.gpu.stream().wait(*own.stream.record());
    own.main_is_ahead = false;
  }

  std::optional<ReplicaError> failure() override {
    for (int replica = 0; replica < std::ssize(members_); ++replica) {
      const int device = members_[replica].gpu.index();
      const int index = group_.index_of(replica);
      if (const auto why = members_[replica].nccl.failure())
        return ReplicaError(index, text("{} [on {}]", *why, replica_name(index, Device::cuda(device))));
    }
    return std::nullopt;
  }

  std::optional<Delay> delay() override {
    struct Front {
      std::int64_t number;
      bool is_reached;
      int replica;
      std::string description;
    };
    std::vector<Front> fronts;
    on_each_device([&, replica = 0](Member& member) mutable {
      const int own = replica++;
      const std::lock_guard lock(member.mutex);
      member.forget_finished();
      if (member.unfinished.empty()) return;
      const Queued& first = member.unfinished.front();
      fronts.push_back({first.number, first.reached->passed(), own, first.description});
    });
    if (std::ranges::none_of(fronts, &Front::is_reached)) {  // No replica is waiting at a collective.
      awaited_ = -1;
      return delay_in_nccl();
    }
    const Front& last = *std::ranges::min_element(
        fronts, {}, [](const Front& f) { return std::pair(f.number, f.is_reached); });
    if (std::exchange(awaited_, last.number) != last.number)
      awaited_since_ = std::chrono::steady_clock::now();
    return Delay{last.replica, awaited_since_, last.description};
  }

  void abort() override {
    mark_aborted(true);
    const std::lock_guard one_at_a_time(aborting_);
    // A launch can block while a device's queue is full, or while ranks first connect. Aborting would free
    // the communicator while that call is using it, so revoke the communicator first to end the call.
    bool is_blocked = false;
    for (Member& member : members_) is_blocked |= !member.nccl.stop();
    if (is_blocked) {
      std::vector<std::jthread> revoking;
      revoking.reserve(members_.size());
      for (Member& member : members_)
        revoking.emplace_back([&] { on_device_of(member, [](Member& own) { own.nccl.revoke(); }); });
    }
    on_each_device([](Member& member) { member.nccl.abort(); });
  }

 private:
  /// Reports a delay if every replica is stuck inside NCCL, as can happen while connecting. No replica is
  /// then waiting at a rendezvous, where the hang would normally be noticed.
  std::optional<Delay> delay_in_nccl() const {
    Delay last{0, {}, "a call to NCCL that does not return (NCCL_DEBUG=INFO may show why)"};
    for (int replica = 0; replica < std::ssize(members_); ++replica) {
      const auto since = members_[replica].nccl.busy_since();
      if (since == NcclRank::never) return std::nullopt;
      if (since > last.since) last = {replica, since, last.awaited_at};
    }
    return last;
  }

  void mark_aborted(bool is_aborted) const {
    std::atomic_ref(*static_cast<std::uint8_t*>(is_aborted_.get())) = is_aborted ? 1 : 0;
  }

  /// Calls `visit` with the member's device current. Device errors are only logged, because a failed device
  /// also reports them to its own replica.
  template <class Visit>
  static void on_device_of(Member& member, Visit&& visit) {
    try {
      const OnDevice current(member.gpu.index());
      std::forward<Visit>(visit)(member);
    } catch (const DeviceError& error) {
      write_log(LogLevel::debug, error.what());
    }
  }

  template <class Visit>
  void on_each_device(Visit visit) {
    for (Member& member : members_) on_device_of(member, visit);
  }

  ReplicaGroup& group_;
  ncclUniqueId id_{};
  Buffer is_aborted_{nullptr, nullptr};
  std::deque<Member> members_;
  std::mutex aborting_;
  std::int64_t awaited_ = -1;
  std::chrono::steady_clock::time_point awaited_since_;
};

}  // namespace

std::unique_ptr<Communicator> nccl_communicator(ReplicaGroup& group) { return std::make_unique<Nccl>(group); }

}  // namespace tare::cuda
