#pragma once

#include "csv/schema.h"

namespace tare::data {

/// Reads all rows, to find what the schema leaves open.
Table survey(const Files& files, const Schema& schema);

}  // namespace tare::data
