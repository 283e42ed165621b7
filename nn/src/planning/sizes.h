#pragma once

#include <tare/core/bytes.h>

#include <string>

namespace tare::nn {

struct NeedAndLimit {
  std::string need, limit;
};
/// Formats both sizes with enough digits to tell them apart. The need is rounded up, so that it works as a
/// limit.
NeedAndLimit need_and_limit(Bytes need, Bytes limit);

}  // namespace tare::nn
