// Builds caches, and decides whether an existing cache file can be reused.
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <tare/core/autograd.h>

#include "base/fail.h"
#include "base/log.h"
#include "base/owner.h"
#include "cache/format.h"
#include "files/files.h"
#include "files/host_tensor.h"
#include "host/host.h"
#include "memory/heap.h"
#include "pipeline/assembly.h"
#include "pipeline/records.h"
#include "pipeline/shuffle.h"
#include "replica/ranks.h"
#include "tensor/tracer.h"

namespace tare::data {
namespace {

/// Memory that grows without being copied.
struct GrowingMemory {
  GrowingMemory() = default;
  ~GrowingMemory() {
    if (start != nullptr) munmap(start, capacity);
  }
  GrowingMemory(const GrowingMemory&) = delete;
  GrowingMemory& operator=(const GrowingMemory&) = delete;

  void append(std::span<const std::byte> bytes) {
    if (size + bytes.size() > capacity) {
      const std::size_t more = round_up((size + bytes.size()) * 5 / 4, (64_KiB).count());
      void* moved = start == nullptr
                        ? mmap(nullptr, more, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                        : mremap(start, capacity, more, MREMAP_MAYMOVE);
      if (moved == MAP_FAILED)
        fail<ValueError>("cache: the system refused {} of memory; set the option `path` to cache in a file",
                         Bytes(more));
      start = static_cast<std::byte*>(moved);
      capacity = more;
    }
    std::ranges::copy(bytes, start + std::exchange(size, size + bytes.size()));
  }

  std::byte* start = nullptr;
  std::size_t size = 0, capacity = 0;
};

SourceStamp stamp_of(const std::string& path) {
  const FileStamp stamp = FileStamp::of(path);  // Reading a missing file reports the error later.
  return {path, stamp.bytes, stamp.modified};
}

bool have_same_bytes(const Tensor& a, const Tensor& b) {
  const Tensor first = a.to(Device::cpu()).contiguous(), second = b.to(Device::cpu()).contiguous();
  return a.shape() == b.shape() && std::ranges::equal(memory_of(first), memory_of(second));
}

/// Returns the reason why the cache is stale, or an empty string if it appears to match `source`.
std::string difference(const CacheContent& cache, const Recipe& now, const Dataset& source) {
  const Recipe& then = cache.recipe();
  if (then.key != now.key) return text("its key is '{}', not '{}'", then.key, now.key);
  if (const auto [was, is] = std::ranges::mismatch(then.files, now.files);
      was != then.files.end() || is != now.files.end()) {
    if (was != then.files.end() && is != now.files.end() && was->path == is->path)
      return is->path + " has changed";
    return text("its source files have changed, starting with {}", (is != now.files.end() ? is : was)->path);
  }
  if (const auto [was, is] = std::ranges::mismatch(then.stages, now.stages); then.stages != now.stages) {
    return text("it was made with '{}' where the pipeline has '{}'",
                was != then.stages.end() ? *was : "nothing", is != now.stages.end() ? *is : "nothing");
  }
  const std::optional<Element> first =
      Stage::of(source).open({.threads = Context::Threads::none, .needs_order = true})();
  if (!first || cache.samples() == 0)
    return !first && cache.samples() == 0 ? "" : "the number of samples has changed";
  const Sample cached = cache.rows() ? sample_at(*cache.rows(), 0) : cache.sample(0);
  const auto fits = [&](const Tensor& a, const Tensor& b) {
    return cache.rows() ? a.shape() == b.shape() : a.rank() == b.rank();
  };
  if (!is_alike(cached, first->batch, fits)) return text("it holds {}, not {}", cached, first->batch);
  // Comparing the first sample's values catches most cases where a function changed but the key did not.
  const bool is_repeatable = random_stage(Stage::of(source)) == nullptr && last_shuffle(source) == nullptr;
  return !is_repeatable || is_alike(cached, first->batch, have_same_bytes)
             ? ""
             : "its first sample has different values";
}

std::optional<CacheContent> reuse(const std::string& path, const Recipe& recipe, const Dataset& source,
                                  const std::string& unkeyed_code) {
  if (std::error_code error; !std::filesystem::exists(path, error)) return std::nullopt;
  const SourceFile file(path);
  const std::shared_ptr<std::byte> memory = file.map();
  const std::string_view start(reinterpret_cast<const char*>(memory.get()),
                               std::min<std::size_t>(file.size(), cache_magic.size()));
  if (!cache_magic.starts_with(start))
    fail<FileError>("{}: this file is not a cache, so it is not replaced; choose another path", path);
  std::optional<CacheContent> cache;
  std::string why;
  try {
    cache.emplace(memory, file.size());
    cache->verify(file);
    if (!cache->rows() && cache->samples() > 0) cache->sample(0);
  } catch (const FileError& error) {
    why = error.what();
  }
  if (why.empty() && !unkeyed_code.empty())
    why = text(
        "the code of '{}' may have changed; to reuse a cache, give it a `key`, and change the key whenever "
        "that code changes",
        unkeyed_code);
  if (why.empty()) why = difference(cache.value(), recipe, source);
  if (why.empty()) return cache;
  write_log(LogLevel::warning, text("rebuilding the cache {}: {}", path, why));
  return std::nullopt;
}

/// Returns the map() stages that have no explicit seed. If one of them draws random numbers, it is presumably
/// augmentation, which should differ in every epoch. A random source, by contrast, is fine to cache.
std::vector<const Stage*> augmentations_in(const Dataset& source) {
  std::vector<const Stage*> stages;
  Stage::of(source).visit([&](const Stage& stage) {
    if (stage.handling == Handling::maps && stage.randomness != nullptr && !stage.randomness->is_given)
      stages.push_back(&stage);
  });
  return stages;
}

void fill(const Dataset& source, const Recipe& recipe, Bytes limit, const CacheWriter::Output& output) {
  std::size_t size = 0;
  CacheWriter writer([&](std::span<const std::byte> bytes) {
    size += bytes.size();
    if (Bytes(size) > limit)
      fail<ValueError>(
          "cache: the samples take more than its limit of {}; raise the option `limit`, or set the option "
          "`path` to cache in a file",
          limit);
    output(bytes);
  });
  Stage::of(source).forget_skipped();
  const Cursor next = Stage::of(source).open({.needs_order = true});
  const std::vector<const Stage*> augmentations = augmentations_in(source);
  while (const std::optional<Element> sample = next()) {
    if (std::ranges::any_of(augmentations,
                            [](const Stage* stage) { return stage->randomness->has_drawn.load(); })) {
      fail<ValueError>(
          "cache: a map() before it draws random numbers, and every epoch would repeat them; augment after "
          "cache(), or give that map() a `seed` if one fixed set of random values is what you want");
    }
    writer.add(*sample);
  }
  writer.finish(recipe);
}

CacheContent in_memory(const Dataset& source, const CacheOptions& options) {
  const auto memory = std::make_shared<GrowingMemory>();
  fill(source, {}, options.limit.value_or(Bytes(host_info().total_memory.count() / 2)),
       [&](std::span<const std::byte> bytes) { memory->append(bytes); });
  return {{memory, memory->start}, memory->size};
}

CacheContent on_disk(const Dataset& source, const Provenance& provenance, const CacheOptions& options) {
  Recipe recipe{options.key, provenance.stages, {}};
  std::ranges::transform(provenance.files, std::back_inserter(recipe.files), stamp_of);
  if (Ranks::of_job().are_several() && !provenance.unkeyed_code.empty())
    fail<ValueError>(
        "cache: ranks can share {} only if it has a `key`, to identify the version of the code in '{}'",
        options.path, provenance.unkeyed_code);
  // Ranks take a lock, so that only one builds the cache. On NFS, a second build would also replace the file
  // while the first rank has it mapped.
  const Descriptor turn(Ranks::of_job().are_several()
                            ? open((options.path + ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)
                            : -1);
  if (turn.number >= 0) flock(turn.number, LOCK_EX);
  if (std::optional<CacheContent> cache = reuse(options.path, recipe, source, provenance.unkeyed_code))
    return std::move(*cache);
  ReplacementFile replacement(options.path);
  fill(source, recipe, options.limit.value_or(Bytes(SIZE_MAX)),
       [&](std::span<const std::byte> bytes) { replacement.write(bytes); });
  replacement.commit();
  const SourceFile file(options.path);
  return {file.map(), file.size()};
}

}  // namespace

Stage cached_stage(const CacheContent& content, const std::string& name) {
  if (const std::optional<Batch>& rows = content.rows()) {
    Stage stage = Stage::of(file_source(name, "cache", *rows));
    stage.rows = rows;
    return stage;
  }
  Stage stage{"cache", {}, Extent::of(content.samples())};
  stage.index = [cache = std::make_shared<const CacheContent>(content),
                 file = std::make_shared<const std::string>(name)](const Context&) {
    return Reader{[=](std::int64_t position) {
      const Origin origin{file, "sample", position};
      try {
        return Element{cache->sample(position), origin};
      } catch (const FileError& error) {
        fail<FileError>("{}: {}; delete the cache file so that it is rebuilt", origin, error.what());
      }
    }};
  };
  return stage;
}

Dataset Dataset::cache(const CacheOptions& options) const {
  stop_tracing("caches a data set");
  require_samples("cache", *this);
  if (stage_->extent.is_endless) fail<ValueError>("cache: the data set is endless; cache it before repeat()");
  const NoGrad no_grad;
  const OwnerScope owner(nullptr, memory::Kind::data);
  const Stage* shuffle = last_shuffle(*this);
  const Dataset source = shuffle != nullptr ? without_shuffle(*this).value_or(*this) : *this;
  Provenance provenance = provenance_of(source);
  if (!options.files.empty()) {
    const Files files(options.files);
    provenance.files.insert(provenance.files.begin(), files.paths().begin(), files.paths().end());
  }
  if (!options.key.empty()) provenance.unkeyed_code.clear();

  Stage stage = options.path.empty() ? cached_stage(in_memory(source, options), "a cache in memory")
                                     : cached_stage(on_disk(source, provenance, options), options.path);
  // The cache does not keep its source stages, so it copies what later stages need to know about them.
  stage.skipped = std::make_shared<std::atomic<std::int64_t>>(skipped());
  stage.categories = categories_of(source);
  Stage::of(source).visit(
      [&](const Stage& earlier) { stage.duplicates |= earlier.repeats || earlier.duplicates; });
  stage.sign = [provenance, key = options.key](Provenance& later) {
    std::ranges::copy(provenance.stages, std::back_inserter(later.stages));
    std::ranges::copy(provenance.files, std::back_inserter(later.files));
    later.stages.push_back("key " + key);
    if (!provenance.unkeyed_code.empty()) later.unkeyed_code = provenance.unkeyed_code;
  };
  if (shuffle == nullptr) return Stage::make(std::move(stage));
  Stage shuffled = Stage::of(shuffle->shuffles(Stage::make(std::move(stage))));
  shuffled.description = shuffle_of_cache;
  return Stage::make(std::move(shuffled));
}

}  // namespace tare::data
