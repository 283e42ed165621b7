#include "optimizers/offloader.h"

#include <algorithm>
#include <future>

#include "base/fail.h"
#include "device/backend.h"
#include "files/checksum.h"
#include "host/oversubscription.h"
#include "tensor/impl.h"
#include "tensor/tracer.h"

namespace tare::nn {
namespace {

using Range = Offloader::Range;
using Ranges = Offloader::Ranges;

/// Calls `visit` with each range and its place in `memory`.
template <class Visit>
void laid_out(const Ranges& ranges, std::byte* memory, const Visit& visit) {
  std::size_t at = 0;
  for (const Range& range : ranges) visit(range, memory + std::exchange(at, at + round_up(range.bytes)));
}

std::shared_ptr<std::byte> pinned_for(Device gpu, std::size_t bytes) {
  std::shared_ptr<std::byte> memory = backend(gpu).pinned_memory(bytes);
  if (memory != nullptr) return memory;
  throw OutOfMemory({Device::cpu(), Bytes(bytes)},
                    text("out of memory on the host: cannot pin {} more for the optimizer state of {}; set "
                         "MemoryOptions::offload_folder to keep the state on disk instead",
                         Bytes(bytes), gpu));
}

/// Offloads to pinned host memory. Each direction has a stream, since a GPU can copy both ways at once.
class ToPinnedMemory final : public Offloader {
 public:
  explicit ToPinnedMemory(Device gpu) : Offloader(gpu) {}
  ~ToPinnedMemory() override { drain(); }
  ToPinnedMemory(const ToPinnedMemory&) = delete;
  ToPinnedMemory& operator=(const ToPinnedMemory&) = delete;

  std::size_t add_block(std::size_t bytes) override {
    if (down_ == nullptr) down_ = backend(device).new_stream();
    if (up_ == nullptr) up_ = backend(device).new_stream();
    std::memset(blocks_.emplace_back(pinned_for(device, bytes)).get(), 0, bytes);
    return blocks_.size() - 1;
  }

 private:
  std::byte* at(const Range& range) const { return blocks_[range.block].get() + range.offset; }
  void read_now(const Range& range, std::byte* to) override { std::memcpy(to, at(range), range.bytes); }
  void write_now(const Range& range, const std::byte* from) override {
    std::memcpy(at(range), from, range.bytes);
  }

  void start_transfers(int buffer, std::byte* memory, const Ranges& stored, const Ranges& fetched) override {
    down_->wait(*backend(device).stream().record());
    laid_out(stored, memory, [&](const Range& range, std::byte* from) {
      down_->copy(Stream::Copy::to_host, at(range), from, range.bytes);
    });
    up_->wait(*down_->record());
    laid_out(fetched, memory, [&](const Range& range, std::byte* to) {
      up_->copy(Stream::Copy::to_device, to, at(range), range.bytes);
    });
    done_[buffer] = up_->record();
  }

  void wait_for(int buffer, bool on_host) override {
    if (!on_host) return backend(device).stream().wait(*done_[buffer]);
    if (up_ == nullptr) return;
    down_->synchronize();
    up_->synchronize();
  }

  std::vector<std::shared_ptr<std::byte>> blocks_;
  std::unique_ptr<Stream> down_, up_;
  std::array<std::unique_ptr<Event>, buffer_count> done_;
};

/// Offloads to a file, with a thread for each transfer. Linux writes to the disk later and may then fail
/// silently, so everything that is read back must match a checksum.
class ToFolder final : public Offloader {
 public:
  ToFolder(Device device, std::string folder) : Offloader(device), folder_(std::move(folder)) {}
  ~ToFolder() override { drain(); }
  ToFolder(const ToFolder&) = delete;
  ToFolder& operator=(const ToFolder&) = delete;

  std::size_t add_block(std::size_t bytes) override {
    drain();
    const OwnerScope no_fault_of_a_layer(nullptr, memory::Kind::optimizer_state);
    try {
      if (!file_) {
        make_folder(folder_);
        file_.emplace(folder_);
      }
      blocks_.push_back({file_->grow(round_up(bytes, granule)), Checksums((bytes - 1) / granule + 1)});
    } catch (const FileError& error) {
      fail<FileError>("the optimizer's state cannot be offloaded to {}", error.what());
    }
    return blocks_.size() - 1;
  }

 private:
  /// One checksum for each granule. A granule without one holds zeros, and is not on the disk.
  using Checksums = std::vector<std::optional<std::uint32_t>>;
  struct Block {
    std::uint64_t start;
    Checksums checksums;
  };
  struct Transfer {
    std::future<void> done;
    // A GPU's values pass through these.
    std::unique_ptr<Stream> stream;
    std::shared_ptr<std::byte> pinned;
  };

  /// Visits a range one granule at a time, so that the data stays in the processor's cache between its
  /// transfer and its checksum.
  template <class Byte, class Visit>
  void by_granules(const Range& range, Byte* memory, const Visit& visit) {
    Block& block = blocks_[range.block];
    for (std::size_t done = 0; done < range.bytes; done += granule) {
      visit(block.start + range.offset + done,
            std::span(memory + done, std::min(granule, range.bytes - done)),
            block.checksums[(range.offset + done) / granule]);
    }
  }

  void read_now(const Range& range, std::byte* to) override {
    by_granules(range, to, [&](std::uint64_t offset, std::span<std::byte> bytes, const auto& checksum) {
      if (!checksum) return void(std::ranges::fill(bytes, std::byte{0}));
      file_->read(offset, bytes);
      if (crc32_of(bytes) != checksum)
        fail<FileError>("{}: the data read back from the disk differs from what was written", folder_);
    });
  }

  void write_now(const Range& range, const std::byte* from) override {
    by_granules(range, from, [&](std::uint64_t offset, std::span<const std::byte> bytes, auto& checksum) {
      const bool is_zero =
          bytes[0] == std::byte{0} && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0;
      checksum = is_zero ? std::nullopt : std::optional(crc32_of(bytes));
      if (!is_zero) file_->write(offset, bytes);
    });
  }

  void swap_on_host(std::byte* memory, const Ranges& stored, const Ranges& fetched) {
    laid_out(stored, memory, [&](const Range& range, std::byte* from) { write_now(range, from); });
    laid_out(fetched, memory, [&](const Range& range, std::byte* to) { read_now(range, to); });
  }

  void start_transfers(int buffer, std::byte* memory, const Ranges& stored, const Ranges& fetched) override {
    if (buffer == 0 && stored.empty()) drain();  // A failed step may have left transfers running.
    Transfer& own = transfers_[buffer];
    const std::shared_ptr<Event> updated = backend(device).stream().record();
    own.done = std::async(std::launch::async, [=, this, &own] {
      work_in_background();
      if (device.is_cpu()) return swap_on_host(memory, stored, fetched);
      const auto copy_all = [&](const Ranges& ranges, Stream::Copy direction) {
        laid_out(ranges, memory, [&](const Range& range, std::byte* on_gpu) {
          std::byte* on_host = own.pinned.get() + (on_gpu - memory);
          const bool is_down = direction == Stream::Copy::to_host;
          own.stream->copy(direction, is_down ? on_host : on_gpu, is_down ? on_gpu : on_host, range.bytes);
        });
        own.stream->synchronize();
      };
      own.stream->wait(*updated);
      copy_all(stored, Stream::Copy::to_host);
      swap_on_host(own.pinned.get(), stored, fetched);
      copy_all(fetched, Stream::Copy::to_device);
    });
  }

  void wait_for(int buffer, bool /*on_host*/) override {
    if (transfers_[buffer].done.valid()) transfers_[buffer].done.get();
  }

  void prepare_buffers(std::size_t bytes) override {
    for (Transfer& each : device.is_cpu() ? std::span<Transfer>() : std::span<Transfer>(transfers_)) {
      each.pinned = pinned_for(device, bytes);
      each.stream = backend(device).new_stream();
    }
  }

  std::string folder_;
  std::optional<ScratchFile> file_;
  std::vector<Block> blocks_;
  std::array<Transfer, buffer_count> transfers_;
};

std::atomic<std::uint64_t> offloaders_made = 0;

}  // namespace

Offloader::Offloader(Device device) : id(++offloaders_made), device(device) {}

std::shared_ptr<Offloader> Offloader::make(Device device, const std::string& folder) {
  if (folder.empty()) return std::make_shared<ToPinnedMemory>(device);
  return std::make_shared<ToFolder>(device, folder);
}

Tensors Offloader::buffers(std::size_t bytes) {
  DryRun* dry_run = this_thread.dry_run;
  std::vector<std::shared_ptr<Storage>>& known = real_or_dry(buffers_);
  if (known.empty() || known[0]->bytes() < bytes) {
    if (dry_run != nullptr) {
      dry_run->replaced.insert(known.begin(), known.end());
    } else {
      drain();
      prepare_buffers(bytes);
    }
    known.clear();
    const OwnerScope owner(nullptr, memory::Kind::optimizer_state);
    std::vector<std::shared_ptr<Storage>> made;
    while (made.size() < buffer_count)
      made.push_back(TensorImpl::of(eagerly([&] {
                       return empty({static_cast<std::int64_t>(bytes)}, {uint8, device});
                     })).storage);
    known = std::move(made);
  }
  Tensors all;
  for (const auto& block : known)
    all.push_back(
        TensorImpl::make(block, TensorSpec::dense({static_cast<std::int64_t>(block->bytes())}, uint8)));
  return all;
}

void Offloader::drain() noexcept {
  for (int buffer = 0; buffer < buffer_count; ++buffer) {
    try {
      wait_for(buffer, true);
    } catch (const std::exception& error) {
      if (!cause_of_loss_) mark_lost(error.what());
    }
  }
}

bool Offloader::is_spoiled() {
  drain();
  return cause_of_loss_.has_value();
}

void Offloader::forget_loss() {
  drain();
  cause_of_loss_.reset();
}

void Offloader::require_whole() {
  if (!cause_of_loss_) return;
  drain();
  fail<FileError>(
      "some of the optimizer's offloaded state is lost, and a step may have updated only some weights: {}. "
      "Resume from the last checkpoint, or release() the optimizer to continue without its state",
      *cause_of_loss_);
}

void Offloader::read(const Range& range, std::byte* to) {
  drain();
  try {
    if (!cause_of_loss_) read_now(range, to);
  } catch (const FileError& error) {
    mark_lost(error.what());
  }
  require_whole();
}

void Offloader::write(const Range& range, const std::byte* from) {
  drain();
  write_now(range, from);
}

void Offloader::start(int buffer, std::byte* memory, const Ranges& stored, const Ranges& fetched) {
  require_whole();
  try {
    start_transfers(buffer, memory, stored, fetched);
  } catch (const std::exception& error) {
    if (stored.empty()) throw;
    mark_lost(error.what());
  }
  require_whole();
}

void Offloader::await(int buffer) {
  try {
    wait_for(buffer, false);
  } catch (const std::exception& error) {
    mark_lost(error.what());
  }
  require_whole();
}

}  // namespace tare::nn
