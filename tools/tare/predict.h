#pragma once

namespace tare::tool {

/// `tare predict`. It has flags of its own, and returns the exit status.
int predict(int argc, char** argv);

}  // namespace tare::tool
