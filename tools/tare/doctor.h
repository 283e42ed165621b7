#pragma once

namespace tare::tool {

/// Runs `tare doctor`. Returns false if a GPU seems present but is unusable, or if it computes a wrong
/// result.
bool doctor(bool json);

}  // namespace tare::tool
