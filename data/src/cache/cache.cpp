// When a cache is built, and when one can be used again.
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <tare/core/autograd.h>

#include "cache/format.h"
#include "files/files.h"
#include "memory/heap.h"
#include "memory/owner.h"
#include "pipeline/assembly.h"
#include "pipeline/records.h"
#include "program/recorder.h"
#include "replica/ranks.h"
#include "runtime/fail.h"
#include "runtime/host.h"
#include "runtime/log.h"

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
        fail<ValueError>("cache: the system refused {} of memory; give it a path", Bytes(more));
      start = static_cast<std::byte*>(moved);
      capacity = more;
    }
    std::ranges::copy(bytes, start + std::exchange(size, size + bytes.size()));
  }

  std::byte* start = nullptr;
  std::size_t size = 0, capacity = 0;
};

Provenance provenance_of(const Dataset& data, const CacheOptions& options) {
  Provenance provenance{{},
                        options.files.empty() ? std::vector<std::string>() : Files(options.files).paths()};
  Stage::of(data).visit([&](const Stage& stage) {
    if (!stage.description.empty()) provenance.stages.push_back(stage.description);
    if (stage.sign) stage.sign(provenance);
  });
  return provenance;
}

SourceStamp stamp_of(const std::string& path) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0) return {path};  // Reading it will say what is wrong.
  return {path, static_cast<std::uint64_t>(status.st_size),
          static_cast<std::uint64_t>(status.st_mtim.tv_sec) * 1'000'000'000 + status.st_mtim.tv_nsec};
}

/// Empty if the cache is what `source` would give, as far as can be seen.
std::string difference(const CacheContent& cache, const Recipe& now, const Dataset& source) {
  const Recipe& then = cache.recipe();
  if (then.key != now.key) return text("its key is '{}', not '{}'", then.key, now.key);
  if (const auto [was, is] = std::ranges::mismatch(then.files, now.files);
      was != then.files.end() || is != now.files.end()) {
    if (was != then.files.end() && is != now.files.end() && was->path == is->path)
      return is->path + " has changed";
    return text("its source files have changed, from {} on", (is != now.files.end() ? is : was)->path);
  }
  if (const auto [was, is] = std::ranges::mismatch(then.stages, now.stages); then.stages != now.stages) {
    return text("it was made with '{}' where the pipeline has '{}'",
                was != then.stages.end() ? *was : "nothing", is != now.stages.end() ? *is : "nothing");
  }
  const std::optional<Element> first = Stage::of(source).open({.threads = Context::Threads::none})();
  if (!first || cache.samples() == 0)
    return !first && cache.samples() == 0 ? "" : "the number of samples has changed";
  const Sample cached = cache.rows() ? sample_at(*cache.rows(), 0) : cache.sample(0);
  const auto fits = [&](const Tensor& a, const Tensor& b) {
    return cache.rows() ? a.shape() == b.shape() : a.rank() == b.rank();
  };
  return is_alike(cached, first->batch, fits) ? "" : text("it holds {}, not {}", cached, first->batch);
}

std::optional<CacheContent> reuse(const std::string& path, const Recipe& recipe, const Dataset& source) {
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
    if (!cache->rows() && cache->samples() > 0) cache->sample(0);
  } catch (const FileError& error) {
    why = error.what();
  }
  if (why.empty()) why = difference(cache.value(), recipe, source);
  if (why.empty()) return cache;
  write_log(LogLevel::warning, text("rebuilding the cache {}: {}", path, why));
  return std::nullopt;
}

void warn_if_random(const Dataset& source) {
  const Stage* random = random_stage(Stage::of(source));
  if (random == nullptr) return;
  write_log(
      LogLevel::warning,
      text("cache: '{}' before it is random, but every epoch will now repeat what it drew for the first; "
           "shuffle and augment after cache()",
           random->description));
}

void fill(const Dataset& source, const Recipe& recipe, Bytes limit, const CacheWriter::Output& output) {
  std::size_t size = 0;
  CacheWriter writer([&](std::span<const std::byte> bytes) {
    size += bytes.size();
    if (Bytes(size) > limit)
      fail<ValueError>("cache: the samples take more than its limit of {}; raise that, or give it a path",
                       limit);
    output(bytes);
  });
  Stage::of(source).forget_skipped();
  const Cursor next = Stage::of(source).open({.needs_order = true});
  while (const std::optional<Element> sample = next()) writer.add(*sample);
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
  // Ranks take turns, so that one builds it. On NFS a second would also take it from under the first one's
  // mapping.
  const Descriptor turn(Ranks::of_job().are_several()
                            ? open((options.path + ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)
                            : -1);
  if (turn.number >= 0) flock(turn.number, LOCK_EX);
  if (std::optional<CacheContent> cache = reuse(options.path, recipe, source)) return std::move(*cache);
  ReplacementFile replacement(options.path);
  fill(source, recipe, options.limit.value_or(Bytes(SIZE_MAX)),
       [&](std::span<const std::byte> bytes) { replacement.write(bytes); });
  replacement.commit();
  const SourceFile file(options.path);
  return {file.map(), file.size()};
}

}  // namespace

Stage cached_stage(const CacheContent& content, const std::string& name) {
  if (const std::optional<Batch>& rows = content.rows()) return Stage::of(file_source(name, "cache", *rows));
  Stage stage{"cache", {}, Extent::of(content.samples())};
  stage.index = [cache = std::make_shared<const CacheContent>(content),
                 file = std::make_shared<const std::string>(name)](const Context&) {
    return Reader{[=](std::int64_t position) {
      const Origin origin{file, "sample", position};
      try {
        return Element{cache->sample(position), origin};
      } catch (const FileError& error) {
        fail<FileError>("{}: {}; delete the cache, and it is built again", origin, error.what());
      }
    }};
  };
  return stage;
}

Dataset Dataset::cache(const CacheOptions& options) const {
  Recorder::refuse("caches a data set");
  require_samples("cache", *this);
  if (stage_->extent.is_endless) fail<ValueError>("cache: the data set is endless; cache it before repeat()");
  const NoGrad no_grad;
  const OwnerScope owner(nullptr, memory::Kind::data);
  const Provenance provenance = provenance_of(*this, options);
  Stage stage = options.path.empty() ? cached_stage(in_memory(*this, options), "a cache in memory")
                                     : cached_stage(on_disk(*this, provenance, options), options.path);
  warn_if_random(*this);
  // The sources are let go, so it answers for them.
  stage.skipped = std::make_shared<std::atomic<std::int64_t>>(skipped());
  stage.sign = [provenance, key = options.key](Provenance& later) {
    std::ranges::copy(provenance.stages, std::back_inserter(later.stages));
    std::ranges::copy(provenance.files, std::back_inserter(later.files));
    later.stages.push_back("key " + key);
  };
  return Stage::make(std::move(stage));
}

}  // namespace tare::data
