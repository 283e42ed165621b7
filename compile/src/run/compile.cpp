// Implements a call of a compiled function: trace it, then run the trace through the program cache.
#include <tare/core/compile.h>

#include "run/program_cache.h"
#include "select/select.h"

namespace tare::detail {
namespace {

Tensors run_compiled(ProgramCaches& caches, std::span<const Tensor> arguments,
                     const std::function<Tensors()>& body) {
  const std::shared_ptr<ProgramCache> cache = caches.own();
  const auto lock = cache->lock();
  Trace trace(arguments);
  std::optional<ProgramCache::Skip> skip;
  if (caches.traces_once()) {
    if (auto rest = cache->find_rest(trace, {}, skip.emplace(ProgramCache::Skip{trace.start(), 0})))
      return cache->run(trace, std::move(*rest));
  }
  trace.record(body);
  return cache->run(trace, {}, skip);
}

}  // namespace

CompiledCalls::CompiledCalls(const CompileOptions& options)
    : caches_(std::make_shared<ProgramCaches>(options)) {}

Tensors CompiledCalls::call(std::span<const Tensor> arguments, const std::function<Tensors()>& body) const {
  if (caches_->runs_directly()) return body();
  Tensors results = run_compiled(*caches_, arguments, body);
  for (Tensor& result : results) result = result.defined() ? at_true_size(result) : result;
  return results;
}

std::vector<RecordingInfo> CompiledCalls::recordings() const { return caches_->describe(); }

void CompiledCalls::release() const { caches_->clear(); }

}  // namespace tare::detail
