#pragma once

#include <tare/core/op.h>

namespace tare {

/// For an op whose kernel on a GPU may take much workspace, so that it can be planned without one.
struct BoundsWorkspace {
  virtual ~BoundsWorkspace() = default;
  virtual std::size_t workspace_bound(const Signature& signature) const = 0;
};

}  // namespace tare
