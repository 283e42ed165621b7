#pragma once

#include <string>

/// Returns the path of a CSV file that lists clips of digits spoken by espeak-ng. Its columns are file,
/// transcript and speaker. The first call generates the clips, in $TARE_DATASETS/spoken-digits or
/// datasets/spoken-digits.
std::string spoken_digits();
