#pragma once

#include "files/files.h"
#include "pipeline/stage.h"

namespace tare::data {

/// Wraps `mapped`, an indexed data set that views a mapping of the file at `path`. If the file is modified in
/// place so that it no longer matches `stamp`, reading throws a FileError instead of returning wrong values
/// or crashing.
///
/// Linux allows a process only about 65,000 mappings. Once many files are mapped, the result does not keep
/// `mapped`, and calls `reopen` for each sample instead. A null `reopen` turns that off.
Dataset mapped_source(const std::string& path, FileStamp stamp, const Dataset& mapped,
                      const std::function<Dataset()>& reopen);

}  // namespace tare::data
