#pragma once

namespace tare::tool {

/// Runs `tare predict`, which parses its own flags, and returns the exit status.
int predict(int argc, char** argv);

}  // namespace tare::tool
