// The files that the input pipeline is timed on. Both sides of a comparison read the same ones.
#pragma once

#include <string>

/// Makes `folder`, with a folder of files for each class, unless it is there.
void make_photos(const std::string& folder);
/// The same with clips of 0.9 to 1 second.
void make_clips(const std::string& folder, int rate);
