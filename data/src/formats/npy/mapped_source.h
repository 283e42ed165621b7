#pragma once

#include "files/files.h"
#include "pipeline/stage.h"

namespace tare::data {

/// Guards `mapped`, an indexed data set that shows a mapping of the file at `path`, as it was at `stamp`. If
/// the file is changed in place, reading is a FileError rather than other values or a signal. Linux allows a
/// process only some 65,000 mappings, so once many are held, `reopen`, unless it is empty, maps the file for
/// each sample instead.
Dataset mapped_source(const std::string& path, FileStamp stamp, const Dataset& mapped,
                      const std::function<Dataset()>& reopen);

}  // namespace tare::data
