// Runs a function on placeholders, in Mode::record. Its tensors get no memory, and its ops are listed instead
// of run.
#pragma once

#include <tare/core/compile.h>

#include <deque>
#include <set>
#include <unordered_map>

#include "program/interface.h"
#include "program/kept.h"

namespace tare {

struct Recording {
  Program program;
  Interface interface;
  std::vector<Kept> kept;
};

class Recorder {
 public:
  /// It leaves gradients, flags and the random stream as it found them, also if `body` throws.
  static Recording record(const Context& context, std::span<const Tensor> arguments,
                          const detail::Replayer::Body& body);
  /// Throws if this thread is recording. `action` completes "the function ...".
  static void refuse(std::string_view action);
  /// The one that this thread's ops go to, if any.
  static Recorder* active();

  // The rest of core tells it what the function does.

  void note_storage(const std::shared_ptr<Storage>& made) { add_buffer(made, Buffer::Role::temporary); }
  void append(const std::shared_ptr<const Op>& op, Device device, const Tensors& inputs,
              const Tensors& outputs, unsigned long long site);
  /// Before requires_grad is read or set.
  void watch(const Tensor& x);
  /// Before a tensor is viewed or computed with.
  void watch_handle(const Tensor& x);
  /// The recording is stale once this is destroyed.
  void depend_on(const std::weak_ptr<const void>& object) { handles_.insert(object); }
  enum class Access : bool { reads, replaces };
  void watch_gradient(const Tensor& x, Access access);
  /// Returns the step tensor for a key of the process's stream.
  Tensor note_draw(const RandomKey& key);
  void note_exchange(const Exchange& exchange) { recording_.interface.exchanges.push_back(exchange); }
  /// `reason` completes "the function ...", and must be a literal.
  void forbid_reuse(std::string_view reason) { recording_.interface.single_use = reason; }

  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

 private:
  struct Watch {
    Interface::Watched seen;
    std::optional<Tensor> real_grad = {};  // Set aside while the function has a placeholder, or none.
    Tensor placeholder = {};
  };

  Recorder() = default;
  ~Recorder();

  int add_buffer(const std::shared_ptr<Storage>& storage, Buffer::Role role);
  View view_of(const Tensor& x);
  Port port_of(const Tensor& x);
  Port result_port(const Tensor& x);
  Tensor placeholder_for(const Tensor& x);
  Watch* find_watch(const Tensor& x);
  void run(std::span<const Tensor> arguments, const detail::Replayer::Body& body);
  void close_watches();
  static void restore(Watch& watch);
  std::vector<Kept> kept_tensors() const;

  Recording recording_;
  std::uint64_t first_node_ = 0;
  // The weak pointers keep these addresses from being reused.
  std::unordered_map<const Storage*, int> buffer_of_;
  std::vector<std::weak_ptr<Storage>> storage_of_;
  std::unordered_map<const TensorImpl*, std::size_t> watch_of_;
  std::deque<Watch> watches_;
  std::set<std::weak_ptr<const void>, std::owner_less<>> handles_;
};

}  // namespace tare
