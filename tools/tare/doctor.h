#pragma once

namespace tare::tool {

/// Prints what it finds. False if a GPU seems present but is unusable, or computes something wrongly.
bool doctor(bool json);

}  // namespace tare::tool
